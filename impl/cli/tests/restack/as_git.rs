//! git's settings, variables and hooks count as they do for git.

use std::os::unix::fs::PermissionsExt;

use crate::project::{Project, RESTACK, files};

/// A stack for each ref storage that the installed git has.
fn stacks() -> Vec<Project> {
    let has_reftable = Project::nowhere().beside("").sh("git init --ref-format=reftable").code == 0;
    let flags = [""].into_iter().chain(has_reftable.then_some("--ref-format=reftable"));
    flags.map(|flags| Project::init(flags).with_stack()).collect()
}

/// Makes `config` sign with a program that leaves the file `signed` beside the repository.
fn sign_with_script(project: &Project, config: &str) {
    let script = "touch ~/signed; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signature";
    project.script("../gpg", script);
    project.git(&format!("{config} gpg.program '{}'", project.beside("gpg").path.display()));
    project.git(&format!("{config} commit.gpgSign true"));
}

#[test]
fn a_work_trees_own_settings_choose_the_committer_and_the_signature() {
    let project = Project::stack();
    project.git("config extensions.worktreeConfig true");
    project.git("worktree add -q ../job c");
    let job = project.beside("job");
    job.git("config --worktree user.email tester@job.example");
    sign_with_script(&job, "config --worktree");
    job.run(RESTACK).exits(0);
    let commit = project.git("cat-file commit a");
    assert!(commit.contains("committer Tester <tester@job.example>"), "{commit}");
    assert!(commit.contains("gpgsig signature"), "{commit}");
    assert_eq!(project.git("reflog -1 --format=%ge a"), "tester@job.example");

    project.commit("later.txt", "later");
    project.run(RESTACK).exits(0);
    assert!(!project.git("cat-file commit a").contains("job.example"));
}

#[test]
fn a_hook_that_protects_a_branch_stops_a_restack_and_a_landing() {
    for project in stacks() {
        let protect = |branch| {
            let script =
                format!("! grep -q ' refs/heads/{branch}$' || {{ echo hands off; exit 1; }}");
            project.script(".git/hooks/reference-transaction", &script);
        };
        for (branch, command) in [("b", RESTACK), ("main", "merge --check true --through a main a")]
        {
            protect(branch);
            let before = project.branches();
            let run = project.run(command).exits(1);
            assert!(run.stderr.contains("hands off"), "{}", run.stderr);
            assert_eq!(project.branches(), before);
            assert_eq!(project.git("status --porcelain"), "");
        }
        project.run(RESTACK).exits(0);
        project.assert_restacked();
    }
}

#[test]
fn a_transaction_hook_may_run_stackwright() {
    for project in stacks() {
        let script = "stackwright restack --dry-run main a b c > /dev/null && echo $1 >> ../states";
        project.script(".git/hooks/reference-transaction", script);
        project.run(RESTACK).exits(0);
        project.assert_restacked();
        assert_eq!(project.read("../states"), "prepared\ncommitted\n");
    }
}

#[test]
#[ignore = "only root can give a repository to another user"]
fn another_users_repository_is_refused_until_git_trusts_it() {
    for theirs in [".", ".git"] {
        let project = Project::stack();
        sign_with_script(&project, "config");
        project.sh(&format!("chown 12345 {theirs}")).exits(0);
        for command in [RESTACK, "resume", "queue add a", "serve"] {
            let failure = &project.json(command, 2)["failure"];
            assert_eq!(failure["code"], "unsafe_repository");
            assert!(failure["message"].as_str().unwrap().contains("--add safe.directory"));
        }
        let signed = project.beside("signed").path;
        assert!(!signed.exists() && !project.path.join(".git/stackwright").exists());

        project.git(&format!("config --global safe.directory '{}'", project.path.display()));
        project.run(RESTACK).exits(0);
        assert!(signed.exists());
    }
}

#[test]
fn a_bare_repository_must_be_named_if_git_demands_it() {
    let bare = Project::stack().clone_as("bare.git", "--bare");
    bare.git("config --global safe.bareRepository explicit");
    assert_eq!(bare.json(RESTACK, 2)["failure"]["code"], "unsafe_repository");
    bare.sh("export GIT_DIR=.; stackwright restack main a b c").exits(0);
    bare.sh("export GIT_DIR=.; stackwright merge --check true --through a main a").exits(0);
    bare.git("config --global safe.bareRepository all");
    bare.assert_stack("main", &[("a", ""), ("b", "b"), ("c", "c")]);
}

#[test]
fn git_dir_chooses_the_repository_and_its_own_work_tree_follows() {
    let project = Project::stack();
    let here = project.clone_as("here", "--bare");
    project.git("switch -q c");
    let (before, theirs) = (here.branches(), project.branches());
    for variables in ["GIT_DIR=../repo/.git GIT_WORK_TREE=.", "GIT_DIR=../nowhere"] {
        here.sh(&format!("{variables} stackwright {RESTACK}")).exits(2);
        assert_eq!(project.branches(), theirs);
    }
    here.sh(&format!("GIT_DIR=../repo/.git stackwright {RESTACK}")).exits(0);
    project.assert_restacked();
    assert_eq!(project.git("status --porcelain"), "");
    assert_eq!(here.branches(), before);
    here.sh("GIT_DIR=.git GIT_WORK_TREE=. stackwright -C ../repo undo").exits(0);
    assert_eq!(project.branches(), theirs);
}

#[test]
fn a_shared_repository_stays_shared_under_a_strict_umask() {
    let project = Project::init("--shared=group").with_stack();
    project.git("gc -q");
    project.git("switch -q c");
    project.sh("rm -r .git/logs").exits(0);
    let script = "umask 077; stackwright restack main a b c; stackwright merge --check true --through a main a";
    project.sh(script).exits(0);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode();
    let git_dir = project.path.join(".git");
    for file in files(&git_dir) {
        let wanted = if mode(&file) & 0o200 == 0 { 0o040 } else { 0o060 };
        let is_gits = ["COMMIT_EDITMSG", "gc.pid"].iter().any(|name| file.ends_with(name));
        assert!(is_gits || mode(&file) & wanted == wanted, "{file:?} is {:o}", mode(&file));
        for folder in file.ancestors().skip(1).take_while(|folder| *folder != git_dir) {
            assert_eq!(mode(folder) & 0o2070, 0o2070, "{folder:?}");
        }
    }
}

#[test]
fn a_mirror_clone_restacks_its_remote() {
    let origin = Project::stack().publish();
    let mirror = origin.clone_as("mirror.git", "--mirror");
    mirror.git("branch unpublished a");
    mirror.run("restack --remote origin main a b c").exits(0);
    origin.assert_restacked();
    mirror.assert_restacked();
    assert!(!origin.branches().contains("unpublished"));
}

#[test]
fn a_push_never_moves_a_branch_from_under_its_work_tree() {
    let project = Project::stack();
    let origin = project.publish();
    project.git("config remote.origin.fetch +refs/heads/*:refs/heads/*");
    project.git("switch -q c");
    project.run("restack --remote origin main a b c").exits(0);
    origin.assert_restacked();
    assert_eq!(project.branches(), origin.branches());
    assert_eq!(project.git("status --porcelain"), "");
}
