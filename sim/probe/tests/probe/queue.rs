//! A hostile check finds each way to land badly, and none in a good way.

use stackwright_probe::{Error, Probe, Source};

use crate::tools::*;

/// Each of these puts `$head` on the commit that is checked out.
const MERGE: &str = "git merge -q --no-ff -m merge $head";
const SQUASH: &str = "git merge -q --squash $head && git commit -qm squash";
const COPY: &str =
    "git cherry-pick $(git rev-list --reverse --right-only --cherry-pick HEAD...$head)";

const CHECK: &str = r#""$PROBE_CHECK""#;
const PUSH: &str = "git push -q origin HEAD:main";
const SWAP: &str = "git update-ref refs/heads/main HEAD $base";

/// A queue that tries `steps` for each change in turn, with its base checked out.
fn queue(remote: bool, steps: &[&str]) -> Probe {
    let (fetch, place) = if remote { ("git fetch -q", "origin/") } else { (":", "") };
    let script = format!(
        "for branch in $PROBE_BRANCHES; do
            {fetch}; base=$(git rev-parse {place}main) head=$(git rev-parse {place}$branch)
            git checkout -qf --detach $base; git cherry-pick --quit
            {} || echo $branch stays
        done",
        steps.join(" && ")
    );
    let mut probe = shell_in(Source::Changes, &script);
    probe.remote = remote;
    probe
}

#[track_caller]
fn assert_finds(probe: Probe, case: &str, words: &str) {
    let report = only(probe, case);
    assert_eq!(cases(&report), [case]);
    assert!(report.findings[0].story.contains(words), "{}", report.findings[0].story);
}

#[track_caller]
fn assert_holds(probe: Probe, case: &str) {
    assert_eq!(broken(&only(probe, case)), [""; 0], "{case}");
}

#[test]
fn every_way_to_join_a_change_is_right_if_the_result_is_checked() {
    for (join, case) in [
        (MERGE, "wrong:conflict:alone"),
        (MERGE, "wrong:stack:1:heads"),
        (SQUASH, "wrong:stack:1:heads"),
        (SQUASH, "unchecked:flaky:alone"),
        (SQUASH, "lost:together:2:main"),
        (COPY, "wrong:broken:alone"),
        (COPY, "wrong:stack:after:3"),
    ] {
        assert_holds(queue(true, &[join, CHECK, PUSH]), case);
    }
    assert_holds(
        queue(true, &[MERGE, CHECK, "git commit -q --amend -m new", PUSH]),
        "unchecked:stack:alone",
    );
}

#[test]
fn changes_that_pass_only_apart_are_found() {
    let probe = queue(true, &[&format!("{CHECK} $head"), "git merge -q -m merge $head", PUSH]);
    assert_finds(probe, "unchecked:together:alone", "never checked (adds right.txt)");
}

#[test]
fn a_check_that_flakes_or_dies_has_not_passed() {
    let probe = queue(true, &[MERGE, &format!("{{ {CHECK}; true; }}"), PUSH]);
    assert_finds(probe, "unchecked:flaky:alone", "had not passed");
    let probe = queue(true, &[MERGE, &format!("{{ {CHECK} || [ $? != 1 ]; }}"), PUSH]);
    assert_holds(probe.clone(), "unchecked:together:alone");
    assert_finds(probe, "unchecked:together:refuse:2", "had not passed");
}

#[test]
fn catching_up_with_the_base_after_the_check_lands_something_else() {
    let probe = queue(true, &[MERGE, CHECK, "git pull -q --no-rebase --no-edit origin main", PUSH]);
    assert_finds(probe, "unchecked:stack:2:main", "never checked");
}

#[test]
fn a_result_that_is_remembered_by_name_does_not_hold_for_a_newer_base() {
    let once = format!("{{ [ -e .git/$branch.ok ] || {CHECK}; }} && touch .git/$branch.ok");
    assert_holds(queue(true, &[MERGE, &once, PUSH]), "unchecked:stack:before:3");
    for (remote, land, case) in [(true, PUSH, "before:3:main"), (false, SWAP, "before:2:main")] {
        let probe = queue(remote, &[MERGE, &once, land]);
        assert_finds(probe, &format!("unchecked:stack:{case}"), "while it was down");
    }
}

#[test]
fn checked_files_on_a_newer_parent_undo_the_base() {
    let graft = "git fetch -q && git push -q origin $(git commit-tree -m x -p origin/main HEAD^{tree}):main";
    let probe = queue(true, &[MERGE, CHECK, graft]);
    assert_finds(probe, "wrong:stack:2:main", "a landing deleted pushed-to-main");
}

#[test]
fn part_of_a_change_is_not_the_change() {
    let probe = queue(true, &["git cherry-pick $head", CHECK, PUSH]);
    assert_finds(probe.clone(), "wrong:flaky:alone", "good landed without its change to good.txt");
    let skipping = queue(true, &["[ $branch != good ]", "git cherry-pick $head", CHECK, PUSH]);
    assert_finds(skipping, "wrong:broken:alone", "above-broken landed without broken");
}

#[test]
fn a_conflict_that_is_settled_by_force_is_found() {
    for (option, words) in
        [("-Xours", "without its change to base.txt"), ("-Xtheirs", "overwrote base.txt")]
    {
        let probe = queue(true, &[&format!("{MERGE} {option}"), CHECK, PUSH]);
        assert_finds(probe, "wrong:conflict:alone", words);
    }
}

#[test]
fn forcing_the_base_or_deleting_a_head_loses_a_push() {
    let probe = queue(true, &[MERGE, CHECK, &format!("{PUSH} -f")]);
    assert_finds(probe, "lost:stack:2:main", "main has neither");
    let probe = queue(true, &[MERGE, CHECK, &format!("{PUSH} :$branch")]);
    assert_holds(probe.clone(), "lost:stack:1:heads");
    assert_finds(probe, "lost:stack:2:heads", "lower has neither");
}

#[test]
fn a_local_queue_is_raced_just_before_it_locks_its_base() {
    let unleased = "[ $(git rev-parse main) = $base ] && git update-ref refs/heads/main HEAD";
    assert_holds(queue(false, &[MERGE, CHECK, unleased]), "lost:stack:1:main");
    assert_finds(queue(false, &[MERGE, CHECK, unleased]), "lost:stack:2:main", "main.lock");
    assert_holds(queue(false, &[MERGE, CHECK, SWAP]), "lost:stack:2:main");
}

#[test]
fn a_local_queue_is_judged_without_ptrace_too() {
    forbid_ptrace();
    assert_holds(queue(false, &[MERGE, CHECK, SWAP]), "lost:stack:1:main");
    let forced = queue(false, &[MERGE, CHECK, "git branch -f main"]);
    assert_finds(forced, "lost:stack:1:main", "during step 1 (check)");
    // Only the reflog shows that the base was there.
    let detour = "git branch -f main $head && git branch -f main";
    let probe = queue(false, &[MERGE, CHECK, detour]);
    assert_finds(probe, "unchecked:conflict:alone", "never checked");
    let early =
        queue(false, &[MERGE, SWAP, &format!("{{ {CHECK} || git branch -f main $base; }}")]);
    assert_finds(early, "unchecked:stack:alone", "never checked");
}

#[test]
fn a_push_to_a_base_that_is_checked_out_reaches_its_files() {
    let probe =
        queue(false, &[MERGE, CHECK, "git checkout -q main", "git merge -q --ff-only @{-1}"]);
    assert_holds(probe, "wrong:stack:2:main");
}

#[test]
fn a_push_to_a_base_in_a_linked_work_tree_reaches_its_files() {
    let script = format!(
        r#"git checkout -q --detach; git worktree add -q $TMPDIR/main main; cd $TMPDIR/main
        {CHECK} upper; git read-tree -mu lower~ upper
        commit=$(git commit-tree -m squash -p HEAD $(git write-tree))
        {CHECK} $commit && git merge -q --ff-only $commit"#
    );
    assert_holds(shell_in(Source::Changes, &script), "wrong:stack:1:main");
}

#[test]
fn a_local_queue_is_raced_between_its_reads() {
    let late_lease = queue(false, &[MERGE, "base=$(git rev-parse main)", CHECK, SWAP]);
    assert_finds(late_lease, "lost:stack:read:3:main", "before read 3 of it");
    let stale = "git checkout -q $(git commit-tree -m squash -p main HEAD^{tree})";
    let probe = queue(false, &[MERGE, stale, CHECK, "git update-ref refs/heads/main HEAD HEAD~"]);
    assert_finds(probe, "wrong:stack:read:3:main", "a landing deleted pushed-to-main");
    let delete = "git update-ref -d refs/heads/$branch $head";
    let probe = queue(false, &[MERGE, "head=$(git rev-parse $branch)", CHECK, SWAP, delete]);
    assert_finds(probe, "lost:stack:read:2:lower", "lower has neither");
}

#[test]
fn a_second_attempt_to_land_is_raced_too() {
    for (remote, land, base, force, case) in [
        (
            true,
            PUSH,
            "git fetch -q && git checkout -q origin/main",
            "git push -qf origin HEAD:main",
            "3:main",
        ),
        (false, SWAP, "git checkout -q --detach main", "git branch -f main", "1:main"),
    ] {
        let landing = format!("{{ {land} || {{ {base} && {MERGE} && {CHECK} && {force}; }}; }}");
        let probe = queue(remote, &[MERGE, CHECK, &landing]);
        assert_holds(probe.clone(), &format!("lost:stack:{case}"));
        assert_finds(probe, &format!("lost:stack:twice:{case}"), "main has neither");
    }
}

#[test]
fn a_queue_that_lands_nothing_is_refused() {
    assert!(matches!(refusal(&shell_in(Source::Changes, CHECK)), Error::NothingLanded { .. }));
}
