//! Which commits a restack moves, keeps, drops or refuses.

use stackwright_git::history::{
    Conflict, ConflictKind, History, HistoryError, Layer, Limit, Trunk,
};

use crate::sandbox::{NOW, Sandbox, lines};

#[test]
fn a_few_new_objects_are_loose_and_more_arrive_in_one_pack_that_git_verifies() {
    let repo = Sandbox::new().with_stack();
    let refs = repo.git("for-each-ref");
    let tips = repo.restack("a b");
    assert_eq!(repo.subjects(tips[1]), "a b");
    assert_eq!(
        [repo.id(&format!("{}~", tips[1])), repo.id(&format!("{}~", tips[0]))],
        [tips[0], repo.id("main")]
    );
    assert_eq!(repo.restack("a b"), tips);
    let packs = || repo.path(".git/objects/pack").read_dir().unwrap().count();
    assert_eq!((packs(), repo.git("for-each-ref")), (0, refs));

    repo.git("switch b");
    for name in ["1", "2", "3"] {
        repo.commit(name, name, "text\n");
    }
    let longer = repo.restack("a b");
    assert_eq!(packs(), 2);
    repo.git(&format!("fsck --strict --full {} {}", tips[1], longer[1]));
}

#[test]
fn up_to_date_stack_is_untouched_even_with_a_merge() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch a; merge main; rebase a b");
    assert_eq!(repo.restack("a b"), [repo.id("a"), repo.id("b")]);
    assert_eq!(repo.path(".git/objects/pack").read_dir().unwrap().count(), 0);
}

#[test]
fn conflict_names_the_layer_commit_and_files_and_a_rebase_that_meets_it() {
    let repo = Sandbox::new().with_stack();
    repo.commit("clash", "b.txt", "other\n");
    let conflict = repo.conflict("a b");
    let (commit, upstream, onto) = (repo.id("b"), Some(repo.id("a")), conflict.onto);
    assert_eq!(
        conflict,
        Conflict {
            index: 1,
            commit,
            files: vec!["b.txt".into()],
            onto,
            upstream,
            kind: ConflictKind::Content
        }
    );
    assert_eq!(repo.subjects(onto), "a");
    assert!(!repo.run(["rebase", "--onto", &onto.to_string(), "a", "b"]).status.success());
    assert_eq!(repo.git("diff --name-only --diff-filter=U"), "b.txt");
}

#[test]
fn commit_that_began_empty_is_kept_and_one_that_becomes_empty_is_dropped() {
    let repo = Sandbox::new().with_stack();
    repo.commit("same", "b.txt", "b\n");
    repo.git("switch b; commit --allow-empty -m empty");
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "a empty");
}

#[test]
fn merge_with_no_edit_of_its_own_is_flattened() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch a; merge main; switch main");
    repo.commit("later", "later", "later\n");
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "a b");
    assert!(repo.agrees_with_rebase());
}

#[test]
fn edit_made_in_a_merge_is_carried_or_refused() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch a; merge --no-commit main");
    repo.commit("merge", "file", &lines(&[(3, "in the merge")]));
    repo.git("switch main");
    repo.commit("later", "file", &lines(&[(15, "later")]));
    assert_eq!(
        repo.show(repo.restack("a")[0], "file"),
        lines(&[(3, "in the merge"), (15, "later")])
    );

    repo.commit("clash", "file", &lines(&[(3, "clash")]));
    let conflict = repo.conflict("a");
    assert_eq!((conflict.kind, conflict.commit), (ConflictKind::MergeCommit, repo.id("a")));
}

#[test]
fn conflict_resolution_in_a_merge_is_never_dropped() {
    let repo = Sandbox::new().with_stack();
    repo.commit("clash", "a.txt", "other\n");
    repo.git("switch a; merge -X ours main; switch main; revert HEAD");
    let conflict = repo.conflict("a");
    assert_eq!(
        (conflict.kind, conflict.files),
        (ConflictKind::MergeCommit, vec!["a.txt".to_owned()])
    );
}

#[test]
fn unrelated_layer_is_refused() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch --orphan stray; commit --allow-empty -m stray");
    let conflict = repo.conflict("a stray");
    assert_eq!((conflict.index, conflict.kind), (1, ConflictKind::Unrelated));
}

#[test]
fn contains_follows_ancestry_only() {
    let repo = Sandbox::new().with_stack();
    let contains = |tip, commit| repo.history().contains(repo.id(tip), repo.id(commit)).unwrap();
    assert!(contains("b", "b") && contains("b", "a") && contains("b", "main~"));
    assert!(!contains("a", "b") && !contains("b", "main") && !contains("b", &"1".repeat(40)));
}

#[test]
fn jobs_past_a_limit_are_refused() {
    let repo = Sandbox::new().with_stack();
    let layers =
        vec![Layer { tip: repo.id("a"), reflog: Default::default() }; Limit::Layers.max() + 1];
    assert!(
        repo.history().restack(&Trunk::at(repo.id("main")), &layers[1..], NOW).unwrap().is_ok()
    );
    assert!(matches!(
        repo.history().restack(&Trunk::at(repo.id("main")), &layers, NOW),
        Err(HistoryError::TooLarge(Limit::Layers))
    ));

    let deep = "d/".repeat(Limit::TreeDepth.max());
    repo.commit("deep", &format!("{deep}trunk"), "trunk\n");
    repo.git("switch a");
    repo.commit("deep", &format!("{deep}a"), "a\n");
    assert_eq!(repo.subjects(repo.restack("a")[0]), "a deep");
    repo.commit("deeper", &format!("{deep}d/a"), "a\n");
    assert!(matches!(repo.try_restack("a"), Err(HistoryError::TooLarge(Limit::TreeDepth))));
}

#[test]
fn history_moves_between_threads() {
    let repo = Sandbox::new();
    let (history, main): (History, _) = (repo.history(), repo.id("main"));
    assert!(std::thread::spawn(move || history.contains(main, main).unwrap()).join().unwrap());
}
