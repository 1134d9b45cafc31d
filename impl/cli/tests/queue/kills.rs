//! `queue run` killed with SIGKILL, and run again.

use std::time::Duration;

use crate::entries::{HANGS, abandon_a_batch};
use crate::explanation::stories;
use crate::project::{CHECK, Project, eventually};

#[test]
#[ignore = "nightly"]
fn nightly_a_run_that_is_killed_again_and_again_lands_each_good_change_once() {
    let name = |number| format!("{}-{number}", if number % 10 == 7 { "bad" } else { "good" });
    let names: Vec<_> = (0..30).map(name).collect();
    let project = Project::queued(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let arguments = ["queue", "run", "--until-empty", "--batch", "3", "--check", CHECK];

    // Lives are short, so that kills fall all over a batch. They grow, so that a slow machine ends.
    let mut kills = 0;
    loop {
        let mut run = project.spawn(&arguments);
        std::thread::sleep(Duration::from_micros(kills * 7919 % 40_000 + kills * kills * 3));
        if let Some(status) = run.0.try_wait().unwrap() {
            assert!(status.success());
            break;
        }
        kills += 1;
    }
    assert!(kills >= 5, "only {kills} kills");

    let state = |name: &String| if name.starts_with("bad") { "ejected" } else { "merged" };
    let expected: Vec<_> = names.iter().map(|name| format!("{name}:{}", state(name))).collect();
    assert_eq!(project.states(), expected.join(" "));
    let good = names.iter().filter(|name| name.starts_with("good"));
    let subjects: String = good.map(|name| format!("\nwrite {name}")).collect();
    assert_eq!(project.sh("git log --reverse --format=%s main"), format!("start{subjects}"));
    project.assert_every_tip_was_tested();
    project.assert_tidy();
    let told = stories(|| project.command(&[])).concat();
    assert_eq!(told.matches("ended as ejected").count(), 3, "{told}");
}

#[test]
fn a_check_dies_with_its_queue_and_is_run_again_instead_of_counting_as_red() {
    let project = Project::queued(&["a"]);
    let check = r#"echo "$STACKWRIGHT_ATTEMPT" >> "$OUT/attempts"
        test -f "$OUT/began" && exit
        (while :; do echo >> "$OUT/ticks"; touch "$OUT/began"; sleep 0.01; done) & wait"#;
    abandon_a_batch(&project, check);
    eventually("the check is dead", || {
        let ticks = project.read("ticks");
        std::thread::sleep(Duration::from_millis(200));
        project.read("ticks") == ticks
    });
    project.drain(0, check);
    assert_eq!(
        (project.states().as_str(), project.read("attempts").as_str()),
        ("a:merged", "1\n1\n")
    );
}

#[test]
fn a_batch_that_had_a_check_does_not_land_without_one() {
    let project = Project::queued(&["bad"]);
    abandon_a_batch(&project, HANGS);
    let failure = &project.expect(2, &["queue", "run", "--until-empty"])["failure"];
    assert_eq!(failure["code"], "check_needed");
    project.drain(0, CHECK);
    assert_eq!((project.states().as_str(), project.files().as_str()), ("bad:ejected", "readme"));
}
