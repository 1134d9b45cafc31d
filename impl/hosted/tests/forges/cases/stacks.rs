//! Restacking and merging stacked pull requests.

use pollster::block_on;
use stackwright_contract::store::sample;
use stackwright_core::merge::{Ending, Merge, Stop};
use stackwright_core::restack::Restack;
use stackwright_core::{Host as RefHost, Job, Method, Position, PullState};
use stackwright_node::{Forge, JobSpec};
use stackwright_stage::{Host, READER, WRITER, wait_until};

use crate::scene::{DEADLINE, Scene};

pub(crate) fn a_stack_is_restacked_and_merged_as_far_as_it_is_approved<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.method = Method::Squash;
    scene.config["delete_merged_branches"] = true.into();
    let (host, author) = (&scene.host, scene.host.author());
    let [a, b, c] = scene.propose_stack(["a", "b", "c"]);
    assert_eq!(
        scene.forge().stack_of(b, &[]).unwrap().unwrap().branches(),
        ["main", "a", "b", "c"]
    );
    for (base, stack) in [("a", ["a", "b", "c"]), ("c", ["main", "a", "b"])] {
        assert_eq!(scene.forge().stack_of(b, &[base.into()]).unwrap().unwrap().branches(), stack);
    }
    scene.advance_main("later");

    let restack = || Job::Restack(Restack::new(RefHost::Unfenced, DEADLINE));
    let (before, refused) = (author.tip("c"), scene.admit(b, READER, restack()));
    scene.drain();
    assert_eq!((scene.job(refused).state().name(), author.tip("c")), ("failed", before));
    let allowed = scene.admit(b, WRITER, restack());
    scene.drain();
    assert_eq!(scene.job(allowed).state().name(), "completed");
    assert_eq!(author.files(author.tip("c").unwrap()).unwrap(), ["a", "b", "c", "later", "root"]);

    for (number, branch) in [(a, "a"), (b, "b")] {
        wait_until("the new head shows", || Some(host.page(number).head) == author.tip(branch));
        host.review(number, WRITER, true);
    }
    let merge =
        scene.admit(a, WRITER, Job::Merge(Merge::new(scene.settings(), Position(3), Vec::new())));
    scene.drain();
    let Job::Merge(merge) = scene.job(merge) else { unreachable!() };
    assert_eq!(merge.ending(), Some(&Ending::Stopped(Stop::AuthorizationChanged)));
    assert_eq!(scene.landed(), ["a", "b", "later"]);
    scene.assert_main_was_tested();
    let states = [a, b, c].map(|number| host.page(number).state);
    assert_eq!(states, [PullState::Merged, PullState::Merged, PullState::Open]);
    assert_eq!((author.tip("a"), author.tip("b"), host.page(c).base), (None, None, "main".into()));

    host.review(c, WRITER, true);
    let rest =
        scene.admit(c, WRITER, Job::Merge(Merge::new(scene.settings(), Position(1), Vec::new())));
    scene.drain();
    assert_eq!(
        (scene.job(rest).state().name(), host.page(c).state),
        ("completed", PullState::Merged)
    );
    assert_eq!(scene.landed(), ["a", "b", "c", "later"]);
}

pub(crate) fn a_protected_branch_is_no_layer_and_outlives_its_pull_request<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.config["delete_merged_branches"] = true.into();
    let [shared, fix] = scene.propose_stack(["shared", "fix"]);
    let job = JobSpec { requester: WRITER.into(), ..sample::spec(&["main", "shared", "fix"]) };
    assert!(block_on(scene.forge().may_rewrite(&job)).unwrap());
    scene.host.protect("shared", &[], true);
    assert!(!block_on(scene.forge().may_rewrite(&job)).unwrap());
    assert_eq!(scene.forge().stack_of(fix, &[]).unwrap().unwrap().branches(), ["shared", "fix"]);

    let tip = scene.host.author().tip("shared");
    scene.advance_main("later");
    scene.host.queue(shared);
    scene.drain();
    assert_eq!(scene.landed(), ["later", "shared"]);
    assert_eq!(scene.host.page(shared).state, H::LANDED_COPY);
    assert_eq!(
        (scene.host.author().tip("shared"), scene.host.page(fix).base),
        (tip, "shared".into())
    );
    assert_eq!(scene.forge().stack_of(shared, &[]).unwrap(), None);
}
