//! Renames, kinds of file and merge attributes, each compared with `git rebase`.

use crate::sandbox::{Sandbox, lines};

/// Makes one commit on `a` and one on `main`, above a base that also holds `dir/one` and `dir/two`.
fn diverged(on_a: impl Fn(&Sandbox), on_main: impl Fn(&Sandbox)) -> Sandbox {
    let repo = Sandbox::new();
    repo.write("dir/one", "one\n");
    repo.commit("dir", "dir/two", "two\n");
    repo.git("switch -c a");
    on_a(&repo);
    repo.git("add -A; commit -m a; switch main");
    on_main(&repo);
    repo.git("add -A; commit -m trunk");
    repo
}

fn git(commands: &str) -> impl Fn(&Sandbox) {
    move |repo| drop(repo.git(commands))
}

fn edit(line: usize, text: &str) -> impl Fn(&Sandbox) {
    move |repo| repo.write("file", lines(&[(line, text)]))
}

#[test]
fn edit_follows_a_rename_in_either_direction() {
    let rename_and_edit = |repo: &Sandbox| {
        repo.git("rm file");
        repo.write("new/name", lines(&[(15, "renamed")]));
    };
    assert!(diverged(edit(3, "a"), rename_and_edit).agrees_with_rebase());
    assert!(diverged(rename_and_edit, edit(3, "trunk")).agrees_with_rebase());
}

#[test]
fn rename_detection_is_switched_off_as_it_is_for_the_installed_git() {
    let repo = diverged(edit(3, "a"), git("mv file new"));
    repo.git("config merge.renames false");
    repo.agrees_with_rebase();
}

#[test]
fn rename_conflicts_with_a_deletion_or_another_rename() {
    assert!(!diverged(git("mv file new"), git("rm file")).agrees_with_rebase());
    assert!(!diverged(git("mv dir/one new"), git("mv dir/one other")).agrees_with_rebase());
}

#[test]
fn file_added_to_a_renamed_folder_obeys_the_configuration() {
    for (setting, clean) in [("conflict", false), ("true", true), ("false", true)] {
        let repo = diverged(|repo| repo.write("dir/three", "three\n"), git("mv dir moved"));
        repo.git(&format!("config merge.directoryRenames {setting}"));
        assert_eq!(repo.agrees_with_rebase(), clean);
    }
}

#[test]
fn folder_emptied_by_both_sides_disappears() {
    assert!(diverged(git("rm dir/one"), git("rm dir/two")).agrees_with_rebase());
}

#[test]
fn binary_file_changed_on_both_sides_conflicts() {
    assert!(!diverged(edit(3, "\0"), edit(15, "trunk")).agrees_with_rebase());
}

#[test]
fn merge_attributes_are_obeyed_wherever_they_are_set() {
    for (path, rules, other_line, clean) in [
        (".gitattributes", "inner/file merge=union\r\n", 3, true),
        (".gitattributes", "file binary", 15, false),
        (".gitattributes", "*.png binary\nfile merge=undefined", 15, true),
        (".gitattributes", "[attr]log merge=union\n**/fi* log", 3, true),
        ("inner/.gitattributes", "/file -merge", 15, false),
        ("other/.gitattributes", "file -merge", 15, true),
        (".git/info/attributes", "inner/file merge=union", 3, true),
        (".git/personal", "file -merge", 15, false),
    ] {
        let repo = Sandbox::new();
        repo.git(&format!("config core.attributesFile {}", repo.path(".git/personal").display()));
        repo.write(path, rules);
        repo.commit("base", "inner/file", &lines(&[]));
        repo.git("switch -c a");
        repo.commit("a", "inner/file", &lines(&[(3, "a")]));
        repo.git("switch main");
        repo.commit("trunk", "inner/file", &lines(&[(other_line, "trunk")]));
        assert_eq!(repo.agrees_with_rebase(), clean, "{path}: {rules}");
    }
}

fn configure(repo: &Sandbox, key: &str, value: &str) {
    assert!(repo.run(["config", key, value]).status.success());
}

/// Both sides change the same line of `name`, under these attributes.
fn contested(name: &str, rules: &str) -> Sandbox {
    let repo = Sandbox::new();
    repo.write(".gitattributes", rules);
    repo.commit("base", name, "base\0\n");
    repo.git("switch -c a");
    repo.commit("a", name, "a\0\n");
    repo.git("switch main");
    repo.commit("trunk", name, "trunk\0\n");
    repo
}

#[test]
fn custom_driver_is_chosen_and_judged_as_git_does() {
    let joining = "cat %O \"%B\" >> %A; echo %L %% %Z >> %A";
    for (rules, name, command, clean) in [
        ("* merge=mine", "mine", joining, true),
        ("* merge=my.own conflict-marker-size=12", "my.own", joining, true),
        ("* merge=union", "union", joining, true),
        ("", "fallback", joining, true),
        ("* merge=mine", "mine", "test -f .gitattributes && echo noise", true),
        ("* merge=mine", "mine", "exit 1", false),
        ("* merge=mine", "mine", "no-such-program", false),
        ("* -merge", "binary", "true", false),
        ("* merge", "fallback", "true", false),
    ] {
        let repo = contested("data", rules);
        configure(&repo, "merge.default", "fallback");
        configure(&repo, &format!("merge.{name}.driver"), command);
        assert_eq!(repo.agrees_with_rebase(), clean, "{rules}: {command}");
    }
}

#[test]
fn path_reaches_a_driver_as_text() {
    let name = "it's $(touch ran) `touch ran`; %A!";
    let repo = contested(name, "* merge=mine");
    configure(&repo, "merge.mine.driver", "printf %%s %P > %A");
    assert!(repo.agrees_with_rebase());
    assert_eq!(std::fs::read_to_string(repo.path(name)).unwrap(), name);
    assert!(!repo.path("ran").exists());
}

#[test]
fn driver_that_is_killed_is_an_error_and_no_conflict() {
    let repo = contested("data", "* merge=mine");
    configure(&repo, "merge.mine.driver", "echo out of luck; kill -9 $$");
    let error = repo.try_restack("a").unwrap_err().to_string();
    assert!(error.contains("`mine` failed on data") && error.contains("out of luck"), "{error}");
}

#[test]
fn renormalizing_sees_through_line_endings_and_filters() {
    type Form = fn(String) -> String;
    let forms: [(&str, Form, Form); 2] = [
        ("file text=auto", |text| text.replace('\n', "\r\n"), |text| text),
        ("file filter=upper", |text| text, |text| text.to_uppercase()),
    ];
    for (rules, old, normal) in forms {
        let stored = |edits: &[(usize, &str)]| old(lines(edits));
        for (trunk_normalizes, deletes, renormalize) in
            [(true, false, true), (false, false, true), (true, true, true), (true, false, false)]
        {
            let repo = Sandbox::new();
            configure(&repo, "filter.upper.clean", "tr a-z A-Z");
            configure(&repo, "merge.renormalize", &renormalize.to_string());
            repo.write("file", stored(&[]));
            repo.git("commit -a --allow-empty -m base; branch a");
            let [normalizing, other] = if trunk_normalizes { ["main", "a"] } else { ["a", "main"] };
            repo.git(&format!("switch {other}"));
            repo.commit("edit", "file", &stored(&[(3, "edit")]));
            if deletes {
                repo.git("rm file; commit --amend -m gone");
            }
            repo.git(&format!("switch {normalizing}"));
            repo.write(".gitattributes", rules);
            repo.git("add .gitattributes; add --renormalize .; commit -m normalize");
            let case = (rules, trunk_normalizes, deletes, renormalize);
            if trunk_normalizes {
                assert_eq!(repo.agrees_with_rebase(), renormalize, "{case:?}");
            } else {
                // git's merge succeeds, but it then takes the file in its work tree for changed.
                let ours = repo.show(repo.restack("a")[0], "file");
                assert_eq!(ours, normal(lines(&[(3, "edit")])), "{case:?}");
            }
        }
    }
}

#[test]
fn submodule_moves_to_the_later_commit_if_both_sides_went_forward() {
    // The submodule's `main` has four commits, and `side` leaves it at the second.
    let module = Sandbox::new();
    for number in ["1", "2", "3"] {
        module.commit(number, "file", number);
    }
    module.git("switch -c side main~2");
    module.commit("side", "file", "side");
    for (on_a, on_main, afterwards, clean) in [
        ("main", "main~", "status", true),
        ("main~", "main", "status", true),
        ("main", "main~", "submodule deinit -f inner", true),
        ("main", "side", "status", false),
        ("main", "main~3", "status", false),
    ] {
        let repo = Sandbox::new();
        let url = module.path("").display().to_string();
        repo.git(&format!("-c protocol.file.allow=always submodule add --name kept {url} inner"));
        for (switch, target) in [("main", "main~2"), ("-c a", on_a), ("main", on_main)] {
            let id = module.id(target);
            repo.git(&format!("switch {switch}; -C inner checkout {id}; commit -a -m move"));
        }
        repo.git(afterwards);
        assert_eq!(repo.agrees_with_rebase(), clean, "{on_a} {on_main} {afterwards}");
    }
}

#[test]
fn modes_that_git_no_longer_writes_stay_out_of_new_trees() {
    let repo = Sandbox::new();
    let repository = git2::Repository::open(repo.path(".git")).unwrap();
    let tree = |rows: &[(&str, git2::Oid)]| {
        let rows = rows.iter().map(|(row, id)| [row.as_bytes(), b"\0", id.as_bytes()].concat());
        let data = rows.collect::<Vec<_>>().concat();
        repository.odb().unwrap().write(git2::ObjectType::Tree, &data).unwrap()
    };
    let blob = |text: &str| repository.blob(text.as_bytes()).unwrap();
    let folder = |text| tree(&[("100664 file", blob(text)), ("100664 same", blob("same"))]);
    let commit = |parent: &str, [mine, trunks]: [&'static str; 2]| {
        let root = tree(&[
            ("040000 mine", tree(&[("040000 inner", folder(mine))])),
            ("040000 trunks", folder(trunks)),
            ("040000 untouched", folder("old")),
        ]);
        repo.git(&format!("commit-tree -p {parent} -m old {root}"))
    };
    let base = commit("main", ["old", "old"]);
    let (a, main) = (commit(&base, ["new", "old"]), commit(&base, ["old", "new"]));
    repo.git(&format!("branch a {a}; reset --hard {main}"));
    let complaints = || repo.run(["fsck", "--strict", "--no-dangling"]).stderr;
    let before = complaints();
    repo.restack("a");
    assert_eq!(complaints().len(), before.len());
    assert!(repo.agrees_with_rebase());
}
