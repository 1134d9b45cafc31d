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
    let [cause, _the_others] = list(&parting["causes"]) else { panic!("{parting}") };
    assert!(text(cause).contains("With no-seal, the design gives up"), "{cause}");
}

#[test]
fn where_another_flaw_parts_the_runs_first_the_step_that_matters_is_named() {
    let trace = kept("published-restack-publish-at-most-once.json");
    let parting = &replay(&Project::new(), &trace, &["--fixed"]).1["parting"];
    assert_eq!(parting["sides"][0], "worker 1 reads the pins back");
    assert!(text(&parting["causes"][0]).contains("With no-outcome-ref"), "{parting}");
    assert!(
        text(&parting["causes"][1]).contains("acts at step 17 of the hardened run"),
        "{parting}"
    );
}

#[test]
fn a_run_that_ends_on_a_decision_says_what_was_decided() {
    let project = Project::new();
    let (_, page) = replay(&project, &kept("eject-the-first.json"), &["--fixed"]);
    let flawed = page["runs"][0].to_string();
    assert!(flawed.contains("is about to write") && flawed.contains("ejected: pr-1"), "{flawed}");
    // Every sentence of these two is the same.
    let (_, page) = replay(&project, &kept("ignore-pause.json"), &["--fixed"]);
    assert_eq!(page["parting"]["step"], steps(&page["runs"][0]).len() + 1);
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
    let (_, page) = replay(&Project::new(), &kept("whole-branches.json"), &["--fixed"]);
    let step = page["parting"]["step"].as_u64().unwrap() as usize;
    assert_eq!(steps(&page["runs"][0])[..step], steps(&page["runs"][1])[..step]);
    let deletes = list(&page["parting"]["sides"]).iter().map(|side| text(side).contains("deletes"));
    assert_eq!(Vec::from_iter(deletes), [false, true], "{}", page["parting"]);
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
