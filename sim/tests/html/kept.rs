//! The page of every kept trace.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::data::{data, facts, history, list, numbers, steps};
use crate::project::{Project, text};
use crate::screen::{DESKTOP, PHONE, Screen};

pub(crate) fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../traces").join(name)
}

fn all() -> Vec<PathBuf> {
    let files = ["", "free"].into_iter().flat_map(|folder| fs::read_dir(kept(folder)).unwrap());
    let mut files: Vec<_> = files.map(|it| it.unwrap().path()).filter(|it| it.is_file()).collect();
    files.sort();
    assert!(files.len() > 100, "{files:?}");
    files
}

/// Writes `page.html`, and gives what the terminal shows and the page's data.
pub(crate) fn replay(project: &Project, trace: &Path, arguments: &[&str]) -> (String, Value) {
    let mut sim = project.sim();
    let output = sim.arg("replay").arg(trace).args(arguments).args(["--html", "page.html"]);
    let output = output.output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{trace:?}: {output:?}");
    let page = fs::read_to_string(project.path("page.html")).unwrap();
    (String::from_utf8(output.stdout).unwrap(), data(&page))
}

/// Every step and every branch's history that the terminal gives must be on the page, word for word.
fn assert_same_names(terminal: &str, run: &Value) {
    let (steps, numbers, mut told) = (steps(run), numbers(run), 0);
    for line in terminal.lines().map(str::trim_start) {
        let numbered = line.split_once(". ").and_then(|it| Some((it.0.parse().ok()?, it.1)));
        if let Some::<(usize, &str)>((number, sentence)) = numbered {
            // A report may give the time first.
            let sentence = sentence.rsplit("  ").next().unwrap().replace("(guess) ", "");
            let mut shown = numbers[1..].iter().zip(&steps);
            assert!(shown.any(|it| (*it.0, it.1.0) == (number, &*sentence)), "{line}");
            told += 1;
            continue;
        }
        let Some((name, rest)) = line.split_once("  ") else { continue };
        if name.parse::<f64>().is_ok() {
            assert_eq!(steps[told], (rest, Some(name)), "{terminal}");
            told += 1;
        } else if let Some((_first, last)) = rest.split_once(", then ") {
            assert_eq!(history(run, name)[0], last, "{terminal}");
        } else if rest.contains(" <- ") {
            let names: Vec<_> = rest.trim_start().split(" <- ").filter(|it| *it != "...").collect();
            assert_eq!(history(run, name)[..names.len()], names, "{terminal}");
        }
    }
    assert!(told > 0, "{terminal}");
}

/// A card calls no branch by its place in a plan, and no commit by its id.
fn assert_names_on_cards(run: &Value) {
    let counts = ["job", "number", "attempt", "rescues", "round", "reruns"];
    for (name, value) in facts(run) {
        let all = format!("{name} {value}");
        let words: Vec<_> = all.split([' ', ',', '\n', ':']).filter(|it| !it.is_empty()).collect();
        for pair in words.windows(2) {
            let is_count =
                counts.contains(&pair[0]) || ["worker", "request", "ref"].contains(&pair[0]);
            assert!(pair[1].parse::<u8>().is_err() || is_count, "{all}");
            let is_hash = pair[1].len() == 40 && pair[1].chars().all(|it| it.is_ascii_hexdigit());
            assert!(!is_hash && !pair[1].starts_with('#'), "{all}");
        }
    }
}

fn assert_page_agrees(project: &Project, trace: &Path) {
    // A trace that only an earlier build failed is refused without `--fixed`.
    let file: Value = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let is_mended = ["flaws", "node-flaws"].iter().all(|key| file[key].get(0).is_none())
        && file["violates"].is_string();
    let (terminal, page) = replay(project, trace, if is_mended { &["--fixed"] } else { &[] });
    assert_same_names(&terminal, &page["runs"][0]);
    assert_names_on_cards(&page["runs"][0]);
}

#[test]
fn the_page_and_the_terminal_use_the_same_names() {
    let project = Project::new();
    for name in [
        "queue-bisection-carries-on",
        "bisect-halves",
        "remove-all",
        "report-of-a-torn-landing",
        "free/stale-intake",
    ] {
        assert_page_agrees(&project, &kept(&format!("{name}.json")));
    }
}

#[test]
fn a_card_names_the_branch_that_is_ejected() {
    let (_, page) = replay(&Project::new(), &kept("queue-bisection-carries-on.json"), &[]);
    let ejected = facts(&page["runs"][0]).into_iter().filter(|(name, _)| *name == "ejected");
    let first_lines: BTreeSet<_> = ejected.filter_map(|(_, value)| value.lines().next()).collect();
    assert_eq!(first_lines, BTreeSet::from(["pr-3"]));
}

#[test]
#[ignore = "needs Chromium"]
fn nightly_every_page_opens_with_its_step_in_view_and_has_the_names_of_the_terminal() {
    let project = Project::new();
    let mut screen = Screen::new(&project);
    for trace in all() {
        let mut assert_in_view = |step: &Value| {
            for size in [DESKTOP, PHONE] {
                screen.open(size, "");
                assert_eq!(screen.step_in_view(), *step, "{trace:?} at {size:?}");
                assert!(screen.fits(), "{trace:?} at {size:?}");
            }
        };
        assert_page_agrees(&project, &trace);
        let page = data(&fs::read_to_string(project.path("page.html")).unwrap());
        let run = &page["runs"][0];
        let place = run["openAt"].as_u64().map_or(steps(run).len(), |it| it as usize);
        assert_in_view(&numbers(run)[place].into());

        if text(&run["label"]).starts_with("With ") {
            let (terminal, page) = replay(&project, &trace, &["--fixed"]);
            assert_same_names(&terminal, &page["runs"][1]);
            assert_names_on_cards(&page["runs"][1]);
            let parting = &page["parting"];
            assert_ne!(parting["sides"][0], parting["sides"][1], "{trace:?}");
            assert!(
                list(&parting["causes"]).iter().any(|it| text(it).starts_with("The safeguard"))
            );
            let last = steps(&page["runs"][1]).len() as u64;
            assert_in_view(&parting["step"].as_u64().unwrap().min(last).into());
        }
    }
}
