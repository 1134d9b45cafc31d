//! What is in the file.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::data::data;
use crate::project::{HOSTILE, Project, late_publish, stack, text};

#[test]
fn hostile_names_add_no_markup_and_arrive_intact() {
    let project = Project::new();
    let tame = project.page(&late_publish(&["main", "a", "b", "c"]), &[], 1);
    let mut trace = late_publish(&HOSTILE);
    trace["about"] = json!("</SCRIPT ><b>\u{2028}");
    let hostile = project.page(&trace, &[], 1);

    assert_eq!(hostile.matches('<').count(), tame.matches('<').count());
    let run = &data(&hostile)["runs"][0];
    let branches = run["refs"][0]["tips"].as_array().unwrap().iter().map(|track| text(&track[0]));
    assert_eq!(BTreeSet::from_iter(branches), BTreeSet::from(HOSTILE));
    assert_eq!(run["notes"][0], trace["about"]);
}

#[test]
fn the_page_names_the_broken_property_and_with_fixed_that_all_hold() {
    let (project, trace) = (Project::new(), late_publish(&["main", "a"]));
    let broken = data(&project.page(&trace, &[], 1));
    assert_eq!(broken["runs"][0]["verdict"]["title"], "Broken: quiet-after-end");
    assert_eq!(broken["runs"][0]["openAt"], 17);
    let fixed = data(&project.page(&trace, &["--fixed"], 0));
    for key in ["verdict", "steps", "values", "commits"] {
        assert_eq!(fixed["runs"][0][key], broken["runs"][0][key], "{key}");
    }
    assert_eq!(fixed["runs"][1]["verdict"]["title"], "Every property holds");
}

#[test]
fn a_step_costs_the_same_on_fifty_layers_as_on_one() {
    let project = Project::new();
    let growth = |layers: usize| {
        let names: Vec<_> = (0..=layers).map(|layer| format!("b{layer}")).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let size = |retries: usize| {
            let mut steps = late_publish(&names)["steps"].as_array().unwrap()[..10].to_vec();
            for _ in 0..retries {
                steps.push(json!({ "do": "read", "worker": 1, "job": "restack", "of": "b1" }));
                steps.push(json!({ "do": "lose-request", "worker": 1, "request": "authorize" }));
            }
            project.page(&stack(&names, &steps), &[], 0).len()
        };
        size(50) - size(1)
    };
    let (shallow, deep) = (growth(1), growth(50));
    assert!(shallow < 100 * 50, "{shallow} bytes for 98 steps");
    assert!(deep < shallow * 5 / 4, "{deep} bytes against {shallow}");
}

#[test]
fn a_page_that_cannot_be_written_is_bad_input_and_the_trace_is_kept() {
    let (project, trace) = (Project::new(), late_publish(&["main", "a"]));
    for (page, cause) in [("./trace.json", "the trace itself"), ("no/page.html", "no/page.html")] {
        let output = project.replay(&trace, &["--html", page]);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
        assert_eq!(fs::read_to_string(project.path("trace.json")).unwrap(), trace.to_string());
    }
}

#[test]
fn a_campaign_has_a_page_for_a_failure_or_for_one_seed() {
    let project = Project::new();
    let run =
        |arguments: &str| project.sim().arg("run").args(arguments.split(' ')).output().unwrap();
    for (arguments, tone) in [
        ("--free --seed 3", Some("holds")),
        ("--seed 3", Some("holds")),
        ("--flaw follow-one-by-one --seeds 0..200", Some("violated")),
        ("--free --seeds 0..2", None),
    ] {
        let output = run(&format!("{arguments} --html page.html"));
        let page = fs::read_to_string(project.path("page.html")).ok().map(|page| data(&page));
        assert_eq!(page.as_ref().map(|page| text(&page["runs"][0]["verdict"]["tone"])), tone);
        match page {
            Some(_) => fs::remove_file(project.path("page.html")).unwrap(),
            None => {
                assert!(String::from_utf8_lossy(&output.stdout).contains("no page was written"))
            }
        }
    }
    // With no end to the seeds, only a refusal before the first run can end this.
    for page in ["no/page.html", "."] {
        assert_eq!(run(&format!("--seeds 0.. --html {page}")).status.code(), Some(2));
    }
}
