//! Landing by each method, from the repository and from a fork.

use stackwright_core::{Method, PullState};
use stackwright_node::EntryState;
use stackwright_stage::Host;

use crate::scene::Scene;

/// Lands a change of two commits and a change of one. `shape` is what `main` then looks like.
fn lands_what_was_tested<H: Host>(method: Method, shape: &[usize]) {
    let mut scene = Scene::<H>::new();
    scene.method = method;
    let (host, author) = (&scene.host, scene.host.author());
    let long = author.commit(Some(author.commit(Some(scene.root), "a1")), "a2");
    host.push(&[("a", long), ("b", author.commit(Some(scene.root), "b"))]);
    let numbers = ["a", "b"].map(|branch| host.open(branch, "main"));
    numbers.iter().for_each(|&number| host.queue(number));

    let staged = scene.stage();
    assert_eq!(host.page(numbers[0]).standing.as_deref(), Some("pending"));
    assert_eq!(scene.main(), scene.root, "it landed before its checks");
    scene.drain();

    assert_eq!((scene.main(), author.shape(staged).as_slice()), (staged, shape));
    scene.assert_main_was_tested();
    assert_eq!(scene.landed(), ["a1", "a2", "b"]);
    assert_eq!(scene.states(), [EntryState::Merged; 2]);
    for page in numbers.map(|number| host.page(number)) {
        assert_eq!((page.state, page.standing.as_deref()), (PullState::Merged, Some("success")));
        assert!(!page.labelled && page.comments.is_empty(), "{page:?}");
    }
    let mut refs = author.refs();
    refs.retain(|name| !name.starts_with("refs/pull/"));
    assert_eq!(refs, ["refs/heads/a", "refs/heads/b", "refs/heads/main"]);
}

pub(crate) fn a_rebase_lands_what_was_tested<H: Host>() {
    lands_what_was_tested::<H>(Method::Rebase, &[1, 1, 1, 0]);
}

pub(crate) fn a_merge_lands_what_was_tested<H: Host>() {
    lands_what_was_tested::<H>(Method::Merge, &[2, 2, 0]);
}

pub(crate) fn q8_squashes_land_what_was_tested_and_undo_nothing<H: Host>() {
    lands_what_was_tested::<H>(Method::Squash, &[1, 1, 0]);
}

pub(crate) fn a_fork_is_merged_or_closed_with_a_link_and_its_namesake_is_left_alone<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.method = Method::Squash;
    scene.config["delete_merged_branches"] = true.into();
    let [namesake] = scene.propose(["fix"]);
    let untouched = scene.host.author().tip("fix");
    let fork =
        scene.host.open_from_fork("fix", scene.host.author().commit(Some(scene.root), "theirs"));
    scene.host.queue(fork);
    scene.drain();

    assert_eq!(scene.landed(), ["theirs"]);
    assert_eq!(scene.entries()[0].branch, format!("pull:{fork}"));
    let page = scene.host.page(fork);
    let links = page.comments.iter().filter(|it| it.contains(&format!("/commit/{}", scene.main())));
    assert_eq!(
        (page.state, links.count()),
        (H::LANDED_COPY, usize::from(page.state == PullState::Closed))
    );
    assert_eq!(scene.host.page(namesake).state, PullState::Open);
    assert_eq!(scene.host.author().tip("fix"), untouched);
}
