//! Hooks are found and run as git does it.

use std::fs;
use std::process::Command;

use stackwright_git::refs::{Location, Refs};
use stackwright_node::{CommitId, Transacted};

use crate::repository::{Repository, creating, moving, refusal};

const MAIN: &str = "refs/heads/main";

#[test]
fn the_transaction_hook_hears_of_public_changes_and_can_refuse_them() {
    for repository in Repository::of_each_storage(&["--bare"]) {
        let [old, new] = repository.commits();
        repository.set(MAIN, old);
        let script = "{ echo $1 $(git rev-parse main); cat; } >> heard\n\
            if [ -e closed ]; then echo main is closed >&2; exit 1; fi";
        repository.hook("reference-transaction", script);
        let refs = repository.refs();
        let private = |name| creating(&format!("refs/stackwright/{name}"), new);
        assert_eq!(refs.transact(&[private("first")], "").unwrap(), Transacted::Applied);
        refs.keep(&[new], "restack").unwrap();
        assert!(!repository.path.join("heard").exists());

        let updates = [moving(MAIN, old, new), private("second"), creating("refs/heads/a", new)];
        let before = repository.seen();
        repository.write("closed", "");
        assert!(refusal(refs.transact(&updates, "").unwrap()).ends_with("main is closed"));
        assert!(repository.seen() == before && repository.litter().is_empty());
        fs::remove_file(repository.path.join("closed")).unwrap();
        assert_eq!(refs.transact(&updates, "").unwrap(), Transacted::Applied);

        let lines = format!("{old} {new} {MAIN}\n{} {new} refs/heads/a\n", CommitId::ZERO);
        let calls = [("prepared", old), ("aborted", old), ("prepared", old), ("committed", new)];
        let calls = calls.map(|(state, main)| format!("{state} {main}\n{lines}"));
        assert_eq!(repository.content("heard"), calls.concat());
    }
}

#[test]
fn a_hook_runs_where_git_runs_it_and_sees_the_same_repository() {
    let script = r#"echo "$(pwd -P) $(git rev-parse --absolute-git-dir) $GIT_EXEC_PATH" > seen"#;
    let (main, bare) = (Repository::init(&[]), Repository::bare());
    main.set("refs/heads/a", main.commits::<1>()[0]);
    let linked = main.add_work_tree("a");
    main.hook("pre-rebase", script);
    bare.hook("pre-rebase", script);
    for repository in [main, linked, bare] {
        repository.git(&["hook", "run", "pre-rebase"]);
        let under_git = repository.content("seen");
        repository.write("seen", "");
        let hook = Location::discover(&repository.path).unwrap().hook("pre-rebase").unwrap();
        assert!(hook.unwrap().run(&[], b"").unwrap().passed);
        assert_eq!(repository.content("seen"), under_git);
    }
}

#[test]
fn a_plain_script_under_a_relative_hooks_path_counts_once_it_is_executable() {
    let repository = Repository::init(&[]);
    repository.configure("[core]\nhooksPath = my hooks");
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        assert!(
            shell.current_dir(&repository.path).args(["-ec", script]).status().unwrap().success()
        );
    };
    // The background job lives until the test has the hook's answer and writes to the pipe.
    shell(
        "mkdir 'my hooks'; mkfifo pipe
        echo 'cat pipe & echo $1 $(cat); exit 1' > 'my hooks/post-rewrite'",
    );
    let location = Location::discover(repository.path.join("my hooks")).unwrap();
    assert!(location.hook("post-rewrite").unwrap().is_none());
    shell("chmod +x 'my hooks/post-rewrite'");
    let outcome = location.hook("post-rewrite").unwrap().unwrap().run(&["rebase"], b"a b").unwrap();
    repository.write("pipe", "");
    assert_eq!((outcome.passed, outcome.words.as_str()), (false, "rebase a b"));
}

#[test]
fn a_symbolic_ref_resolves_through_every_link_even_to_an_unborn_branch() {
    for repository in Repository::of_each_storage(&["--bare"]) {
        repository.git(&["symbolic-ref", "refs/heads/master", MAIN]);
        repository.git(&["symbolic-ref", "refs/heads/trunk", "refs/heads/master"]);
        for name in ["refs/heads/trunk", "refs/heads/master", MAIN] {
            assert_eq!(repository.refs().resolve(name).unwrap(), MAIN);
        }
    }
}
