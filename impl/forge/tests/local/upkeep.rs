//! What the forge leaves on disk, for whom, and for how long.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pollster::block_on;
use stackwright_core::Verdict;
use stackwright_forge::{released_bindings, remove_released_files};
use stackwright_node::{Check, Checking, Forge};

use crate::checks::{LONG, run};
use crate::repository::Repository;

/// Runs a check with `owner`'s cache folder, and gives the folder that it ran in.
fn checkout(repository: &Repository, owner: &Repository) -> PathBuf {
    let mut judge = repository.judge(r#"printf %s "$PWD" > "$OUT/place"; chmod 500 ."#, LONG);
    judge.forge = judge.forge.caching_in(owner.path("cache"));
    assert_eq!(run(&judge, repository.commit("file", "")), Verdict::Green);
    fs::read_to_string(repository.path("place")).unwrap().into()
}

#[test]
fn a_checkout_goes_when_it_is_long_unused_or_its_repository_is_gone() {
    let [kept, unused, gone] = [(); 3].map(|()| Repository::new());
    let places = [&kept, &unused, &gone].map(|repository| checkout(repository, &kept));
    for (place, days) in places.iter().zip([6, 8]) {
        let used = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        File::open(place.join("../../in-use")).unwrap().set_modified(used).unwrap();
    }
    drop(gone);
    block_on(kept.forge().tidy(false)).unwrap();
    let repositorys_folder = |place: &PathBuf| place.ancestors().nth(3).unwrap().exists();
    assert_eq!(places.each_ref().map(repositorys_folder), [true, false, false]);
    assert!(places[0].join("file").exists());
    fs::set_permissions(&places[0], fs::metadata(kept.path("work")).unwrap().permissions())
        .unwrap();
}

fn assert_group_may_write(path: &Path) {
    assert_eq!(fs::metadata(path).unwrap().mode() & 0o067, 0o060, "{path:?}");
    for entry in fs::read_dir(path).into_iter().flatten() {
        assert_group_may_write(&entry.unwrap().path());
    }
}

#[test]
fn results_are_shared_as_the_repository_is_and_checkouts_are_not() {
    let repository = Repository::new();
    repository.git("config core.sharedRepository 0660");
    let judge = repository.judge("false", LONG);
    let _turn = judge.forge.take_queue(&Checking::Waived).unwrap();
    assert_eq!(run(&judge, repository.commit("file", "")), Verdict::Red);
    assert_group_may_write(&repository.path("work/.git/stackwright"));
    assert_eq!(fs::metadata(repository.path("cache/stackwright")).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn the_first_releases_bindings_are_read_and_its_logs_lose_the_command() {
    let repository = Repository::new();
    let commits = ["1", "2"].map(|content| repository.commit("file", content));
    let root = repository.path("work/.git/stackwright/checks/v1");
    let log = |commit, command| {
        let text = format!("stackwright: attempt 1 on {commit}\n$ {command}\noutput\n");
        (format!("failures/{commit}.log"), text)
    };
    let binding = r#"{"command":"a\nsecret","timeout":{"secs":600,"nanos":0},"hidden":[]}"#;
    for (name, content) in [
        ("jobs/00000000000000ff.json".into(), binding.into()),
        ("checkouts/1/in-use".into(), String::new()),
        log(commits[0], "a\nsecret"),
        log(commits[1], "another\nsecret"),
    ] {
        fs::create_dir_all(root.join(&name).parent().unwrap()).unwrap();
        fs::write(root.join(name), content).unwrap();
    }
    let location = repository.location();
    assert_eq!(
        released_bindings(&location).unwrap(),
        [(255, Check::new("a\nsecret", LONG))].into()
    );
    remove_released_files(&location).unwrap();
    assert_eq!(fs::read_dir(root).unwrap().count(), 1);
    let read =
        |commit| fs::read_to_string(repository.forge().failure(commit).unwrap().log).unwrap();
    assert_eq!(commits.map(read), ["output\n", ""]);
}
