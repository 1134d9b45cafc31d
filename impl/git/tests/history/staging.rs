//! Staging commits for batches.

use stackwright_git::history::{Conflict, Member, Method};
use stackwright_node::CommitId;

use crate::sandbox::{NOW, Sandbox, lines};

const METHODS: [Method; 3] = [Method::Rebase, Method::Merge, Method::Squash];

fn stage(repo: &Sandbox, branches: &[&str], method: Method) -> Result<Vec<CommitId>, Conflict> {
    try_stage(repo, branches, method)
        .map(|prefixes| prefixes.into_iter().map(Option::unwrap).collect())
}

fn try_stage(
    repo: &Sandbox,
    branches: &[&str],
    method: Method,
) -> Result<Vec<Option<CommitId>>, Conflict> {
    let members: Vec<_> = branches
        .iter()
        .map(|&name| Member { head: repo.id(name), name, starts: &[], needs: &[] })
        .collect();
    repo.history().stage(repo.id("main"), &members, method, NOW).unwrap()
}

/// `a`, `b` and `main` each edit their own line of one file.
fn siblings() -> Sandbox {
    let repo = Sandbox::new();
    for (branch, line) in [("a", 3), ("b", 9)] {
        repo.git(&format!("switch -c {branch} main"));
        repo.commit("draft", "file", &lines(&[(line, "draft")]));
        repo.commit(branch, "file", &lines(&[(line, branch)]));
    }
    repo.git("switch main");
    repo.commit("trunk", "file", &lines(&[(15, "trunk")]));
    repo
}

#[test]
fn later_member_never_undoes_an_earlier_one() {
    let repo = siblings();
    for method in METHODS {
        let prefixes = stage(&repo, &["a", "b"], method).unwrap();
        assert_eq!(repo.show(prefixes[0], "file"), lines(&[(3, "a"), (15, "trunk")]));
        assert_eq!(repo.show(prefixes[1], "file"), lines(&[(3, "a"), (9, "b"), (15, "trunk")]));
        assert_eq!(stage(&repo, &["a", "b"], method).unwrap(), prefixes);
        repo.git(&format!("fsck --strict {}", prefixes[1]));
    }
}

#[test]
fn merge_has_two_parents_and_squash_has_the_first_author() {
    let repo = siblings();
    repo.git("rebase main a");
    let merge = stage(&repo, &["a"], Method::Merge).unwrap()[0];
    assert_eq!(
        repo.git(&format!("log -1 --format=%P {merge}")),
        format!("{} {}", repo.id("main"), repo.id("a"))
    );
    let squash = stage(&repo, &["a"], Method::Squash).unwrap()[0];
    assert_eq!(
        repo.git(&format!("log --format=%B main..{squash}")),
        "Squash branch 'a'\n\n* draft\n\n* a"
    );
    assert_eq!(
        repo.git(&format!("log -1 --format=%an%ad {squash}")),
        repo.git("log -1 --format=%an%ad a~")
    );
}

#[test]
fn member_that_adds_nothing_repeats_the_prefix() {
    let repo = siblings();
    repo.git("merge --squash b; commit -m squash");
    for method in METHODS {
        let prefixes = stage(&repo, &["a", "a", "b", "main~"], method).unwrap();
        assert_eq!(prefixes, [prefixes[0]; 4], "{method:?}");
    }
}

#[test]
fn reverted_change_can_be_staged_again() {
    let repo = siblings();
    repo.git("merge --squash a; commit -m squash; revert HEAD");
    for method in METHODS {
        assert_eq!(
            repo.show(stage(&repo, &["a"], method).unwrap()[0], "file"),
            lines(&[(3, "a"), (15, "trunk")])
        );
    }
}

#[test]
fn layer_above_a_squashed_one_brings_only_its_own_change() {
    let repo = siblings();
    repo.git("merge --squash a; commit -m squash; switch -c upper a");
    repo.commit("upper", "file", &lines(&[(3, "upper")]));
    let member =
        Member { head: repo.id("upper"), name: "upper", starts: &[repo.id("a")], needs: &[] };
    for method in METHODS {
        let staged =
            repo.history().stage(repo.id("main"), &[member], method, NOW).unwrap().unwrap()[0]
                .unwrap();
        assert_eq!(repo.show(staged, "file"), lines(&[(3, "upper"), (15, "trunk")]));
    }
}

#[test]
fn conflict_with_the_base_names_the_member_and_one_with_an_earlier_member_leaves_it_out() {
    let repo = siblings();
    repo.git("switch -c old main~");
    repo.commit("old", "file", &lines(&[(15, "old")]));
    repo.git("switch -c rival main");
    repo.commit("rival", "file", &lines(&[(3, "rival")]));
    for method in METHODS {
        let prefixes = try_stage(&repo, &["a", "rival", "b"], method).unwrap();
        let others = stage(&repo, &["a", "b"], method).unwrap();
        assert_eq!(prefixes, [Some(others[0]), None, Some(others[1])]);
        let conflict = stage(&repo, &["a", "old", "b"], method).unwrap_err();
        assert_eq!((conflict.index, conflict.files), (1, vec!["file".to_owned()]));
    }
}

#[test]
fn criss_cross_history_merges_as_git_does() {
    let repo = siblings();
    repo.git("merge a; switch a; merge main~");
    repo.commit("again", "file", &lines(&[(3, "a again"), (15, "trunk")]));
    repo.git("switch main");
    repo.commit("again", "file", &lines(&[(3, "a"), (15, "trunk again")]));
    assert_eq!(repo.git("merge-base --all main a").lines().count(), 2);
    let staged = stage(&repo, &["a"], Method::Merge).unwrap()[0];
    assert_eq!(repo.git(&format!("rev-parse {staged}^{{tree}}")), repo.git("merge-tree main a"));
}

#[test]
fn small_batches_and_markers_add_no_packs() {
    let repo = siblings();
    let tip = stage(&repo, &["a", "b"], Method::Rebase).unwrap()[1];
    let marker = repo.history().write_marker("armed\n", None, NOW).unwrap();
    assert_eq!(repo.path(".git/objects/pack").read_dir().unwrap().count(), 0);
    repo.git(&format!("fsck --strict {tip} {marker}"));
    assert!(repo.git("count-objects -v").contains("\ngarbage: 0"));
}
