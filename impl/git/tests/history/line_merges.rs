//! Random edits of one file, full of repeated lines, merge to the text that git gives.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search. git 2.54 changed how the histogram
//! method aligns a few such files, so a wide search needs that release or a later one.

use git2::{Oid, Repository, Signature, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use stackwright_git::history::{Layer, Trunk};
use stackwright_git::{ToOid, commit_id};

use crate::sandbox::{NOW, Sandbox};

/// Where lines go, how many, and those that come in their place.
type Splice = (usize, usize, Vec<u8>);

fn line() -> impl Strategy<Value = u8> {
    prop_oneof![0..3u8, 0..20u8]
}

fn splices() -> impl Strategy<Value = Vec<Splice>> {
    vec((0..100usize, 0..3usize, vec(line(), 0..4)), 1..4)
}

fn text(base: &[u8], splices: &[Splice]) -> String {
    let mut lines = base.to_vec();
    for (at, removed, added) in splices {
        let at = at % (lines.len() + 1);
        lines.splice(at..lines.len().min(at + removed), added.iter().copied());
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn commit(repository: &Repository, parent: Oid, name: &str, text: &str) -> Oid {
    let author = Signature::new("Author", "author@example.com", &Time::new(NOW, 0)).unwrap();
    let parent = repository.find_commit(parent).unwrap();
    let mut tree = repository.treebuilder(Some(&parent.tree().unwrap())).unwrap();
    // A file of its own keeps either side from looking like a copy of the other.
    for (file, text) in [("file", text), (name, name)] {
        tree.insert(file, repository.blob(text.as_bytes()).unwrap(), 0o100_644).unwrap();
    }
    let tree = repository.find_tree(tree.write().unwrap()).unwrap();
    repository.commit(None, &author, &author, name, &tree, &[&parent]).unwrap()
}

#[test]
fn lines_merge_as_in_git() {
    let mut config = Config::default();
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let (count, mut runner) = (config.cases, TestRunner::new(config));
    let repo = Sandbox::new();
    let repository = Repository::open(repo.path(".git")).unwrap();
    let root = repo.id("main").oid();
    let (mut clean, mut different) = (0, Vec::new());
    for (attribute, style) in
        [("merge", "merge"), ("merge=union", "merge"), ("merge=union", "diff3")]
    {
        repo.write(".git/info/attributes", format!("file {attribute}"));
        repo.git(&format!("config merge.conflictStyle {style}"));
        for _ in 0..count / 4 {
            let cases = (vec(line(), 5..40), splices(), splices());
            let (lines, on_trunk, on_layer) = cases.new_tree(&mut runner).unwrap().current();
            let texts = [&[][..], &on_trunk, &on_layer].map(|splices| text(&lines, splices));
            let base = commit(&repository, root, "base", &texts[0]);
            let trunk = commit(&repository, base, "trunk", &texts[1]);
            let tip = commit(&repository, base, "layer", &texts[2]);

            let layer = Layer { tip: commit_id(tip), reflog: Default::default() };
            let ours =
                repo.history().restack(&Trunk::at(commit_id(trunk)), &[layer], NOW).unwrap().ok();
            let fresh = Repository::open(repo.path(".git")).unwrap();
            let ours = ours.map(|tips| fresh.find_commit(tips[0].oid()).unwrap().tree_id());
            // Each restack leaves a pack, and every pack slows down all look-ups.
            std::fs::remove_dir_all(repo.path(".git/objects/pack")).unwrap();
            let git = repo.run(["merge-tree", &trunk.to_string(), &tip.to_string()]);
            assert!(git.status.code().is_some_and(|code| code < 2), "{git:?}");
            let theirs = git.status.success().then(|| String::from_utf8(git.stdout).unwrap());
            clean += u32::from(attribute == "merge" && theirs.is_some());
            if ours.map(|tree| format!("{tree}\n")) != theirs {
                different.push((attribute, style, texts));
            }
        }
    }
    assert!(different.is_empty(), "{} differ: {different:?}", different.len());
    assert!(clean > count / 20 && clean < count / 4, "{clean} clean");
}

#[test]
fn diff_algorithm_counts_as_it_does_for_the_installed_git() {
    // Whether these edits touch each other depends on how the repeated lines are aligned.
    let [base, trunk, layer] = ["b d c d b c d", "b d c d b c c d", "b d b b c d b d"]
        .map(|it: &str| it.replace(' ', "\n") + "\n");
    let outcomes = ["histogram", "patience", "myers", "minimal"].map(|algorithm| {
        let repo = Sandbox::new();
        repo.commit("base", "file", &base);
        repo.git(&format!("config diff.algorithm {algorithm}; switch -c a"));
        repo.commit("a", "file", &layer);
        repo.git("switch main");
        repo.commit("trunk", "file", &trunk);
        repo.agrees_with_rebase()
    });
    assert!(outcomes == [true; 4] || outcomes == [true, false, false, false], "{outcomes:?}");
}
