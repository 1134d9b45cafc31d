//! A checked-out branch takes its work tree along, or does not move.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use stackwright_git::refs::{FaultPoint, RefError, Refs};
use stackwright_node::{CommitId, Lease, Target, Transacted};

use crate::repository::{Repository, creating, moving, refusal, update};

const MAIN: &str = "refs/heads/main";

/// Commits the work tree, then commits `change`, then goes back to the first commit.
fn two_commits(repository: &Repository, change: impl Fn(&Repository)) -> (CommitId, CommitId) {
    repository.write("file", "old\n");
    repository.write("same", "same\n");
    let old = repository.commit_all();
    repository.write("file", "new\n");
    change(repository);
    let new = repository.commit_all();
    repository.git(&["reset", "-q", "--hard", &old.to_string()]);
    (old, new)
}

fn move_main(repository: &Repository, (old, new): (CommitId, CommitId)) -> Transacted {
    let outcome = repository.refs().transact(&[moving(MAIN, old, new)], "restack").unwrap();
    assert!(repository.litter().is_empty());
    outcome
}

/// Stops with the branch moved and the work tree not yet touched.
fn interrupt(repository: &Repository, (old, new): (CommitId, CommitId)) {
    let refs = repository.refs();
    refs.interrupt_at(FaultPoint::Committed);
    assert!(matches!(
        refs.transact(&[moving(MAIN, old, new)], "restack"),
        Err(RefError::Interrupted)
    ));
}

/// Runs a scenario once with an undisturbed transaction, and once with one that recovery finishes.
fn directly_and_by_recovery(scenario: impl Fn(&Repository, &dyn Fn((CommitId, CommitId)))) {
    let repository = Repository::init(&[]);
    scenario(&repository, &|tips| assert_eq!(move_main(&repository, tips), Transacted::Applied));
    let repository = Repository::init(&[]);
    scenario(&repository, &|tips| {
        interrupt(&repository, tips);
        repository.refs().recover().unwrap();
    });
}

#[test]
fn clean_work_trees_follow_their_branches() {
    for repository in Repository::of_each_storage(&[]) {
        let (old, new) = two_commits(&repository, |_| {});
        repository.git(&["branch", "side"]);
        let linked = repository.add_work_tree("side");
        linked.write("notes", "mine\n");
        let updates = [moving(MAIN, old, new), moving("refs/heads/side", old, new)];
        assert_eq!(linked.refs().check_work_trees(&[MAIN.into()]).unwrap(), None);
        assert_eq!(linked.refs().transact(&updates, "restack").unwrap(), Transacted::Applied);
        assert_eq!((repository.status(), linked.status()), (String::new(), "?? notes".into()));
        assert_eq!([repository.content("file"), linked.content("file")], ["new\n"; 2]);
        assert_eq!(repository.git(&["reflog", "-1", "--format=%gs", "HEAD"]), "restack");
        assert!(repository.litter().is_empty());
    }
}

#[test]
fn an_uncommitted_edit_in_another_work_tree_stops_every_branch() {
    for repository in Repository::of_each_storage(&[]) {
        let (old, new) = two_commits(&repository, |_| {});
        repository.git(&["branch", "side"]);
        let linked = repository.add_work_tree("side");
        linked.write("file", "my edit\n");
        linked.write("größe", "staged\n");
        linked.git(&["add", "größe"]);
        let (before, refs) = (repository.seen(), repository.refs());

        let updates = [moving(MAIN, old, new), moving("refs/heads/side", old, new)];
        let why = refusal(refs.transact(&updates, "restack").unwrap());
        let tree = linked.path.display();
        let expected = format!(
            "`side` is checked out in the work tree {tree}, which has uncommitted changes to file, größe"
        );
        assert_eq!(why, expected);
        assert_eq!(refs.check_work_trees(&["refs/heads/side".into()]).unwrap(), Some(expected));
        assert_eq!(repository.seen(), before);
        assert_eq!([repository.content("file"), linked.content("file")], ["old\n", "my edit\n"]);
        assert!(repository.litter().is_empty());
        assert_eq!(move_main(&repository, (old, new)), Transacted::Applied);
    }
}

#[test]
fn no_untracked_or_ignored_file_is_overwritten() {
    let repository = Repository::init(&[]);
    repository.write(".gitignore", "*.env\n");
    repository.write("was-folder/tracked", "");
    let tips = two_commits(&repository, |tree| {
        tree.git(&["rm", "-qr", "was-folder"]);
        for name in ["added", "added.env", "was-folder", "folder.env/added"] {
            tree.write(name, "theirs\n");
        }
    });
    for mine in ["added", "added.env", "was-folder/mine.env", "folder.env", "added/deep/mine.env"] {
        repository.write(mine, "mine\n");
        let why = refusal(move_main(&repository, tips));
        assert!(why.ends_with(&format!("would be overwritten: {mine}")), "{why}");
        assert_eq!(repository.content(mine), "mine\n");
        fs::remove_file(repository.path.join(mine)).unwrap();
    }
    assert_eq!(move_main(&repository, tips), Transacted::Applied);
    assert_eq!(repository.status(), "");
}

#[test]
fn an_edit_hidden_from_status_is_not_overwritten() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let repository = Repository::init(&[]);
        let tips = two_commits(&repository, |_| {});
        repository.git(&["update-index", flag, "file"]);
        repository.write("file", "hidden edit\n");
        assert!(refusal(move_main(&repository, tips)).contains("'file'"));
        assert_eq!(repository.content("file"), "hidden edit\n");
    }
}

#[test]
fn every_kind_of_change_to_a_tracked_file_stops_the_branch() {
    let in_place = |repository: &Repository| {
        let path = repository.path.join("folder/kept");
        let before = path.metadata().unwrap().modified().unwrap();
        fs::write(&path, "edit\n").unwrap();
        fs::File::open(&path).unwrap().set_modified(before).unwrap();
    };
    let changes: [&dyn Fn(&Repository); 5] = [
        &in_place,
        &|it| fs::remove_file(it.path.join("same")).unwrap(),
        &|it| fs::set_permissions(it.path.join("same"), fs::Permissions::from_mode(0o755)).unwrap(),
        &|it| {
            it.write("staged", "staged\n");
            it.git(&["add", "staged"]);
            it.git(&["write-tree"]);
        },
        &|it| {
            fs::rename(it.path.join("folder"), it.path.join("moved")).unwrap();
            symlink("moved", it.path.join("folder")).unwrap();
        },
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let repository = Repository::init(&[]);
        repository.write("folder/kept", "kept\n");
        let tips = two_commits(&repository, |_| {});
        change(&repository);
        // git may compare whole seconds only, and then reads the files of the index's second.
        let written = repository.path.join("folder/kept").metadata().unwrap().modified().unwrap();
        fs::File::open(repository.git_dir().join("index")).unwrap().set_modified(written).unwrap();
        assert!(repository.refs().check_work_trees(&[MAIN.into()]).unwrap().is_some(), "{number}");
        assert!(refusal(move_main(&repository, tips)).contains("uncommitted"), "{number}");
    }
}

#[test]
fn a_file_that_only_looks_changed_through_its_attributes_stops_the_branch() {
    let line_ends = ["odd text", "odd eol=lf", "odd crlf", "* text=auto\nodd text"];
    let line_ends = line_ends.map(|rules| ("old\r\n", rules)).into_iter();
    for (content, rules) in line_ends.chain([("$Id: stale $\n", "odd ident")]) {
        let repository = Repository::init(&[]);
        repository.write("odd", content);
        let tips = two_commits(&repository, |repository| repository.write("odd", "new\n"));
        repository.write(".git/info/attributes", rules);
        let written = repository.path.join("odd").metadata().unwrap().modified().unwrap();
        fs::File::open(repository.git_dir().join("index")).unwrap().set_modified(written).unwrap();
        assert!(refusal(move_main(&repository, tips)).contains("odd"), "{rules}");
    }
}

#[test]
fn a_path_that_git_would_not_check_out_stops_the_branch() {
    for name in [".git", ".GIT", ".git.", "git~1", "..", ".git::$INDEX_ALLOCATION"] {
        let repository = Repository::init(&[]);
        let (old, _) = two_commits(&repository, |_| {});
        let blob: git2::Oid = repository.git(&["rev-parse", "HEAD:file"]).parse().unwrap();
        let row = [b"100644 ", name.as_bytes(), b"\0", blob.as_bytes()].concat();
        let objects = git2::Repository::open(&repository.path).unwrap();
        let tree = objects.odb().unwrap().write(git2::ObjectType::Tree, &row).unwrap().to_string();
        let new = repository.git(&["commit-tree", "-m", "odd", &tree]).parse().unwrap();
        refusal(move_main(&repository, (old, new)));
        assert_eq!((repository.status(), repository.content("file")), ("".into(), "old\n".into()));
    }
}

#[test]
fn a_branch_in_the_middle_of_an_operation_stays_put() {
    let stop = "sequence.editor=echo break >";
    for (command, operation) in [
        (&["-c", stop, "rebase", "-i", "side"][..], "a rebase"),
        (&["merge", "--no-ff", "--no-commit", "-s", "ours", "side"], "a merge"),
        (&["bisect", "start"], "a bisection"),
    ] {
        let repository = Repository::init(&[]);
        let tips = two_commits(&repository, |_| {});
        repository.set("refs/heads/side", tips.1);
        repository.git(command);
        let why = refusal(move_main(&repository, tips));
        assert!(why.ends_with(&format!("where {operation} is in progress")), "{why}");
        assert_eq!(repository.refs().check_work_trees(&[MAIN.into()]).unwrap(), Some(why));
    }
}

#[test]
fn an_unborn_branch_is_checked_out_but_a_checked_out_one_is_not_deleted() {
    let repository = Repository::init(&[]);
    let (old, _) = two_commits(&repository, |_| {});
    let refs = repository.refs();
    let deletion = [update(MAIN, Lease::At(old), Target::Delete)];
    assert!(refusal(refs.transact(&deletion, "test").unwrap()).ends_with("cannot be deleted"));

    repository.git(&["switch", "-q", "--orphan", "unborn"]);
    fs::remove_file(repository.git_dir().join("index")).unwrap();
    assert_eq!(
        refs.transact(&[creating("refs/heads/unborn", old)], "test").unwrap(),
        Transacted::Applied
    );
    assert_eq!((repository.status(), repository.content("file")), (String::new(), "old\n".into()));
}

#[test]
fn a_work_tree_that_has_moved_away_is_an_obstacle_until_it_is_pruned() {
    let repository = Repository::init(&[]);
    let tips = two_commits(&repository, |_| {});
    repository.git(&["switch", "-q", "--detach"]);
    let linked = repository.add_work_tree("main");
    fs::rename(&linked.path, linked.path.with_extension("moved")).unwrap();
    assert!(refusal(move_main(&repository, tips)).contains("cannot be reached"));
    repository.git(&["worktree", "prune"]);
    assert_eq!(move_main(&repository, tips), Transacted::Applied);
}

#[test]
fn filters_line_endings_modes_and_links_are_checked_out_as_by_git() {
    directly_and_by_recovery(|repository, publish| {
        let filter = "[filter \"shout\"]\nsmudge = tr a-z A-Z\nclean = tr A-Z a-z";
        repository.configure(&format!("[core]\nautocrlf = true\nsplitIndex = true\n{filter}"));
        publish(two_commits(repository, |tree| {
            tree.write(".gitattributes", "*.loud filter=shout\n");
            tree.write("new.loud", "HELLO\n");
            symlink("file", tree.path.join("link")).unwrap();
            fs::set_permissions(tree.path.join("same"), fs::Permissions::from_mode(0o755)).unwrap();
        }));
        assert_eq!(
            ["file", "link", "new.loud"].map(|f| repository.content(f)),
            ["new\r\n", "new\r\n", "HELLO\r\n"]
        );
        assert_eq!(repository.status(), "");
    });
}

#[test]
fn a_sparse_checkout_stays_sparse() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        directly_and_by_recovery(|repository, publish| {
            repository.write("outside/changed", "old\n");
            let tips = two_commits(repository, |tree| {
                for name in ["inside/added", "outside/added", "outside/changed"] {
                    tree.write(name, "new\n");
                }
            });
            repository.git(&["sparse-checkout", "set", "--cone", index, "inside"]);
            publish(tips);
            assert_eq!(repository.content("inside/added"), "new\n");
            assert!(!repository.path.join("outside").exists());
            assert_eq!(repository.status(), "");
        });
    }
}

fn add_submodule(repository: &Repository) {
    repository.write("module/inner", "one\n");
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "inner"]] {
        repository
            .git(&[&["-C", "module", "-c", "user.name=A", "-c", "user.email=a@b"], args].concat());
    }
    repository.write(".gitmodules", "[submodule \"module\"]\npath = module\nurl = ./module\n");
    repository.configure("[submodule]\nrecurse = true");
}

#[test]
fn work_inside_a_submodule_is_left_alone() {
    directly_and_by_recovery(|repository, publish| {
        add_submodule(repository);
        let (old, other) = two_commits(repository, |_| {});
        repository.git(&["update-index", "--cacheinfo", &format!("160000,{other},module")]);
        let new = repository.git(&["commit-tree", "-m", "bump", &repository.git(&["write-tree"])]);
        repository.git(&["reset", "-q"]);
        repository.write("module/inner", "my edit\n");
        publish((old, new.parse().unwrap()));
        assert_eq!(repository.content("module/inner"), "my edit\n");
        assert_eq!(repository.git(&["rev-parse", ":module"]), other.to_string());
    });
}

#[test]
fn a_submodule_is_not_deleted_to_make_room_for_a_file() {
    let repository = Repository::init(&[]);
    add_submodule(&repository);
    let (old, _) = two_commits(&repository, |_| {});
    let blob = repository.git(&["rev-parse", ":file"]);
    repository.git(&["update-index", "--cacheinfo", &format!("100644,{blob},module")]);
    let new = repository.git(&["commit-tree", "-m", "flatten", &repository.git(&["write-tree"])]);
    repository.git(&["reset", "-q"]);
    assert!(refusal(move_main(&repository, (old, new.parse().unwrap()))).contains("module/"));
    assert_eq!(repository.content("module/inner"), "one\n");
}

#[test]
fn recovery_tells_a_half_written_file_from_later_work() {
    let repository = Repository::init(&[]);
    repository.write(".gitignore", "*.env\n");
    repository.write("removed", "old\n");
    repository.write("restaged", "old\n");
    let long = "line\n".repeat(2000);
    let tips = two_commits(&repository, |tree| {
        tree.git(&["rm", "-q", "removed"]);
        for name in ["half-written", "shortened", "added.env", "restaged"] {
            tree.write(name, &long);
        }
    });
    interrupt(&repository, tips);
    repository.write("half-written", &long[..4096]);
    let mine = ["shortened", "added.env", "removed", "restaged", "same"];
    mine.iter().for_each(|name| repository.write(name, "line\n"));
    fs::remove_file(repository.git_dir().join("index.lock")).unwrap();
    repository.git(&["add", "restaged", "same"]);

    repository.refs().recover().unwrap();
    assert_eq!(mine.map(|name| repository.content(name)), ["line\n"; 5]);
    assert_eq!(repository.status(), " M added.env\nM  restaged\nM  same\n M shortened\n?? removed");
}

#[test]
fn a_checkout_that_fails_keeps_only_its_index_locked_and_is_finished_later() {
    let repository = Repository::init(&[]);
    repository.write(".gitattributes", "file filter=remote\n");
    let (old, new) = two_commits(&repository, |_| {});
    repository.configure("[filter \"remote\"]\nclean = cat\nsmudge = false\nrequired");
    let refs = repository.refs();
    let error = refs.transact(&[moving(MAIN, old, new)], "restack").unwrap_err();
    assert!(
        matches!(&error, RefError::WorkTreeBehind { path, .. } if *path == repository.path),
        "{error}"
    );
    assert!(refs.recover().is_err());
    assert_eq!(repository.litter(), [repository.git_dir().join("index.lock")]);

    repository.git(&["config", "filter.remote.smudge", "cat"]);
    repository.git(&["symbolic-ref", "-m", "meanwhile", "HEAD", MAIN]);
    refs.recover().unwrap();
    assert_eq!((repository.status(), repository.content("file")), (String::new(), "new\n".into()));
    assert_eq!(repository.git(&["reflog", "-2", "--format=%gs", "HEAD"]), "meanwhile\nrestack");
}
