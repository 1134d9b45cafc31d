//! What a local transaction accepts, refuses and leaves on disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use stackwright_git::refs::{FaultPoint, LocalRefs, Location, RefError, Refs};
use stackwright_node::{CommitId, Lease, Target, Transacted};

use crate::repository::{Repository, creating, files_below, moving, named, refusal, update};

#[test]
fn creates_moves_verifies_and_deletes_together() {
    for repository in Repository::of_each_storage(&["--bare"]) {
        let [a, b] = repository.commits();
        for name in ["refs/heads/moved", "refs/heads/kept", "refs/heads/gone"] {
            repository.set(name, a);
        }
        let updates = [
            creating("refs/heads/größe/新", b),
            moving("refs/heads/moved", a, b),
            update("refs/heads/kept", Lease::At(a), Target::Keep),
            update("refs/heads/gone", Lease::Any, Target::Delete),
            update("refs/heads/never", Lease::Absent, Target::Delete),
        ];
        let refs = repository.refs();
        assert_eq!(refs.transact(&updates, "test").unwrap(), Transacted::Applied);
        let expected =
            named(&[("refs/heads/größe/新", b), ("refs/heads/kept", a), ("refs/heads/moved", b)]);
        assert_eq!(repository.seen(), expected);
        assert_eq!(refs.list("refs/heads/").unwrap(), expected);
        assert_eq!(refs.list("refs/heads/größe/").unwrap(), expected[..1]);
        let names = ["moved", "gone", "größe", "moved/below"].map(|n| format!("refs/heads/{n}"));
        assert_eq!(refs.read(&names).unwrap(), [Some(b), None, None, None]);
        assert!(repository.litter().is_empty());
    }
}

#[test]
fn every_stale_lease_is_listed_even_if_a_target_is_missing() {
    for repository in Repository::of_each_storage(&["--bare"]) {
        let [a, b] = repository.commits();
        let missing: CommitId = "1".repeat(40).parse().unwrap();
        repository.set("refs/heads/one", a);
        repository.set("refs/heads/two", b);
        repository.set("refs/heads/three", b);
        let before = repository.seen();
        let updates = [
            moving("refs/heads/one", a, missing),
            update("refs/heads/two", Lease::At(a), Target::Keep),
            creating("refs/heads/three", b),
            moving("refs/heads/deep/four", a, b),
        ];
        let refs = repository.refs();
        let stale = Transacted::Stale(vec![(1, Some(b)), (2, Some(b)), (3, None)]);
        assert_eq!(refs.transact(&updates, "test").unwrap(), stale);
        assert!(matches!(
            refs.transact(&updates[..1], "test"),
            Err(RefError::MissingCommit { .. })
        ));
        assert_eq!(repository.seen(), before);
        assert!(
            repository.litter().is_empty() && !repository.path.join("refs/heads/deep").exists()
        );
    }
}

#[test]
fn names_are_judged_as_git_judges_them() {
    let repository = Repository::bare();
    let [a] = repository.commits();
    let refs = repository.refs();
    let tails =
        ["", "a..b", "../../config", "a.lock", "a.lock/b", ".a", "a.", "a./b", "a b", "a\nb"];
    let more = ["a\x7f", "a@{1}", "@", "a//b", "a/", "a*", "a\\b", "a:b", "-x", "a'\"$(b)", "é"];
    for name in tails.iter().chain(&more).map(|tail| format!("refs/heads/{tail}")) {
        let accepted = match refs.transact(&[creating(&name, a)], "test") {
            Err(RefError::InvalidName(_)) => false,
            outcome => outcome.unwrap() == Transacted::Applied,
        };
        assert_eq!(
            accepted,
            repository.try_git(&["check-ref-format", &name]).status.success(),
            "{name}"
        );
    }
    for name in ["HEAD", "config", "refs/bisect/bad", &format!("refs/heads/{}", "x".repeat(251))] {
        assert!(matches!(refs.read(&[name.to_owned()]), Err(RefError::InvalidName(_))));
    }
    assert!(matches!(refs.list("refs/../"), Err(RefError::InvalidName(_))));
}

#[test]
fn a_ref_cannot_be_a_folder_of_another() {
    for repository in Repository::of_each_storage(&["--bare"]) {
        let [a] = repository.commits();
        repository.set("refs/heads/file", a);
        repository.set("refs/heads/folder/inner", a);
        let (before, refs) = (repository.seen(), repository.refs());
        for _loose_then_packed in 0..2 {
            for (names, other) in [
                (&["file/x/y"][..], "refs/heads/file"),
                (&["folder"], "refs/heads/folder/inner"),
                (&["p", "p/q"], "refs/heads/p"),
            ] {
                let updates =
                    Vec::from_iter(names.iter().map(|n| creating(&format!("refs/heads/{n}"), a)));
                let why = refusal(refs.transact(&updates, "test").unwrap());
                assert!(why.contains(other), "{why}");
                assert_eq!(repository.seen(), before);
            }
            repository.git(&["pack-refs", "--all"]);
        }
        assert!(repository.litter().is_empty());
    }
}

#[test]
fn empty_folders_do_not_block_a_ref_or_its_reflog() {
    let repository = Repository::init(&[]);
    let [a] = repository.commits();
    for folder in ["refs/heads/topic/x/y", "logs/refs/heads/topic/x"] {
        fs::create_dir_all(repository.git_dir().join(folder)).unwrap();
    }
    repository.refs().transact(&[creating("refs/heads/topic", a)], "born").unwrap();
    assert_eq!(repository.git(&["reflog", "--format=%H %gs", "topic"]), format!("{a} born"));
}

#[test]
fn a_symbolic_ref_is_followed_and_stays_symbolic() {
    for repository in Repository::of_each_storage(&["--bare"]) {
        let [a, b] = repository.commits();
        repository.set("refs/heads/main", a);
        repository.git(&["symbolic-ref", "refs/heads/alias", "refs/heads/main"]);
        let refs = repository.refs();
        let both = [moving("refs/heads/alias", a, b), moving("refs/heads/main", a, b)];
        assert!(matches!(refs.transact(&both, "test"), Err(RefError::Repeated(_))));
        assert_eq!(refs.transact(&both[..1], "test").unwrap(), Transacted::Applied);
        assert_eq!(
            refs.list("refs/").unwrap(),
            named(&[("refs/heads/alias", b), ("refs/heads/main", b)])
        );
        assert_eq!(repository.git(&["symbolic-ref", "refs/heads/alias"]), "refs/heads/main");
    }
}

#[test]
fn tags_still_peel_whatever_the_header_promised() {
    for header in [None, Some(""), Some("# pack-refs with: peeled \n")] {
        let repository = Repository::bare();
        let [a, b] = repository.commits();
        repository.git(&["tag", "-m", "packed", "packed", &a.to_string()]);
        let tag = repository.git(&["rev-parse", "packed"]);
        repository.git(&["update-ref", "refs/other/tag", &tag]);
        repository.git(&["pack-refs", "--all"]);
        if let Some(header) = header {
            let peeled = if header.is_empty() { String::new() } else { format!("^{a}\n") };
            let unsorted =
                format!("{header}{tag} refs/tags/packed\n{peeled}{tag} refs/other/tag\n");
            repository.write("packed-refs", &unsorted);
        }
        repository.git(&["tag", "-m", "nested", "loose", "packed"]);
        let before = repository.git(&["show-ref", "--dereference"]);
        assert_eq!(before.matches("^{}").count(), 3);

        let refs = repository.refs();
        let updates = [update("refs/tags/loose", Lease::Any, Target::Set(b))];
        refs.interrupt_at(FaultPoint::LooseDeleted);
        refs.transact(&updates, "test").unwrap_err();
        assert_eq!(repository.git(&["show-ref", "--dereference"]), before);
        refs.transact(&updates, "test").unwrap();
        repository.git(&["pack-refs", "--all"]);
        let after = repository.git(&["show-ref", "--dereference"]);
        assert!(
            after.matches("^{}").count() == 2 && after.contains(&format!("{b} refs/tags/loose"))
        );
    }
}

#[test]
fn damaged_ref_files_are_named_and_left_as_they_are() {
    let repository = Repository::bare();
    let [a, b] = repository.commits();
    repository.write("refs/heads/empty", "");
    repository.write("refs/heads/crlf", &format!("{a}\r\n"));
    repository.write("packed-refs", &format!("{a} refs/heads/packed\r\n"));
    let refs = repository.refs();
    assert_eq!(
        refs.list("refs/").unwrap(),
        named(&[("refs/heads/crlf", a), ("refs/heads/packed", a)])
    );
    let error = refs.transact(&[creating("refs/heads/empty", a)], "test").unwrap_err();
    assert!(error.to_string().contains("refs/heads/empty is damaged"), "{error}");

    let cut_short = format!("{a} refs/heads/packed\n{a} refs/heads/cut-sh");
    repository.write("packed-refs", &cut_short);
    let error = refs.transact(&[moving("refs/heads/crlf", a, b)], "test").unwrap_err();
    assert!(error.to_string().contains("packed-refs is damaged: line 2"), "{error}");
    assert_eq!(repository.content("packed-refs"), cut_short);
    assert!(repository.litter().is_empty());
}

#[test]
fn a_foreign_lock_is_named_and_never_removed() {
    for lock in ["refs/heads/two.lock", "packed-refs.lock", "reftable/tables.list.lock"] {
        let is_reftable = lock.starts_with("reftable");
        let storages = Repository::of_each_storage(&["--bare"]);
        let Some(repository) = storages.get(usize::from(is_reftable)) else { continue };
        let [a] = repository.commits();
        repository.write(lock, "");
        let refs = if is_reftable {
            repository.refs()
        } else {
            LocalRefs::for_simulation(&repository.path).unwrap()
        };
        let updates = [creating("refs/heads/one", a), creating("refs/heads/two", a)];
        let lock = repository.path.join(lock);
        assert!(
            matches!(refs.transact(&updates, "test"), Err(RefError::Locked(path)) if path == lock)
        );
        refs.recover().unwrap();
        assert!(refs.abandoned_locks().unwrap().is_empty() && repository.seen().is_empty());
        assert_eq!(repository.litter(), std::slice::from_ref(&lock));

        fs::remove_file(lock).unwrap();
        assert_eq!(refs.transact(&updates, "test").unwrap(), Transacted::Applied);
    }
}

#[test]
fn recovery_overwrites_no_push_made_after_our_locks_were_deleted() {
    for point in FaultPoint::ALL {
        let repository = Repository::bare();
        let [old, new, pushed] = repository.commits();
        let names = ["refs/heads/a", "refs/heads/b"];
        names.iter().for_each(|name| repository.set(name, old));
        let refs = repository.refs();
        refs.interrupt_at(point);
        refs.transact(&names.map(|name| moving(name, old, new)), "test").unwrap_err();
        refs.abandoned_locks().unwrap().iter().for_each(|lock| fs::remove_file(lock).unwrap());
        repository.set("refs/heads/b", pushed);

        refs.recover().unwrap();
        let a = if point.is_committed() { new } else { old };
        assert_eq!(repository.seen(), named(&[("refs/heads/a", a), ("refs/heads/b", pushed)]));
    }
}

#[test]
fn an_intent_from_a_newer_version_is_not_guessed_at() {
    let repository = Repository::bare();
    repository.write("stackwright/refs.owner", r#"{"version":2}"#);
    assert!(matches!(repository.refs().recover(), Err(RefError::Unsupported(_))));
    assert_eq!(repository.content("stackwright/refs.owner"), r#"{"version":2}"#);
}

#[test]
fn a_shared_repository_stays_writable_for_its_group() {
    let repository = Repository::init(&["--bare", "--shared=0660"]);
    let [a] = repository.commits();
    repository.refs().transact(&[creating("refs/heads/team/topic", a)], "test").unwrap();
    let mode =
        |path: &str| repository.path.join(path).metadata().unwrap().permissions().mode() & 0o777;
    let files = ["packed-refs", "refs/heads/team/topic", "stackwright/refs.owner"];
    assert_eq!(files.map(mode), [0o660; 3]);
    assert_eq!(["refs/heads/team", "stackwright/staging"].map(mode), [0o770; 2]);
}

#[test]
fn a_repository_is_found_from_anywhere_in_it() {
    for repository in Repository::of_each_storage(&[]) {
        repository.write("deep/er/file", "");
        repository.commit_all();
        repository.git(&["branch", "side"]);
        let linked = repository.add_work_tree("side");
        let linked_git_dir = repository.git_dir().join("worktrees/side-tree");
        for (start, tree, branch) in [
            (repository.path.join("deep/er"), &repository, "refs/heads/main"),
            (repository.git_dir().join("objects"), &repository, "refs/heads/main"),
            (linked.path.join("deep"), &linked, "refs/heads/side"),
            (linked_git_dir, &linked, "refs/heads/side"),
        ] {
            let location = Location::discover(start).unwrap();
            assert_eq!(location.work_tree(), Some(tree.path.as_path()));
            assert_eq!(location.common_dir(), repository.git_dir());
            assert_eq!(
                location.git_dir().to_str().unwrap(),
                tree.git(&["rev-parse", "--absolute-git-dir"])
            );
            assert_eq!(location.current_branch().unwrap().as_deref(), Some(branch));
        }
        linked.git(&["switch", "-q", "--detach"]);
        assert_eq!(Location::discover(&linked.path).unwrap().current_branch().unwrap(), None);
    }
}

#[test]
fn what_cannot_be_handled_is_refused_untouched() {
    let repository = Repository::init(&["--object-format=sha256"]);
    let before = files_below(&repository.path);
    let error = LocalRefs::open(&repository.path).err().unwrap();
    assert!(error.to_string().contains("uses SHA-256"), "{error}");
    assert_eq!(files_below(&repository.path), before);

    repository.write("broken/.git", "gitdir: nowhere\n");
    for path in [repository.path.join("broken"), repository.beside("missing")] {
        assert!(matches!(Location::discover(path), Err(RefError::NotARepository(_))));
    }
}

#[test]
fn a_commit_whose_pack_was_collected_since_the_last_transaction_is_missing() {
    let repository = Repository::bare();
    let [kept, lost] = repository.commits();
    repository.set("refs/heads/main", kept);
    repository.set("refs/heads/doomed", lost);
    repository.git(&["repack", "-adq"]);
    let refs = repository.refs();
    assert_eq!(refs.transact(&[creating("refs/heads/a", lost)], "").unwrap(), Transacted::Applied);
    repository.git(&["branch", "-D", "doomed", "a"]);
    repository.git(&["gc", "-q", "--prune=now"]);
    let again = refs.transact(&[creating("refs/heads/a", lost)], "");
    assert!(matches!(again, Err(RefError::MissingCommit { .. })), "{again:?}");
}
