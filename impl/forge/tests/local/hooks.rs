//! The hooks around a rewrite and after a landing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use pollster::block_on;
use stackwright_core::Plan;
use stackwright_core::restack::Rewrite;
use stackwright_node::Forge;

use crate::checks::eventually;
use crate::repository::Repository;

/// Installs a hook that records its name, arguments and input, and then runs `rest`.
fn install(repository: &Repository, name: &str, rest: &str) {
    let (hook, out) = (repository.path("work/.git/hooks").join(name), repository.path(""));
    let record = format!(r#"cd '{}'; {{ echo {name} "$@"; cat; }} >> calls"#, out.display());
    fs::write(repository.path("script"), format!("#!/bin/sh\n{record}\n{rest}\n")).unwrap();
    // A file that another test's child still has open for writing could not be run.
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg(repository.path("script")).arg(&hook).status().unwrap().success());
    fs::set_permissions(hook, Permissions::from_mode(0o755)).unwrap();
}

fn calls(repository: &Repository) -> String {
    fs::read_to_string(repository.path("calls")).unwrap_or_default()
}

#[test]
fn pre_rebase_is_asked_about_each_layer_that_moves_and_can_refuse() {
    let repository = Repository::new();
    let [one, two] = ["1", "2"].map(|content| repository.commit("file", content));
    install(&repository, "pre-rebase", r#"test "$2" != c || { echo published; exit 1; }"#);
    let plan = Plan::stack(["main", "a", "b", "c"].map(String::from).to_vec()).unwrap();
    let ask = |new: [_; 4]| {
        let rewrite = Rewrite { old: vec![one; 4], new: new.to_vec() };
        block_on(repository.forge().before_rewrite(&plan, &rewrite)).unwrap()
    };
    assert_eq!(ask([one, one, two, one]), None);
    assert_eq!(calls(&repository), "pre-rebase a b\n");
    assert_eq!(ask([one, two, two, two]).unwrap(), "the pre-rebase hook refused `c`: published");
}

#[test]
fn post_rewrite_hears_of_each_commit_once_even_if_it_fails() {
    let repository = Repository::new();
    repository.commit("file", "");
    let old = repository.commit("layer", "");
    repository.git("reset -q --hard HEAD~");
    let trunk = repository.commit("trunk", "");
    repository.git(&format!("cherry-pick {old}"));
    let new = repository.git("rev-parse HEAD").parse().unwrap();
    install(&repository, "post-rewrite", "exit 1");
    let rewrite = Rewrite { old: vec![trunk, old], new: vec![trunk, new] };
    for _ in 0..2 {
        block_on(repository.forge().after_rewrite("1", &rewrite));
    }
    assert_eq!(calls(&repository), format!("post-rewrite rebase\n{old} {new}\n"));
}

#[test]
fn only_a_bare_repository_runs_the_hooks_of_a_push_and_once_for_each_key() {
    let repository = Repository::new();
    let [old, new] = ["1", "2"].map(|content| repository.commit("file", content));
    install(&repository, "post-receive", "exit 1");
    install(&repository, "post-update", "");
    let moves = [("main".into(), old, new), ("still".into(), old, old)];
    block_on(repository.forge().after_moves("1", &moves));
    assert_eq!(calls(&repository), "");

    repository.git("config core.bare true");
    for key in ["1", "1", "2"] {
        block_on(repository.forge().after_moves(key, &moves));
    }
    let once = format!("post-receive\n{old} {new} refs/heads/main\npost-update refs/heads/main\n");
    assert_eq!(calls(&repository), once.repeat(2));
}

#[test]
fn nobody_waits_for_a_hook_that_is_running() {
    let repository = Repository::new();
    let [old, new] = ["1", "2"].map(|content| repository.commit("file", content));
    repository.git("config core.bare true");
    install(&repository, "post-receive", "until test -f go; do sleep 0.01; done");
    let tell = || block_on(repository.forge().after_moves("1", &[("main".into(), old, new)]));
    std::thread::scope(|scope| {
        scope.spawn(tell);
        eventually(|| repository.lines("calls") == 2);
        tell();
        fs::write(repository.path("go"), "").unwrap();
    });
    assert_eq!(repository.lines("calls"), 2);
}
