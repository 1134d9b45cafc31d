//! Which commit a restack made of which, and who committed them.

use crate::sandbox::Sandbox;

#[test]
fn rewritten_commits_pair_with_their_copies_and_dropped_ones_with_nothing() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch b");
    repo.commit("landed", "trunk.txt", "trunk\n");
    repo.commit("top", "top.txt", "top\n");
    // `b` keeps the old version, which has the same author line and message.
    repo.git("switch a");
    repo.write("a.txt", "amended\n");
    repo.git("commit -a --amend --no-edit");
    let (old, new) = ([repo.id("a"), repo.id("b")], repo.restack("a b"));
    let (history, trunk) = (repo.history(), repo.id("main"));
    let middle = (repo.id("b~2"), repo.id(&format!("{}~", new[1])));
    let pairs = history.rewritten(trunk, &old, &new).unwrap();
    assert_eq!(pairs, [(old[0], new[0]), middle, (old[1], new[1])]);
    assert_eq!(history.rewritten(trunk, &new, &new).unwrap(), []);
}

#[test]
fn a_summary_names_its_committer_as_the_history_names_the_user() {
    let repo = Sandbox::new().with_stack();
    let (history, tip) = (repo.history(), repo.restack("a")[0]);
    let outline = history.outline(&[repo.id("main")], &[tip, repo.id("a")]).unwrap();
    assert_eq!(outline[&repo.id("a")].committer, b"Committer <committer@example.com>");
    assert_eq!(history.committer(), Some(&outline[&tip].committer[..]));
}
