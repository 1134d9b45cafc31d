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

#[test]
fn file_with_a_custom_driver_is_left_to_git() {
    let repo = diverged(edit(3, "a"), edit(15, "trunk"));
    repo.commit("rules", ".gitattributes", "file merge=mine\n");
    repo.git("config merge.mine.driver true");
    assert_eq!(repo.conflict("a").files, ["file"]);
}
