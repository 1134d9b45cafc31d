//! Several checks at once. Each waits until the test lets it end, so nothing here depends on timing.

use std::collections::BTreeSet;

use serde_json::json;

use crate::explanation::stories;
use crate::project::{CHECK, Project, Running, eventually, text};
use crate::service::Service;

/// A run is named by the files that it finds, such as `a+b`. It ends once `go` or `go-NAME` exists,
/// and fails once for `flake-NAME`.
pub(crate) const GATED: &str = r#"name=$(ls | grep -v readme | paste -sd+ -); echo "checking $name"
    echo "$name $$" >> "$OUT/started"
    until test -e "$OUT/go" || test -e "$OUT/go-$name"; do
        rm "$OUT/flake-$name" 2> /dev/null && exit 1
        sleep 0.05
    done
    ! ls bad* && git rev-parse HEAD >> "$OUT/passed""#;

fn run(project: &Project, slots: &str) -> Running {
    project.spawn(&["queue", "run", "--until-empty", "--slots", slots, "--check", GATED])
}

fn started(project: &Project) -> Vec<String> {
    project.read("started").lines().map(|line| line.split(' ').next().unwrap().into()).collect()
}

fn has_passed(project: &Project, branch: &str) -> bool {
    project
        .command(&["queue", "log", branch])
        .output()
        .unwrap()
        .stdout
        .ends_with(b"the check passed\n")
}

#[track_caller]
pub(crate) fn await_runs(project: &Project, names: &[&str]) {
    let runs = || BTreeSet::from_iter(started(project));
    eventually(&format!("{names:?} have started"), || names.iter().all(|it| runs().contains(*it)));
}

#[track_caller]
fn finish(project: &Project, mut running: Running, states: &str) {
    project.sh("touch ../go");
    assert!(running.0.wait().unwrap().success());
    assert_eq!(project.states(), states);
    project.assert_every_tip_was_tested();
    project.assert_tidy();
    let passed = project.read("passed");
    assert_eq!(
        passed.lines().count(),
        BTreeSet::from_iter(passed.lines()).len(),
        "one passed twice"
    );
    stories(|| project.command(&[]));
}

#[test]
fn each_prefix_is_checked_at_once_and_lands_in_its_turn_with_no_further_check() {
    let project = Project::queued(&["a", "b", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+b", "a+b+c"]);
    let branches = project.sh("git for-each-ref --format='%(refname:short)' refs/heads/mq");
    assert_eq!(branches, "mq/staging/main\nmq/staging/main--slot-2\nmq/staging/main--slot-3");
    eventually("a running check's log can be read", || {
        project.command(&["queue", "log", "b"]).output().unwrap().stdout == b"checking a+b\n"
    });
    project.sh("touch ../go-a");
    eventually("the green prefix lands", || project.states() == "a:merged b:testing c:testing");
    finish(&project, running, "a:merged b:merged c:merged");
    assert_eq!(started(&project).len(), 3);
}

#[test]
fn a_suspect_is_confirmed_while_the_rest_go_on_and_the_checks_behind_it_are_cancelled() {
    let project = Project::queued(&["a", "bad", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+bad", "a+bad+c"]);
    project.sh("touch ../go-a+bad");
    await_runs(&project, &["a+c"]);
    let log = project.read("started");
    let doomed = log.lines().find_map(|line| line.strip_prefix("a+bad+c ")).unwrap();
    let is_alive = || {
        project
            .program("sh")
            .args(["-c", &format!("kill -0 {doomed}")])
            .output()
            .unwrap()
            .status
            .success()
    };
    eventually("its check is stopped", || !is_alive());
    assert_eq!(
        project.states(),
        "a:testing bad:testing c:testing",
        "no verdict before a has landed"
    );
    finish(&project, running, "a:merged bad:ejected c:merged");
    assert_eq!(started(&project).len(), 5);
}

#[test]
fn a_green_commit_does_not_wait_for_slower_checks_ahead() {
    let project = Project::queued(&["a", "b", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+b", "a+b+c"]);
    project.sh("touch ../go-a+b+c");
    eventually("all land", || project.states() == "a:merged b:merged c:merged");
    finish(&project, running, "a:merged b:merged c:merged");
    assert_eq!(project.sh("git reflog show --format=%H main").lines().count(), 2, "one landing");
    assert_eq!(started(&project).len(), 3);
    assert!(project.entries().iter().all(|it| it["flaky"] != true));
}

#[test]
fn a_child_that_was_queued_before_its_parent_overtakes_it_and_lands() {
    let project = Project::new();
    project.commits(&[("p", "main", "p", ""), ("q", "p", "q", ""), ("x", "main", "x", "")]);
    ["q", "x", "p"].iter().for_each(|it| drop(project.expect(0, &["queue", "add", it])));
    let running = project.spawn(&[
        "queue",
        "run",
        "--until-empty",
        "--slots",
        "2",
        "--batch",
        "1",
        "--check",
        GATED,
    ]);
    await_runs(&project, &["p", "p+q"]);
    project.sh("touch ../go-p+q");
    eventually("both land", || project.states() == "q:merged x:testing p:merged");
    finish(&project, running, "q:merged x:merged p:merged");
    assert_eq!(started(&project).len(), 3);
}

#[test]
fn a_green_commit_overtakes_after_an_entry_has_left_the_chain() {
    let project = Project::queued(&["a", "b", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+b", "a+b+c"]);
    project.expect(0, &["queue", "remove", "b"]);
    project.sh("touch ../go-a+c");
    eventually("both land", || project.states() == "a:merged b:removed c:merged");
    finish(&project, running, "a:merged b:removed c:merged");
    assert_eq!(started(&project).len(), 4);
}

#[test]
fn a_green_commit_behind_a_flake_does_not_wait_for_a_slow_check_before_that() {
    let project = Project::queued(&["a", "b", "c", "d"]);
    let running = run(&project, "4");
    await_runs(&project, &["a", "a+b", "a+b+c", "a+b+c+d"]);
    project.sh("touch ../go-a+b+c");
    eventually("it has passed", || has_passed(&project, "c"));
    project.sh("touch ../flake-a+b");
    eventually("three land", || project.states() == "a:merged b:merged c:merged d:testing");
    finish(&project, running, "a:merged b:merged c:merged d:merged");
    assert_eq!(
        Vec::from_iter(project.entries().iter().map(|it| it["flaky"] == true)),
        [false, true, false, false]
    );
}

#[test]
fn what_was_built_without_a_suspect_makes_way_as_soon_as_that_passes() {
    let project = Project::queued(&["a", "b", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+b", "a+b+c"]);
    project.sh("touch ../flake-a+b");
    await_runs(&project, &["a+c"]);
    project.sh("touch ../go-a+b ../go-a+b+c");
    eventually("all land while the first check runs", || {
        project.states() == "a:merged b:merged c:merged"
    });
    finish(&project, running, "a:merged b:merged c:merged");
    assert_eq!(project.entries()[1]["flaky"], true);
}

#[test]
fn a_green_commit_that_may_not_land_does_not_keep_a_suspect_from_being_ejected() {
    let project = Project::new();
    project.commits(&[
        ("a", "main", "a", ""),
        ("p", "main", "p", ""),
        ("q", "p", "q", ""),
        ("x", "main", "x", ""),
    ]);
    ["a", "q", "x", "p"].iter().for_each(|it| drop(project.expect(0, &["queue", "add", it])));
    let check = format!(r#"{GATED} && {{ test -e p || ! test -e a; }}"#);
    let mut running = project.spawn(&[
        "queue",
        "run",
        "--until-empty",
        "--slots",
        "2",
        "--batch",
        "1",
        "--check",
        &check,
    ]);
    await_runs(&project, &["a", "a+p"]);
    project.expect(0, &["queue", "remove", "q"]);
    project.sh("touch ../go-a+p");
    eventually("a is built again", || started(&project).iter().any(|it| it == "a+x"));
    project.sh("touch ../go");
    eventually("the queue is empty", || running.0.try_wait().unwrap().is_some());
    assert_eq!(project.states(), "a:ejected q:removed x:merged p:merged");
}

#[test]
fn an_outage_behind_a_slow_check_costs_two_ejections() {
    let project = Project::queued(&["a", "b", "c", "d", "e", "f"]);
    let outage = r#"name=$(ls | grep -v readme | paste -sd+ -)
        test "$name" = a || test -e "$OUT/go" || { echo "$name" >> "$OUT/failed"; exit 1; }"#;
    let check = format!("{outage}; {GATED}");
    let mut running =
        project.spawn(&["queue", "run", "--until-empty", "--slots", "8", "--check", &check]);
    eventually("three behind the first have failed twice", || {
        ["a+b", "a+c", "a+d"]
            .iter()
            .all(|name| project.read("failed").lines().filter(|it| it == name).count() == 2)
    });
    project.sh("touch ../go");
    assert!(running.0.wait().unwrap().success());
    assert_eq!(project.states(), "a:merged b:ejected c:ejected d:merged e:merged f:merged");
}

#[test]
fn the_fix_for_a_red_base_lands_while_entries_keep_arriving() {
    let project = Project::queued(&["a", "bad", "fix"]);
    project.branches(&Vec::from_iter((1..=40).map(|number| format!("n{number}"))));
    let arrive =
        r#"-C "$OUT/repo" queue add "n$(echo >> "$OUT/arrivals"; wc -l < "$OUT/arrivals")""#;
    let program = env!("CARGO_BIN_EXE_stackwright");
    let check = format!("test -e fix || {{ '{program}' {arrive}; exit 1; }}; {CHECK}");
    project.expect(0, &["queue", "run", "--until-empty", "--check", &check]);
    assert!(project.states().starts_with("a:merged bad:ejected fix:merged n1:merged"));
    assert!(project.read("arrivals").lines().count() < 40, "it landed only once they had stopped");
}

#[test]
fn a_base_that_has_passed_is_not_checked_again_for_a_second_culprit() {
    for slots in ["1", "4"] {
        let project = Project::queued(&["a", "bad1", "bad2", "b"]);
        project.sh("touch ../go");
        finish(&project, run(&project, slots), "a:merged bad1:ejected bad2:ejected b:merged");
    }
}

#[test]
fn a_machine_that_breaks_costs_two_ejections_and_then_blocks_the_queue() {
    let project = Project::queued(&["a", "b", "c", "d", "e"]);
    let check = r#"mkdir "$OUT/worked""#;
    project.expect(1, &["queue", "run", "--until-empty", "--batch", "1", "--check", check]);
    assert_eq!(project.states(), "a:merged b:ejected c:ejected d:testing e:testing");
}

#[test]
fn a_green_commit_lands_though_one_before_it_has_failed() {
    let project = Project::queued(&["a", "b", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+b", "a+b+c"]);
    project.sh("touch ../go-a+b");
    eventually("it has passed", || has_passed(&project, "b"));
    project.sh("touch ../flake-a");
    eventually("both land", || project.states() == "a:merged b:merged c:testing");
    finish(&project, running, "a:merged b:merged c:merged");
    assert_eq!(project.sh("git reflog show --format=%H main").lines().count(), 3, "two landings");
    assert_eq!(started(&project).iter().filter(|it| *it == "a+b").count(), 1);
    assert_eq!(
        Vec::from_iter(project.entries().iter().map(|it| it["flaky"] == true)),
        [true, false, false]
    );
}

#[test]
fn a_flake_is_forgiven_and_shown_and_nothing_passes_its_entry() {
    let project = Project::queued(&["a", "b", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+b", "a+b+c"]);
    project.sh("touch ../flake-a+b");
    await_runs(&project, &["a+c"]);
    project.sh("touch ../go-a+c ../go-a");
    eventually("only a lands", || {
        has_passed(&project, "c") && project.states() == "a:merged b:testing c:testing"
    });
    finish(&project, running, "a:merged b:merged c:merged");
    assert_eq!(
        project.sh("git log --reverse --format=%s main"),
        "start\nwrite a\nwrite b\nwrite c"
    );
    let entries = project.entries();
    assert_eq!(Vec::from_iter(entries.iter().map(|it| it["flaky"] == true)), [false, true, false]);
    assert!(text(&entries[1]["reason"]).ends_with("though a check of it had failed"));
    let metrics = Service::start(&project, "").get("/metrics").body;
    assert!(metrics.contains("\nstackwright_flakes_forgiven_total 1\n"), "{metrics}");
}

#[test]
fn a_conflict_with_what_is_ahead_ejects_only_once_that_has_landed() {
    for (ahead, states) in
        [("a", "a:merged b:ejected c:merged"), ("bad", "bad:ejected b:merged c:merged")]
    {
        let project = Project::new();
        project.branches(&[ahead, "c"]);
        project.commits(&[(ahead, ahead, "readme", "one"), ("b", "main", "readme", "two")]);
        project.expect(0, &["queue", "add", ahead, "b", "c"]);
        let running = run(&project, "3");
        await_runs(&project, &[&format!("{ahead}+c")]);
        assert_eq!(project.entries()[1]["state"], "testing");
        finish(&project, running, states);
    }
}

#[test]
fn a_stack_is_checked_at_once_and_a_child_leaves_with_its_parent() {
    let project = Project::new();
    project.commits(&[
        ("a", "main", "a", ""),
        ("b", "a", "b", ""),
        ("bad", "b", "bad", ""),
        ("d", "bad", "d", ""),
        ("e", "main", "e", ""),
    ]);
    project.expect(0, &["queue", "add", "a", "b", "bad", "d", "e"]);
    let running = run(&project, "8");
    await_runs(&project, &["a", "a+b", "a+b+bad", "a+b+bad+d"]);
    finish(&project, running, "a:merged b:merged bad:ejected d:removed e:merged");
    assert_eq!(project.files(), "a b e readme");
}

#[test]
fn a_long_queue_with_culprits_drains_under_any_number_of_slots() {
    let names = ["a", "b", "bad1", "bad2", "c", "d", "e", "f", "bad3", "g", "h"];
    for slots in ["1", "2", "4"] {
        let project = Project::queued(&names);
        project.expect(0, &["queue", "run", "--until-empty", "--slots", slots, "--check", CHECK]);
        let landed = project.sh("git log --reverse --format=%s main").replace("\nwrite ", " ");
        assert_eq!(landed, "start a b c d e f g h", "{slots}");
        project.assert_every_tip_was_tested();
        project.assert_tidy();
        stories(|| project.command(&[]));
    }
}

#[test]
fn a_killed_chain_carries_on_with_fewer_slots() {
    let project = Project::queued(&["a", "b", "c"]);
    let running = run(&project, "3");
    await_runs(&project, &["a", "a+b", "a+b+c"]);
    drop(running);
    let running = run(&project, "1");
    eventually("the first runs again", || started(&project).len() == 4);
    project.sh("touch ../go-a");
    eventually("the second runs again", || started(&project).len() >= 5);
    assert_eq!(started(&project)[3..], ["a", "a+b"]);
    finish(&project, running, "a:merged b:merged c:merged");
}

#[test]
fn a_priority_goes_first_among_those_that_wait_and_throws_no_check_away() {
    let project = Project::queued(&["a"]);
    project.branches(&["b", "c", "d"]);
    let running =
        project.spawn(&["queue", "run", "--until-empty", "--batch", "1", "--check", GATED]);
    await_runs(&project, &["a"]);
    project.expect(0, &["queue", "add", "b", "c"]);
    project.expect(0, &["queue", "add", "d", "--priority", "5"]);
    project.expect(0, &["queue", "add", "b", "--priority", "-1"]);
    finish(&project, running, "a:merged b:merged c:merged d:merged");
    assert_eq!(started(&project), ["a", "a+d", "a+c+d", "a+b+c+d"]);
}

#[test]
fn a_pause_stops_landings_and_keeps_the_results() {
    let project = Project::queued(&["a", "b"]);
    project.branches(&["layer"]);
    let running = project.spawn(&["queue", "run", "--slots", "2", "--check", GATED]);
    await_runs(&project, &["a", "a+b"]);
    assert_eq!(project.expect(0, &["queue", "pause"]), json!({"paused": true}));
    project.sh("touch ../go");
    eventually("both have passed", || has_passed(&project, "a") && has_passed(&project, "b"));
    assert_eq!(project.drain(1, GATED)["failure"]["code"], "paused");
    assert_eq!(project.expect(1, &["resume"])["failure"]["code"], "paused");
    let merge = ["merge", "main", "layer", "--through", "layer", "--no-check"];
    assert_eq!(project.expect(1, &merge)["failure"]["code"], "paused");
    assert_eq!(project.tip("main"), project.first);

    project.expect(0, &["queue", "unpause"]);
    eventually("both land", || project.states() == "a:merged b:merged");
    drop(running);
    assert_eq!(started(&project).len(), 2);
    stories(|| project.command(&[]));
}

#[test]
fn a_red_base_recovers_with_a_fix_behind_a_broken_entry() {
    for slots in ["1", "3"] {
        let project = Project::queued(&["a", "bad", "fix", "z"]);
        let check = format!("test -e fix && {{ {CHECK}; }}");
        project.expect(0, &["queue", "run", "--until-empty", "--slots", slots, "--check", &check]);
        assert_eq!(project.states(), "a:merged bad:ejected fix:merged z:merged");
        project.assert_every_tip_was_tested();
        stories(|| project.command(&[]));
    }
}

#[test]
fn the_api_pauses_prioritizes_and_retries() {
    let project = Project::new();
    project.branches(&["a", "b"]);
    let service = Service::start(&project, "[queue]\nslots = 2\ncheck = 'test -e \"$OUT/mended\"'");
    let post = |route: &str, body| service.post(&format!("queue/{route}"), body);
    assert_eq!(post("pause", json!({})).json(202), json!({"paused": true}));
    assert_eq!(
        post("add", json!({"branches": ["a", "b"], "priority": 1})).json(202)[1]["priority"],
        1
    );
    assert_eq!(
        post("priority", json!({"branches": ["b"], "priority": 2})).json(202)[0]["priority"],
        2
    );
    assert_eq!(post("priority", json!({"branches": ["main"], "priority": 2})).status, 404);
    let overview = || service.get("/api/v1/overview").json(200);
    assert_eq!(
        (&overview()["paused"], &overview()["queue"][0]["branch"]),
        (&json!(true), &json!("b"))
    );
    assert_eq!(post("retry", json!({})).json(202), json!({"retried": []}));

    post("unpause", json!({})).json(202);
    eventually("it has nothing left to try", || {
        let job = &overview()["active_jobs"][0];
        job["branches"] == json!(["b", "a"]) && job["reason"].is_string()
    });
    project.sh("touch ../mended");
    assert_eq!(project.expect(0, &["queue", "retry"])["retried"].as_array().unwrap().len(), 1);
    eventually("both land", || project.states() == "a:merged b:merged");
}
