//! Bottom layers that reached trunk as copies.

use stackwright_git::history::{Cause, Layer, Trunk};

use crate::sandbox::{Sandbox, lines};

/// `a` edits line 3 twice, `b` edits it again, and `main` has edited another line.
fn overlapping_stack() -> Sandbox {
    let repo = Sandbox::new();
    repo.git("switch -c a");
    repo.commit("a1", "file", &lines(&[(3, "first")]));
    repo.commit("a2", "file", &lines(&[(3, "second try")]));
    repo.git("switch -c b");
    repo.commit("b1", "file", &lines(&[(3, "third")]));
    repo.git("switch -c c");
    repo.commit("c1", "c.txt", "c\n");
    repo.git("switch main");
    repo.commit("trunk", "file", &lines(&[(15, "trunk")]));
    repo
}

#[test]
fn landed_layer_with_overlapping_commits_is_not_replayed() {
    for landing in ["merge --squash a; commit -m squash", "cherry-pick main..a", "merge --no-ff a"]
    {
        let repo = overlapping_stack();
        repo.git(landing);
        repo.commit("later", "later", "later\n");
        let tips = repo.restack("a b c");
        assert_eq!(
            (tips[0], repo.subjects(tips[2])),
            (repo.id("main"), "b1 c1".into()),
            "{landing}"
        );
        assert_eq!(repo.show(tips[2], "file"), lines(&[(3, "third"), (15, "trunk")]));
        assert_eq!(repo.restack("b c"), tips[1..], "with the landed branch left out");
    }
}

#[test]
fn landed_layers_stay_landed_after_trunk_edits_their_lines() {
    for landing in [
        "merge --squash b; commit -m squash",
        "cherry-pick main..b",
        "cherry-pick a~; cherry-pick -n a b; commit -m rest",
    ] {
        let repo = overlapping_stack();
        repo.git(landing);
        repo.commit("later", "file", &lines(&[(3, "edited on trunk")]));
        let tips = repo.restack("a b c");
        assert_eq!((tips[1], repo.subjects(tips[2])), (repo.id("main"), "c1".into()), "{landing}");
        assert_eq!(repo.show(tips[2], "file"), lines(&[(3, "edited on trunk")]));
    }
}

#[test]
fn rest_of_a_partly_landed_layer_is_replayed() {
    let repo = overlapping_stack();
    repo.git("cherry-pick a~");
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "a2 b1");
}

#[test]
fn squash_with_an_extra_edit_is_recognised() {
    let repo = overlapping_stack();
    repo.git("merge --squash a");
    repo.commit("squash", "file", &lines(&[(3, "second try"), (9, "touched up"), (15, "trunk")]));
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "b1");
}

#[test]
fn squashed_layer_that_adds_and_removes_a_file_leaves_nothing() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch a");
    repo.commit("scaffold", "scaffold", "scaffold\n");
    repo.git("rm scaffold; commit -m tidy; switch main; merge --squash a; commit -m squash");
    assert_eq!(repo.restack("a"), [repo.id("main")]);
}

#[test]
fn removal_of_a_file_that_has_landed_is_no_part_of_that_landing() {
    let repo = Sandbox::new();
    repo.git("switch -c a");
    repo.write("two", "second\n");
    repo.git("add two");
    repo.commit("both", "one", "first\n");
    repo.git("switch -c b; rm two; commit -m delete; switch main");
    repo.commit("trunk", "other", "other\n");
    repo.git("cherry-pick a; switch a; merge main -m merge; switch main");
    assert_eq!(repo.git(&format!("diff --name-only main {}", repo.restack("a b")[1])), "two");
}

#[test]
fn different_edit_of_the_same_size_has_not_landed() {
    let repo = overlapping_stack();
    repo.commit("rival", "file", &lines(&[(3, "second TRY"), (15, "trunk")]));
    assert_eq!(repo.conflict("a b").commit, repo.id("a~"));
}

#[test]
fn change_made_twice_lands_once() {
    let repo = Sandbox::new().with_stack();
    repo.git("cherry-pick a; switch a; revert HEAD; revert HEAD");
    assert_eq!(repo.show(repo.restack("a")[0], "a.txt"), "a\n");
}

#[test]
fn change_made_again_after_its_revert_is_kept() {
    let repo = Sandbox::new().with_stack();
    repo.git("cherry-pick b; revert HEAD; switch -c again; cherry-pick b; switch main");
    repo.commit("later", "later", "later\n");
    assert_eq!(repo.subjects(repo.restack("a again")[1]), "a b");
}

#[test]
fn reverted_landing_is_treated_as_git_rebase_treats_it() {
    let squashed = overlapping_stack();
    squashed.git("merge --squash a; commit -m squash; revert HEAD");
    assert_eq!(squashed.subjects(squashed.restack("a")[0]), "a1 a2");
    assert!(squashed.agrees_with_rebase());

    let picked = Sandbox::new().with_stack();
    picked.git("cherry-pick a; revert HEAD");
    assert_eq!(picked.restack("a"), [picked.id("main")]);
    assert!(picked.agrees_with_rebase());
}

#[test]
fn reverted_squash_is_kept_whatever_the_trunk_does_to_its_lines_afterwards() {
    for holds_a_merge in [false, true] {
        for (line, is_landed_again) in [(3, false), (4, false), (3, true)] {
            let repo = overlapping_stack();
            holds_a_merge.then(|| repo.git("switch a; merge main -m merge; switch main"));
            repo.git("merge --squash a; commit -m squash; revert HEAD");
            is_landed_again.then(|| repo.git("revert HEAD"));
            repo.commit("later", "file", &lines(&[(line, "later"), (15, "trunk")]));
            match is_landed_again {
                true => assert_eq!(repo.restack("a"), [repo.id("main")]),
                false => assert_eq!(repo.subjects(repo.conflict("a").commit), "a1"),
            }
        }
    }
}

#[test]
fn reverted_squash_has_landed_again_once_all_of_its_lines_are_back() {
    let (first, second, trunk) = ((3, "first"), (7, "second"), (15, "trunk"));
    let among_others = [lines(&[first, (4, "beside"), second, trunk])];
    let bit_by_bit = [lines(&[first, trunk]), lines(&[first, second, trunk])];
    let in_part = [lines(&[first, trunk])];
    for (versions, is_back) in [(&among_others[..], true), (&bit_by_bit, true), (&in_part, false)] {
        let repo = Sandbox::new();
        repo.git("switch -c a");
        repo.commit("a1", "file", &lines(&[first]));
        repo.commit("a2", "file", &lines(&[(3, "first"), (7, "draft")]));
        repo.commit("a3", "file", &lines(&[first, second]));
        repo.git("switch main");
        repo.commit("trunk", "file", &lines(&[trunk]));
        repo.git("merge --squash a; commit -m squash; revert HEAD");
        versions.iter().for_each(|text| repo.commit("again", "file", text));
        repo.commit("later", "file", &lines(&[(3, "later"), (7, "later")]));
        match is_back {
            true => assert_eq!(repo.restack("a"), [repo.id("main")]),
            false => assert_eq!(repo.conflict("a").commit, repo.id("a~")),
        }
    }
}

#[test]
fn reverted_cherry_pick_is_dropped_only_if_its_context_is_the_same() {
    for (line, kept) in [(8, "a1"), (9, "")] {
        let repo = Sandbox::new();
        repo.git("switch -c a");
        repo.commit("a1", "file", &lines(&[(5, "five")]));
        repo.git("switch main");
        repo.commit("trunk", "file", &lines(&[(line, "trunk")]));
        repo.git("cherry-pick a; revert HEAD");
        let tip = repo.restack("a")[0];
        assert_eq!(repo.git(&format!("log --format=%s main..{tip}")), kept);
        assert!(repo.agrees_with_rebase());
    }
}

#[test]
fn line_added_elsewhere_among_its_like_has_not_landed() {
    let (repo, text) = (Sandbox::new(), |letters: &str| letters.replace("", "\n")[1..].to_owned());
    repo.commit("base", "file", &text("aababab"));
    repo.git("switch -c a");
    repo.commit("a1", "file", &text("aaabab"));
    repo.commit("a2", "file", &text("aaaabab"));
    repo.git("switch main");
    repo.commit("trunk", "file", &text("aabaabab"));
    assert_eq!(repo.subjects(repo.restack("a")[0]), "a1 a2");
    assert!(repo.agrees_with_rebase());
}

#[test]
fn reverted_squash_is_kept_though_another_has_landed_in_its_file() {
    let repo = Sandbox::new();
    repo.git("switch -c a");
    repo.commit("a1", "file", &lines(&[(3, "first")]));
    repo.commit("a2", "file", &lines(&[(3, "second")]));
    repo.git("switch -c b");
    repo.commit("b1", "file", &lines(&[(3, "second"), (15, "b")]));
    repo.git("switch main; merge --squash a; commit -m squash; cherry-pick b; revert HEAD~");
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "a1 a2");
}

#[test]
fn reverted_squash_of_repeated_lines_is_kept() {
    let repo = Sandbox::new();
    repo.commit("base", "file", "connect\nretry\nretry\nclose\n");
    repo.git("switch -c a");
    repo.commit("a1", "file", "connect\nretry\nretry\nretry\nclose\n");
    repo.commit("a2", "feature", "feature\n");
    repo.git("switch main");
    repo.commit("trunk", "file", "connect\nlog\nretry\nretry\nclose\n");
    repo.git("merge --squash a; commit -m squash; revert HEAD");
    assert_eq!(repo.subjects(repo.restack("a")[0]), "a1 a2");
}

#[test]
fn cherry_pick_is_found_though_an_older_commit_made_the_same_change_among_others() {
    let both = lines(&[(5, "five"), (15, "fifteen")]);
    for is_written_first in [true, false] {
        for later in [&[(5, "five")][..], &[(5, "FIVE"), (15, "fifteen")], &[]] {
            let repo = Sandbox::new();
            let write = || {
                repo.git("switch a");
                repo.commit("fix", "file", &both);
                repo.commit("more", "more", "more\n");
                repo.git("switch main");
            };
            repo.git("branch a");
            is_written_first.then(write);
            repo.commit("other", "other", "other\n");
            repo.commit("early", "file", &both);
            repo.git("reset --soft HEAD~2; commit -m big");
            repo.commit("back", "file", &lines(&[]));
            (!is_written_first).then(write);
            repo.git("cherry-pick a~");
            repo.commit("later", "file", &lines(later));
            assert_eq!(repo.subjects(repo.restack("a")[0]), "more", "{later:?}");
            assert!(repo.agrees_with_rebase());
        }
    }
}

#[test]
fn change_that_both_sides_made_twice_is_matched_in_order() {
    let (repo, on, off) = (Sandbox::new(), lines(&[(5, "on")]), lines(&[]));
    repo.git("switch -c a");
    [&on, &off, &on].into_iter().for_each(|text| repo.commit("own", "file", text));
    repo.git("switch main");
    repo.write("other", "other\n");
    repo.git("add other");
    [&on, &off, &on, &off].into_iter().for_each(|text| repo.commit("trunk", "file", text));
    assert_eq!(repo.restack("a"), [repo.id("main")]);
    assert!(repo.agrees_with_rebase());
}

#[test]
fn revert_stays_with_the_pending_commit_that_it_reverts() {
    let repo = Sandbox::new();
    repo.git("switch -c a");
    repo.commit("first", "one", "first\n");
    repo.commit("second", "two", "second\n");
    repo.git("switch main; merge --no-ff a -m merge; revert -m 1 HEAD");
    repo.git("switch a; reset --soft HEAD~2; commit -m squash; revert HEAD; switch main");
    // The trunk's revert is the same patch, so git drops only the layer's, and both files return.
    let tip = repo.restack("a")[0];
    assert_eq!(repo.git(&format!("diff --name-only main {tip}")), "");
}

#[test]
fn layer_that_restores_what_the_one_beneath_deletes_is_no_part_of_a_squash() {
    let repo = Sandbox::new();
    repo.git("switch -c a");
    repo.commit("first", "one", "first\n");
    repo.commit("second", "two", "second\n");
    repo.git("switch -c b; rm one; commit -m delete; switch -c c; revert HEAD");
    repo.git("switch a; reset --soft HEAD~2; commit -m squash; switch main; merge a");
    let tips = repo.restack("a b c");
    assert_eq!(repo.git(&format!("diff --name-only main {}", tips[1])), "one");
    assert_eq!(repo.git(&format!("diff --name-only main {}", tips[2])), "");
}

#[test]
fn revert_is_dropped_only_if_that_keeps_the_trunk_s_lines() {
    for (between, trunk_goes_on, expected) in [
        ("", "", lines(&[])),
        ("switch -c b", "", lines(&[])),
        ("another edit", "", lines(&[(15, "other")])),
        ("", "; revert HEAD", lines(&[(5, "on")])),
    ] {
        let repo = Sandbox::new();
        let other = &[(15, "other")][..usize::from(between == "another edit")];
        repo.git("switch -c a");
        repo.commit("feature", "feature", "feature\n");
        repo.commit("on", "file", &lines(&[(5, "on")]));
        repo.git("reset --soft HEAD~2; commit -m both");
        match between {
            "" => {}
            "switch -c b" => _ = repo.git(between),
            _ => repo.commit("other", "file", &lines(&[(5, "on"), (15, "other")])),
        }
        repo.commit("off", "file", &lines(other));
        repo.git("switch main");
        repo.commit("enable", "file", &lines(&[(5, "on")]));
        repo.git(&format!("revert HEAD{trunk_goes_on}"));
        let tip = repo.restack(if between == "switch -c b" { "a b" } else { "a" }).pop().unwrap();
        assert_eq!(
            repo.git(&format!("show {tip}:file")).trim_end(),
            expected.trim_end(),
            "{between}"
        );
    }
}

#[test]
fn squashed_layer_has_landed_whatever_merges_and_empty_commits_it_holds() {
    for inside in ["merge -X ours main", "commit --allow-empty -m trigger"] {
        let repo = Sandbox::new();
        repo.git("switch -c a");
        repo.commit("first", "file", &lines(&[(5, "first")]));
        if inside.starts_with("merge") {
            repo.git("switch main");
            repo.commit("trunk", "file", &lines(&[(5, "trunk")]));
        }
        repo.git(&format!("switch a; {inside}"));
        repo.commit("second", "file", &lines(&[(5, "second")]));
        repo.git("switch -c b");
        repo.commit("b", "b.txt", "b\n");
        repo.git("switch main; merge --squash a; commit -m squash");
        let tips = repo.restack("a b");
        assert_eq!((tips[0], repo.subjects(tips[1])), (repo.id("main"), "b".into()), "{inside}");
    }
}

#[test]
fn branch_after_branch_is_told_what_of_it_has_landed() {
    let repo = Sandbox::new().with_stack();
    repo.git("switch -c other main~");
    repo.commit("other", "other.txt", "other\n");
    repo.git("switch main; cherry-pick a b; revert HEAD");
    let (history, trunk) = (repo.history(), Trunk::at(repo.id("main")));
    let causes = |branch| {
        let layer = Layer { tip: repo.id(branch), reflog: Default::default() };
        let foreign = history.foreign(&trunk, &[layer]).unwrap();
        Vec::from_iter(foreign.into_iter().map(|found| (found.subject, found.cause)))
    };
    let landed = |subject: &str, reverted| (subject.to_owned(), Cause::Landed { reverted });
    assert_eq!(causes("other"), []);
    assert_eq!(causes("b"), [landed("a", false), landed("b", true)]);
    assert_eq!(causes("a"), [landed("a", false)]);
}
