//! A verdict for each property, several flaws at once, and `--property` and `--ignore`.

use serde_json::{Value, json};

use crate::shell::Shell;

/// The properties that have this verdict.
fn with<'a>(result: &'a Value, verdict: &str) -> Vec<&'a str> {
    let all = result["properties"].as_array().unwrap().iter();
    all.filter(|it| it["verdict"] == verdict).map(|it| it["property"].as_str().unwrap()).collect()
}

#[test]
fn each_property_has_a_verdict_and_each_violation_a_trace() {
    let shell = Shell::new();
    let (code, result) = shell.json("check --flaw no-seal");
    assert_eq!((code, &result["violations"][0]["property"]), (1, &json!("quiet-after-end")));
    assert_eq!(with(&result, "violated"), ["failure-means-untouched", "quiet-after-end"]);
    assert!(with(&result, "holds").contains(&"comes-to-rest"));
    assert!(with(&result, "inconclusive").is_empty());
    for violation in result["violations"].as_array().unwrap() {
        let (_, replayed) = shell.json(&format!("replay {}", violation["trace"].as_str().unwrap()));
        assert_eq!(replayed["violations"][0]["property"], violation["property"]);
    }
}

#[test]
fn a_search_that_is_cut_short_after_a_counterexample_clears_nothing() {
    let (code, result) =
        Shell::new().json("check restack --flaw push-loop --faults 2 --max-states 2000");
    assert_eq!((code, with(&result, "holds").len()), (1, 0), "{result}");
    assert!(with(&result, "inconclusive").contains(&"no-lost-push"));
}

#[test]
fn two_batches_that_are_both_behind_none_make_no_false_cycle() {
    let (code, result) = Shell::new().json("check --flaw green-reused");
    assert!(code == 1 && with(&result, "violated").contains(&"lands-only-green"), "{result}");
}

/// A late request puts the staging branch back on a commit of a batch that the search has forgotten.
#[test]
fn a_counterexample_that_leans_on_a_forgotten_job_is_not_reported() {
    let shell = Shell::new();
    let flaws = "--flaw checks-by-branch --flaw remove-all";
    let (code, result) = shell.json(&format!("check {flaws} --property eject-is-justified"));
    assert_eq!(code, 1, "{result}");
    let trace = result["violations"][0]["trace"].as_str().unwrap();
    assert_eq!(shell.json(&format!("replay {trace}")).0, 1);
}

#[test]
fn the_bounds_for_several_flaws_expose_each_in_either_order() {
    let flaws = ["push-loop", "no-lease", "no-roll-forward", "no-base-test"];
    for order in [[0, 1, 2, 3], [3, 2, 1, 0]] {
        let line = order.map(|at| format!(" --flaw {}", flaws[at])).concat();
        let (_, result) = Shell::new().json(&format!("check{line}"));
        for property in ["no-half-publish", "no-lost-push", "eject-is-justified"] {
            assert!(with(&result, "violated").contains(&property), "{property}: {result}");
        }
    }
}

#[test]
fn check_judges_only_what_it_is_asked_to() {
    let shell = Shell::new();
    let (code, result) =
        shell.json("check --flaw no-seal --property rebase-once --property no-lost-push");
    assert_eq!((code, with(&result, "holds")), (0, vec!["no-lost-push", "rebase-once"]));
    let (code, result) = shell.json("check --flaw no-seal --ignore quiet-after-end");
    assert_eq!((code, with(&result, "violated")), (1, vec!["failure-means-untouched"]));
    let both = "--ignore quiet-after-end --ignore failure-means-untouched";
    assert_eq!(shell.json(&format!("check --flaw no-seal {both}")).0, 0);
}

#[test]
fn runs_judge_only_what_they_are_asked_to_and_their_traces_replay() {
    let shell = Shell::new();
    for run in ["run", "run --free"] {
        let run = format!("{run} --flaw push-loop --flaw no-reconcile --threads 1 --seeds 0..8");
        let (code, result) = shell.json(&format!("{run} --property records-what-moved"));
        let violation = &result["violations"][0];
        assert_eq!((code, &violation["property"]), (1, &json!("records-what-moved")), "{run}");
        let (_, replayed) = shell.json(&format!("replay {}", violation["trace"].as_str().unwrap()));
        assert_eq!(replayed["violations"][0]["property"], "records-what-moved", "{run}");
        let neither = "--property records-what-moved --property one-owner-per-pr";
        assert_eq!(
            shell.json(&format!("{run} {neither} --ignore records-what-moved")).0,
            0,
            "{run}"
        );
    }
}

#[test]
fn a_selection_that_could_only_pass_is_bad_input() {
    let shell = Shell::new();
    for (line, why) in [
        ("check --property hooks-are-told", "only free runs judge `hooks-are-told`"),
        ("run --property hooks-are-told", "only free runs judge `hooks-are-told`"),
        ("run --free --property rebase-once --ignore rebase-once", "no property is left"),
        ("check --ignore no-lost-posh", "invalid value 'no-lost-posh'"),
    ] {
        let (code, text) = shell.run(line);
        assert!(code == 2 && text.contains(why), "{line}: {text}");
    }
}
