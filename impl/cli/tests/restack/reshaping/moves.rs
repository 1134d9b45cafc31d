use super::{resolve, stops, undoably};
use crate::project::Project;

fn forked() -> Project {
    let project = Project::stack();
    project.git("switch -qc side a");
    project.commit("side.txt", "side");
    project
}

#[test]
fn a_tree_moves_in_one_job() {
    let project = forked();
    project.amend("a", "a.txt", "amended");
    let failure = project.assert_refused("restack", 2, "ambiguous_stack")["failure"].take();
    assert!(failure["hints"].to_string().contains("--tree"));
    let planned = project.json("restack --tree --dry-run", 0);
    assert_eq!(planned["branches"].as_array().unwrap().len(), 4);
    undoably(&project, "restack --tree", &[]);
    project.assert_restacked();
    project.assert_stack("a", &[("side", "side")]);
    assert_eq!(project.git("show side:a.txt"), "amended");
    assert_eq!(project.json("restack --tree", 0)["job"], serde_json::Value::Null);
}

#[test]
fn a_conflict_in_one_fork_moves_no_other() {
    let project = forked();
    project.commit_on("main", "side.txt", "contested");
    project.git("switch -q a");
    assert_eq!(
        project.assert_refused("restack --tree", 1, "conflict")["failure"]["branch"],
        "side"
    );
}

#[test]
fn two_moves_swap_layers_and_later_restacks_keep_the_order() {
    let project = Project::stack();
    project.run("restack main a b c").exits(0);
    let hint = project.assert_refused("move a --onto b", 2, "out_of_order")["failure"].take();
    assert!(hint["hints"].to_string().contains("move b --onto main"));
    undoably(&project, "move b --onto main", &[]);
    project.assert_stack("main", &[("b", "b"), ("c", "c")]);
    project.run("move a --onto b").exits(0);
    project.run("move c --onto a").exits(0);
    let swapped = [("b", "b"), ("a", "a"), ("c", "c")];
    project.assert_stack("main", &swapped);
    for restack in ["restack", "restack main b a c"] {
        project.commit_on("main", "main.txt", restack);
        project.git("switch -q c");
        assert_eq!(project.dropped_by(restack), [""; 0]);
        project.assert_stack("main", &swapped);
    }
}

#[test]
fn a_layer_is_inserted_and_its_parent_stays() {
    let project = forked();
    let before = [project.tip("a"), project.tip("side")];
    project.run("move b --onto side").exits(0);
    project.assert_stack("side", &[("b", "b"), ("c", "c")]);
    assert_eq!([project.tip("a"), project.tip("side")], before);
    assert_eq!(project.json("move b --onto side", 0)["job"], serde_json::Value::Null);
}

#[test]
fn a_layer_that_needs_its_old_parent_conflicts_and_can_be_resolved() {
    let project = Project::stack();
    project.commit_on("c", "b.txt", "edited by c");
    project.assert_refused("move c --onto a", 1, "conflict");
    resolve(&stops(&project, "move c --onto a --resolve", &["b.txt"]), "b.txt", "c's own");
    project.run("move --continue").exits(0);
    project.assert_stack("a", &[("c", "c, edited by c")]);
}

#[test]
fn bad_moves_are_refused() {
    let project = Project::stack();
    project.assert_refused("move nothing --onto a", 2, "unknown_branch");
    project.assert_refused("move a --onto nothing", 2, "unknown_branch");
    project.assert_refused("move a --onto a", 2, "out_of_order");
    project.assert_refused("move main --onto a", 2, "no_stack");
}

#[test]
fn hooks_hear_of_each_moved_layer_and_commit() {
    let project = Project::stack();
    project.script(".git/hooks/pre-rebase", r#"echo "$@" >> ../asked"#);
    project.script(".git/hooks/post-rewrite", "cat > ../told");
    let old = [project.tip("b"), project.tip("c")];
    project.run("move b --onto main").exits(0);
    assert_eq!(project.read("../asked"), "main b\nb c\n");
    let told = format!("{} {}\n{} {}\n", old[0], project.tip("b"), old[1], project.tip("c"));
    assert_eq!(project.read("../told"), told);
}

#[test]
fn a_layer_stays_where_it_is_when_it_grows_after_the_one_above_has_left_it() {
    let leave = [
        "own; stackwright move c --onto a",
        "own; stackwright move c --onto main",
        "own; git rebase -q --onto a b c",
        "own; stackwright move c --onto a; git switch -q main; new news; stackwright restack main a c",
        "git reset -q --hard a; own",
    ];
    for script in leave {
        let project = Project::stack();
        project.git("switch -q b");
        project.git("branch -qD c");
        project.git("switch -qc c");
        let new = "new() { echo $1 > $1.txt; git add $1.txt; git commit -qm $1; }";
        project.sh(&format!("set -e; {new}; own() {{ new c; }}; {script}")).exits(0);
        project.git("switch -q b");
        project.commit("more.txt", "more");
        project.run("restack --tree").exits(0);
        project.assert_stack("main", &[("a", "a"), ("b", "b, more")]);
    }
}

#[test]
fn a_layer_that_was_split_off_the_bottom_stays_there_however_it_is_rewritten() {
    let rewrites = [
        ("fix; git commit -qam fix; git reset -q --soft main; git commit -qC a@{2}~", "b"),
        ("fix; git reset -q --soft main; git commit -qam squash", "b"),
        // It was made on `b`, so it stays there.
        ("new three; git rebase -q --onto HEAD~2 HEAD~", "two, b"),
    ];
    for (rewrite, upper) in rewrites {
        let project = Project::init("");
        let new = "new() { echo $1 > $1.txt; git add $1.txt; git commit -qm $1; }";
        let split = "git switch -qc b; new one; new two; new b; git switch -qc a HEAD~";
        let fix = "fix() { echo fixed > two.txt; }";
        project.sh(&format!("set -e; {new}; {fix}; {split}; {rewrite}")).exits(0);
        let lower = project.subjects("main..a");
        project.sh("git switch -q b; stackwright restack").exits(0);
        project.assert_stack("main", &[("a", &lower), ("b", upper)]);
    }
}
