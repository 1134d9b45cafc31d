//! What a restack keeps of each commit.

use crate::project::{Project, RESTACK};

#[test]
fn every_kind_of_change_gives_the_tree_that_git_rebase_gives() {
    let project = Project::init("");
    let lines = |name: &str| String::from_iter((0..20).map(|n| format!("{name} {n}\n")));
    for file in ["moved.txt", "old/one.txt", "old/two.txt", "tool.sh"] {
        project.write(file, lines(file));
    }
    project.write("image.bin", [0, 1, 2, 255]);
    project.commit("base.txt", "files");
    project.git("config merge.directoryRenames true");

    project.git("switch -qc größe");
    project.write("moved.txt", lines("moved.txt") + "more\n");
    project.write("old/three.txt", "new in a renamed folder\n");
    project.write("image.bin", [0, 9, 9, 254]);
    project.sh("chmod +x tool.sh && ln -s tool.sh link").exits(0);
    project.commit("名前 with space.txt", "ünï 変更");
    project.git(&format!("update-index --add --cacheinfo 160000,{},module", project.tip("main")));
    project.git("commit -qm module");
    project.sh("git switch -q main && git mv moved.txt renamed.txt && git mv old new").exits(0);
    project.write("tool.sh", lines("tool.sh") + "more\n");
    project.commit("base.txt", "renames");

    project.sh("git switch -qc by-git größe && git rebase -q main && git switch -q main").exits(0);
    project.run("restack main größe").exits(0);
    assert_eq!(project.git("ls-tree -r größe"), project.git("ls-tree -r by-git"));
    project.assert_stack("main", &[("größe", "ünï 変更, module")]);
}

#[test]
fn authors_dates_messages_and_empty_commits_are_kept() {
    let project = Project::stack();
    project.git("switch -q c");
    project.git(
        "commit -q --allow-empty --author='Zoë <zoe@example.com>' --date='1600000000 +0530' \
         --cleanup=verbatim -m 'Empty\n\n# Not a comment\n'",
    );
    let described = || project.git("log --format=%an%ae%ai%B main..c");
    let before = described();
    project.run(RESTACK).exits(0);
    project.assert_stack("main", &[("a", "a"), ("b", "b"), ("c", "c, Empty")]);
    assert_eq!(described(), before);
}

#[test]
fn each_commit_is_signed_once_if_the_configuration_says_so() {
    let project = Project::stack();
    let tools = project.beside("");
    tools.script("gpg", "echo >> \"$HOME/calls\"; echo '[GNUPG:] SIG_CREATED D' >&2; echo SIGNED");
    project.git("config commit.gpgSign true");
    project.git("config gpg.program false");
    project.assert_refused(RESTACK, 1, "signing_failed");
    assert_eq!(project.json("jobs", 0), serde_json::json!([]));

    project.git(&format!("config gpg.program '{}'", tools.path.join("gpg").display()));
    project.run(&format!("{RESTACK} --dry-run")).exits(0);
    project.run(RESTACK).exits(0);
    assert!(project.git("cat-file commit b").contains("\ngpgsig SIGNED\n"));
    assert_eq!(tools.read("calls").len(), 3);
}
