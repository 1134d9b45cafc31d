//! The manual's week with a stack, in which plain git only ever makes commits.

use super::{land, push_on, resolve, stops};
use crate::project::Project;

#[test]
fn a_week_with_a_stack_and_a_teammate() {
    let me = Project::init("");
    let origin = me.publish();
    let mate = origin.clone_as("mate", "");

    // Monday: four layers, published with one push.
    for layer in ["schema", "api", "ui", "docs"] {
        me.git(&format!("switch -qc {layer}"));
        me.commit(&format!("{layer}.txt"), layer);
    }
    me.run("sync --push").exits(0);
    assert_eq!(origin.branches(), me.branches());

    // Tuesday: a review changes the bottom layer, while the teammate adds to another.
    me.amend("schema", "schema.txt", "reviewed");
    push_on(&mate, "api", "tests.txt", "tests");
    push_on(&mate, "main", "news.txt", "news");
    me.run("sync --push").exits(0);
    origin.assert_stack(
        "main",
        &[("schema", "schema"), ("api", "api, tests"), ("ui", "ui"), ("docs", "docs")],
    );

    // Wednesday: the trunk conflicts.
    push_on(&mate, "main", "ui.txt", "contested");
    resolve(&stops(&me, "sync --push --resolve", &["ui.txt"]), "ui.txt", "resolved");
    me.run("sync --continue").exits(0);

    // Thursday: the docs need not wait for the UI, so the stack forks.
    me.run("move docs --onto api").exits(0);
    me.amend("api", "tests.txt", "more tests");
    me.run("restack --tree --remote origin").exits(0);
    origin.assert_stack("schema", &[("api", "api, tests"), ("docs", "docs")]);
    assert_eq!(
        origin.git("show ui:ui.txt ui:tests.txt ui:schema.txt"),
        "resolved\nmore tests\nreviewed"
    );

    // Friday: two layers land, one of them checked out. A change of mind costs one undo.
    land(&mate, "--no-ff", "schema");
    land(&mate, "--squash", "api");
    let before = (me.branches(), origin.branches());
    me.run("sync --push").exits(0);
    me.run("undo").exits(0);
    assert_eq!((me.branches(), origin.branches()), before);
    me.run("sync --push").exits(0);
    assert_eq!(origin.branches(), me.branches());
    origin.assert_stack("main", &[("ui", "ui")]);
    origin.assert_stack("main", &[("docs", "docs")]);
    assert_eq!(me.git("branch --list schema api"), "");
    me.assert_tidy();
}
