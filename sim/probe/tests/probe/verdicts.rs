//! Each kind of harm is found where it is, and nowhere else.

use crate::tools::*;

#[test]
fn a_single_commit_point_holds_although_commit_ids_vary() {
    let report = run(&with_packed_refs(publishing(ATOMIC)));
    assert_eq!(report.steps, ["replace packed-refs"]);
    assert_eq!(report.layers, ["layer-1", "layer-2"]);
    assert_eq!((report.kill_points, report.pushes), (4, 4 + report.raced_reads));
    assert_eq!((report.findings, report.undecided), (vec![], vec![]));
}

#[test]
fn moving_branches_in_turn_tears_and_leaves_locks_but_leases_lose_no_push() {
    let report = run(&publishing(LEASED));
    let steps = [
        "create refs/heads/layer-1.lock",
        "replace refs/heads/layer-1",
        "create refs/heads/layer-2.lock",
        "replace refs/heads/layer-2",
    ];
    assert_eq!(report.steps, steps);
    let expected = [
        "unrecovered:after:1",
        "unrecovered:before:2",
        "torn:after:2",
        "torn:before:3",
        "torn:after:3",
        "unrecovered:after:3",
        "torn:before:4",
        "unrecovered:before:4",
    ];
    assert_eq!(cases(&report), expected);
    assert_eq!((report.torn(), report.unrecovered(), report.lost_pushes()), (4, 4, 0));
    // Git reads each branch once more under its lock, which keeps that push out too.
    let pushes = (report.pushes - (report.raced_reads - 2), report.refused_pushes - 2);
    assert_eq!((report.kill_points, pushes), (10, (8, 2)));

    for finding in &report.findings[4..6] {
        let again = only(publishing(LEASED), &finding.case.to_string());
        assert_eq!(again.findings, std::slice::from_ref(finding));
    }
}

#[test]
fn moving_branches_without_leases_loses_the_pushes_that_came_first() {
    let mut lost = cases(&run(&publishing(FORCED)));
    lost.retain(|case| case.starts_with("lost"));
    assert_eq!(lost, ["lost:1:layer-1", "lost:1:layer-2", "lost:2:layer-2", "lost:3:layer-2"]);
}

#[test]
fn a_rebased_copy_of_the_push_is_not_a_loss() {
    let script = "git update-ref refs/start main; git rebase -q main layer-1";
    let report = only(shell(script), "lost:1:layer-1");
    assert_eq!((report.pushes, report.findings), (1, vec![]));
}

#[test]
fn a_push_that_survives_only_on_another_branch_is_lost() {
    let publish = format!("git update-ref refs/start main; git branch backup layer-1 {FORCED}");
    assert_eq!(cases(&only(publishing(&publish), "lost:1:layer-1")), ["lost:1:layer-1"]);
}

#[test]
fn a_rerun_that_builds_on_a_twin_of_the_layer_below_has_not_recovered() {
    let publish =
        "git merge-base --is-ancestor main layer-1 || git update-ref refs/heads/layer-1 $new1
                   git update-ref refs/heads/layer-2 $new2";
    let report = only(publishing(publish), "unrecovered:after:2");
    assert!(report.findings[0].story.contains("exited with code 0: layer-1, layer-2 moved, but"));
}

#[test]
fn writing_a_ref_in_place_tears_even_one_branch() {
    let report = run(&publishing("echo $new1 >.git/refs/heads/layer-1"));
    assert_eq!(report.steps, ["truncate refs/heads/layer-1", "write refs/heads/layer-1"]);
    let story = "killed after step 1 (truncate refs/heads/layer-1): layer-1 went missing";
    assert_eq!(
        report.findings.iter().find(|it| it.story == story).unwrap().case.property(),
        "no-half-publish"
    );
}

#[test]
fn a_step_that_does_not_come_again_is_undecided() {
    let marker = tempfile::tempdir().unwrap();
    let publish = format!("mkdir '{}/ran' || exit 0 {LEASED}", marker.path().display());
    let report = only(publishing(&publish), "torn:after:2");
    assert_eq!((report.kill_points, report.findings.len(), report.undecided.len()), (0, 0, 1));
}

#[test]
fn a_rerun_never_rebuilds_the_same_commits_by_luck() {
    // Only the date tells one run's commits from another's, and a twin never recovers.
    let script = r#"
        rebuild() { git commit-tree -m same -p "$2" "$(git merge-tree --write-tree main "$1")"; }
        export GIT_AUTHOR_DATE='1700000000 +0000'
        new1=$(rebuild layer-1 main); new2=$(rebuild layer-2 $new1)
        git merge-base --is-ancestor main layer-1 || git update-ref refs/heads/layer-1 $new1
        git update-ref refs/heads/layer-2 $new2"#;
    for clock in ["", "unset GIT_COMMITTER_DATE"] {
        let report = only(shell(&format!("{clock}{script}")), "unrecovered:after:2");
        assert_eq!(report.unrecovered(), 1, "{clock}");
    }
}

#[test]
fn a_probe_that_is_stopped_says_how_much_it_left_out() {
    let mut probe = publishing(LEASED);
    probe.threads = std::num::NonZeroUsize::MIN;
    let mut planned = 0;
    let report = probe.run(|done, total| {
        planned = total;
        done < 2
    });
    let report = report.unwrap();
    assert!(planned > 16);
    assert_eq!((report.trials, report.untried), (2, planned - 2));
}

#[test]
fn a_lease_that_is_read_after_the_rewrite_loses_a_push_between_the_reads() {
    let publish = "git update-ref refs/heads/layer-1 $new1 $(git rev-parse layer-1)";
    for mut probe in [publishing(publish), with_packed_refs(publishing(publish))] {
        probe.properties = vec![stackwright_probe::Property::NoLostPush];
        let lost = cases(&run(&probe));
        assert!(!lost.is_empty() && lost.iter().all(|it| it.starts_with("lost:read:")), "{lost:?}");
    }
}

#[test]
fn a_rerun_that_forces_its_old_plan_loses_a_push_that_came_while_it_was_down() {
    let publish = "test -e .git/plan && exec git update-ref refs/heads/layer-1 $(cat .git/plan)
                   echo $new1 >.git/plan; git update-ref refs/heads/layer-1 $new1 $old1";
    let mut probe = publishing(publish);
    probe.properties = vec![stackwright_probe::Property::NoLostPush];
    assert_eq!(cases(&run(&probe)), ["lost:before:1:layer-1"]);
}
