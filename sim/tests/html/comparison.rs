//! `--fixed`: where two runs part, and which safeguard parts them.

use serde_json::json;

use crate::data::{data, list, steps};
use crate::kept::{kept, replay};
use crate::project::{Project, late_publish, text};

#[test]
fn of_several_flaws_only_the_one_that_matters_is_given_as_the_cause() {
    let mut trace = late_publish(&["main", "a"]);
    trace["flaws"] = json!(["no-seal", "no-base-test"]);
    let parting = &data(&Project::new().page(&trace, &["--fixed"], 0))["parting"];
    assert_eq!(parting["step"], 16);
    let [cause] = list(&parting["causes"]) else { panic!("{parting}") };
    assert!(text(cause).contains("With no-seal, the design gives up"), "{cause}");
}

#[test]
fn the_hardened_design_is_not_described_with_the_flaw() {
    let (terminal, page) = replay(&Project::new(), &kept("no-seal.json"), &["--fixed"]);
    assert!(page["runs"][0].to_string().contains("Gives up"));
    assert!(!page["runs"][1].to_string().contains("Gives up"));
    assert!(!terminal.contains("Gives up"), "{terminal}");
}

#[test]
fn runs_whose_sentences_agree_part_where_their_commits_differ() {
    let (_, page) = replay(&Project::new(), &kept("squash-on-old-base.json"), &["--fixed"]);
    let step = page["parting"]["step"].as_u64().unwrap() as usize;
    assert_eq!(steps(&page["runs"][0])[..step], steps(&page["runs"][1])[..step]);
    let deletes = list(&page["parting"]["sides"]).iter().map(|side| text(side).contains("deletes"));
    assert_eq!(Vec::from_iter(deletes), [true, false], "{}", page["parting"]);
}

#[test]
fn a_free_run_is_compared_too_and_a_trace_with_no_flaw_is_not() {
    let project = Project::new();
    let (_, page) = replay(&project, &kept("free/stale-intake.json"), &["--fixed"]);
    assert!(text(&page["parting"]["causes"][0]).contains("a head is read again"));
    assert_eq!(page["runs"][1]["verdict"]["tone"], "holds");
    let (_, page) = replay(&project, &kept("queue-bisection-carries-on.json"), &["--fixed"]);
    assert_eq!((list(&page["runs"]).len(), &page["parting"]), (1, &json!(null)));
}
