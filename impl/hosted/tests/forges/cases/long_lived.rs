//! Branches that outlive their pull requests, though the forge does not protect them.

use pollster::block_on;
use stackwright_contract::store::sample;
use stackwright_core::{EntryResult, Method};
use stackwright_node::{Forge, JobSpec, Notice};
use stackwright_stage::{Host, WRITER};

use crate::scene::Scene;

pub(crate) fn a_long_lived_branch_is_no_layer_and_stays_where_it_is_after_a_squash<H: Host>() {
    for shared in ["develop", "team/web"] {
        let mut scene = Scene::<H>::new();
        scene.method = Method::Squash;
        scene.config["delete_merged_branches"] = true.into();
        scene.config["protected"] = ["team/*"].into();
        let (host, author) = (&scene.host, scene.host.author());
        let tip = author.commit(Some(scene.root), "work");
        host.push(&[(shared, tip), ("fix", author.commit(Some(tip), "fix"))]);
        let (lower, fix) = (host.open(shared, "main"), host.open("fix", shared));
        let job = JobSpec { requester: WRITER.into(), ..sample::spec(&["main", shared, "fix"]) };
        assert!(!block_on(scene.forge().may_rewrite(&job)).unwrap());
        assert_eq!(scene.forge().stack_of(fix, &[]).unwrap().unwrap().branches(), [shared, "fix"]);
        assert_eq!(
            scene.forge().stack_of(lower, &[]).unwrap().unwrap().branches(),
            ["main", shared]
        );

        scene.advance_main("later");
        host.queue(lower);
        scene.drain();
        assert_eq!(scene.landed(), ["later", "work"]);
        assert_eq!(host.page(lower).state, H::LANDED_COPY);
        assert_eq!((author.tip(shared), host.page(fix).base), (Some(tip), shared.into()));
    }
}

pub(crate) fn a_branch_that_the_node_knows_as_long_lived_is_kept_with_its_pull_requests<H: Host>() {
    let mut scene = Scene::<H>::new();
    scene.config["delete_merged_branches"] = true.into();
    let [_, fix] = scene.propose_stack(["epic", "fix"]);
    let tip = scene.host.author().tip("epic").unwrap();
    scene.host.push(&[("main", tip)]);
    let result = &EntryResult::Merged(tip);
    let notice = Notice {
        key: "1-merged",
        base: "main",
        branch: "epic",
        head: None,
        long_lived: true,
        parent: None,
        result,
    };
    block_on(scene.forge().notify(notice)).unwrap();
    assert_eq!(scene.host.author().tip("epic"), Some(tip));
    assert_eq!(scene.host.page(fix).base, "epic");
}
