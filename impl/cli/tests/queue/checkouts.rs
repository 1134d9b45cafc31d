//! A check sees what a fresh clone would, and one that cannot run blames nobody.

use std::path::Path;
use std::process::Command;

use crate::project::{Project, text};

/// Queues a branch, and demands that it lands under this script.
#[track_caller]
fn lands(project: &Project, branch: &str, script: &str) {
    project.expect(0, &["queue", "add", branch]);
    let check = format!(r#"exec > "$OUT/service.log" 2>&1; set -ex; {script}"#);
    project.drain(0, &check);
    assert!(project.states().ends_with(&format!("{branch}:merged")), "{}", project.states());
}

fn run(project: &Project, check: &str) -> Command {
    project.command(&["queue", "run", "--until-empty", "--check", check])
}

/// The run ends in an error that says `words`, with no verdict on the change or the base.
#[track_caller]
fn stops(project: &Project, run: &mut Command, words: &str) {
    let before = project.tip("main");
    let output = run.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains(words), "{output:?}");
    assert_eq!(project.tip("main"), before);
    let entry = project.entries().pop().unwrap();
    assert!(entry["state"] == "testing" && entry["reason"].is_null(), "{entry}");
}

/// Moves the repository to `origin`, and clones it with these options.
fn clone(project: &Project, options: &str) {
    project.sh(&format!(
        r#"git config uploadpack.allowFilter true; cd ..; mv repo origin
        git config --global user.name Test; git config --global user.email test@example.com
        git clone -q {options} "file://$OUT/origin" repo"#
    ));
}

#[test]
fn a_check_runs_in_the_cache_folder_with_the_tags_and_the_base() {
    let project = Project::new();
    project.sh("git tag -am first v1; git tag light");
    project.branches(&["a"]);
    let script = r#"pwd > "$OUT/place"
        git describe | grep ^v1-1-g
        test "$(git tag | xargs)" = "light v1"
        test "$STACKWRIGHT_BASE" = main
        for base in main origin/main origin/HEAD; do test "$(git diff --name-only $base)" = a; done
        git fetch origin; git fsck
        if git push origin HEAD:refs/heads/stray; then false; fi"#;
    lands(&project, "a", script);
    let cache = project.path("").canonicalize().unwrap();
    let place = project.read("place");
    assert!(
        Path::new(&place).starts_with(&cache) && !Path::new(&place).starts_with(cache.join("repo"))
    );
    assert_eq!(project.sh("git branch --list stray"), "");
    project.assert_tidy();
}

#[test]
#[cfg(target_os = "linux")]
fn a_cache_folder_inside_the_repository_is_refused() {
    let project = Project::queued(&["a"]);
    project.sh("ln -s repo ../link");
    let cache = project.path("link/cache");
    stops(&project, run(&project, "true").env("XDG_CACHE_HOME", &cache), "set XDG_CACHE_HOME");
    assert!(!cache.exists());
}

#[test]
fn a_partial_sparse_or_shallow_clone_gives_a_whole_checkout() {
    for options in [
        "--filter=blob:none",
        "--filter=blob:none --sparse",
        "--filter=tree:0",
        "--depth=2 --no-single-branch",
    ] {
        let project = Project::new();
        project.commits(&[
            ("main", "main", "deep/old", "forgotten"),
            ("main", "main", "deep/old", "remembered"),
            ("a", "main", "deep/new", "unseen"),
        ]);
        clone(&project, options);
        project.sh("git branch a origin/a");
        let script = r#"grep remembered deep/old; grep unseen deep/new
            test -z "$(git status --porcelain)"
            git diff main | grep unseen
            git log -p > "$OUT/history"; grep forgotten "$OUT/history""#;
        lands(&project, "a", script);
        assert_eq!(project.path("repo/deep").exists(), !options.contains("sparse"));
    }
}

#[test]
fn the_users_way_of_working_does_not_reach_the_checkout() {
    let project = Project::new();
    project.sh(r#"ln -s readme link; git add link; git commit -qm link
        git replace "$(git rev-parse main:readme)" "$(echo replaced | git hash-object -w --stdin)"
        git config core.symlinks false; git config core.splitIndex true"#);
    project.branches(&["a"]);
    lands(&project, "a", r#"test -L link; grep start readme; test -z "$(git status --porcelain)""#);
}

/// As git-crypt does, it needs a key from the git directory.
const FILTER: &str = r#"echo a-z > .git/key
    git config filter.loud.smudge 'key=$(cat "$(git rev-parse --git-dir)/key") && tr $key A-Z'
    git config filter.loud.clean 'key=$(cat "$(git rev-parse --git-dir)/key") && tr A-Z $key'
    git config filter.loud.required true"#;

#[test]
fn a_filter_applies_even_to_files_that_an_earlier_check_had() {
    let project = Project::new();
    project.sh("git checkout -q --detach");
    project.sh(FILTER);
    project.branches(&["a", "c", "d"]);
    project.commits(&[("b", "main", ".gitattributes", "readme filter=loud")]);
    lands(&project, "a", "grep start readme");
    lands(
        &project,
        "b",
        r#"grep START readme; touch -t 200101010000 readme; git diff --exit-code"#,
    );
    project.sh("echo 'a filter=loud' > .git/info/attributes");
    lands(&project, "c", "grep NEW a");
    project.sh("git config filter.loud.smudge 'tr n N'");
    lands(&project, "d", "grep New a");
}

#[test]
fn a_filter_that_fails_lands_nothing_and_blames_nobody() {
    let project = Project::new();
    project.sh(FILTER);
    project.sh("git checkout -q --detach; rm .git/key");
    project.commits(&[("a", "main", ".gitattributes", "readme filter=loud")]);
    project.expect(0, &["queue", "add", "a"]);
    stops(&project, &mut run(&project, "true"), "smudge filter loud failed");
    project.sh("echo a-z > .git/key");
    project.drain(0, "true");
    assert_eq!(project.states(), "a:merged");
}

#[test]
fn a_missing_program_blames_nobody_unless_the_change_took_it_away() {
    let project = Project::queued(&["a"]);
    stops(&project, &mut run(&project, "no-such-program"), "could not be started");

    let project = Project::new();
    project.sh("echo true > test; chmod +x test; git add test; git commit -qm test
        git checkout -qb a; git rm -q test; git commit -qm gone; git checkout -q main");
    project.expect(0, &["queue", "add", "a"]);
    project.drain(0, "./test");
    assert_eq!(project.states(), "a:ejected");
}

#[test]
fn a_log_does_not_hold_the_command() {
    let project = Project::queued(&["a"]);
    project.drain(0, "TOKEN=hunter2; echo output; ! test -f a");
    let log = std::fs::read_to_string(text(&project.entries()[0]["log"])).unwrap();
    assert_eq!(log, "output\n\nstackwright: the check failed (exit status: 1)\n");
}

/// `main` has `lib`, which has `inner`. Both are beside the repository, at relative addresses.
fn with_submodules() -> Project {
    let project = Project::new();
    project.sh(r#"git config --global user.name Test; git config --global user.email t@example.com
        add() { git -c protocol.file.allow=always submodule -q add "../$1"; git commit -qm "$1"; }
        for name in inner lib; do
            git init -q -b main "$OUT/$name"; cd "$OUT/$name"
            echo one > file; git add file; git commit -qm one; git tag "$name-1"
        done
        add inner; cd ../repo; add lib
        git -c protocol.file.allow=always submodule -q update --init --recursive"#);
    project.branches(&["a", "c"]);
    project
}

#[test]
fn submodules_come_from_the_users_own_or_else_from_where_the_user_got_them() {
    let project = with_submodules();
    project.sh(r#"git config submodule.recurse true; mv ../lib ../away"#);
    let spoil = r#"test -z "$(git status --porcelain --ignored)"
        git submodule update --init --recursive; git -C lib describe --tags | grep lib-1
        grep one lib/inner/file; echo spoilt > lib/inner/file; touch lib/stray"#;
    lands(&project, "a", &format!("grep one lib/file; {spoil}"));

    project.sh(r#"mv ../away ../lib; echo two > ../lib/file; git -C ../lib commit -qam two
        git config submodule.recurse false; git checkout -qb b
        git update-index --cacheinfo "160000,$(git -C ../lib rev-parse HEAD),lib"
        git commit -qm newer; git checkout -q --detach main"#);
    lands(&project, "b", &format!("grep two lib/file; {spoil}"));
    project.sh("rm -rf ../lib");
    lands(&project, "c", &format!("grep two lib/file; {spoil}"));
    assert_eq!(project.sh("git status --porcelain; cat lib/file"), "one");
}

#[test]
fn a_submodule_that_the_user_never_initialised_is_fetched_only_as_git_allows() {
    let project = with_submodules();
    clone(&project, "");
    project.sh("git branch a origin/a");
    project.expect(0, &["queue", "add", "a"]);
    let check = "grep one lib/inner/file";
    stops(&project, &mut run(&project, check), "transport 'file' not allowed");
    project.sh("git config protocol.file.allow always");
    project.drain(0, check);
    assert_eq!(project.states(), "a:merged");
    assert!(!project.path("repo/.git/modules").exists());
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_have_their_content_whatever_the_user_leaves_out() {
    for setup in ["", "git lfs install --local --skip-smudge; git config lfs.fetchexclude '*'"] {
        let project = Project::new();
        project.sh("git lfs install --local; git checkout -qb a; git lfs track '*.bin'
            echo content > big.bin; git add .; git commit -qm big; git checkout -q main");
        clone(&project, "");
        project.sh(&format!("git branch a origin/a; git checkout -q --detach; {setup}"));
        project.expect(0, &["queue", "add", "a"]);
        let check = "grep -x content big.bin && git show HEAD:big.bin | grep sha256 \
            && rm big.bin && git checkout big.bin && grep -x content big.bin && git diff --quiet";
        let output = run(&project, check).env("GIT_LFS_SKIP_SMUDGE", "1").output().unwrap();
        assert_eq!(project.states(), "a:merged", "{output:?}");
    }
}
