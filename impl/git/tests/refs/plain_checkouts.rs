//! A change of regular files alone is written without git, and must come out as git's would.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use stackwright_git::refs::Refs;
use stackwright_node::{CommitId, RefUpdate, Transacted};

use crate::repository::{Repository, files_below, moving};

/// Leaves `main` checked out at the first commit. The second edits, adds and deletes files.
pub(crate) fn plain_change(repository: &Repository) -> (CommitId, CommitId) {
    for name in ["changed", "mode", "same", "kept/changed", "kept/gone", "emptied/deep/gone"] {
        repository.write(name, "old\n");
    }
    let old = repository.commit_all();
    repository.git(&["rm", "-q", "kept/gone", "emptied/deep/gone"]);
    for name in ["changed", "kept/changed", "new/deep/added"] {
        repository.write(name, "new $Id$\n");
    }
    repository.write("empty", "");
    fs::set_permissions(repository.path.join("mode"), fs::Permissions::from_mode(0o755)).unwrap();
    let new = repository.commit_all();
    repository.git(&["reset", "-q", "--hard", &old.to_string()]);
    (old, new)
}

fn contents(repository: &Repository) -> Vec<(PathBuf, u32, String)> {
    let files = files_below(&repository.path).into_iter();
    let described = |file: PathBuf| {
        let (mode, text) = (file.metadata().unwrap().permissions().mode(), fs::read(&file));
        let name = file.strip_prefix(&repository.path).unwrap().to_owned();
        (name, mode, String::from_utf8(text.unwrap()).unwrap())
    };
    files.filter(|file| !file.starts_with(repository.git_dir())).map(described).collect()
}

/// Makes the change in two repositories, here and with git, and gives ours.
fn beside_git(set_up: impl Fn(&Repository)) -> Repository {
    let [(ours, (old, new)), (theirs, (_, target))] = [(); 2].map(|()| {
        let repository = Repository::init(&[]);
        let tips = plain_change(&repository);
        set_up(&repository);
        (repository, tips)
    });
    let outcome = ours.refs().transact(&[moving("refs/heads/main", old, new)], "restack");
    assert_eq!(outcome.unwrap(), Transacted::Applied);
    theirs.git(&["merge", "-q", "--ff-only", &target.to_string()]);
    assert_eq!(contents(&ours), contents(&theirs));
    assert!(!ours.path.join("emptied").exists() && ours.litter().is_empty());
    // These trust the index's stat data and its cache of trees.
    assert_eq!(ours.git(&["diff-files", "--name-only"]), "");
    assert_eq!(ours.git(&["write-tree"]), ours.git(&["rev-parse", "HEAD^{tree}"]));
    assert_eq!(ours.git(&["ls-files", "--stage"]), theirs.git(&["ls-files", "--stage"]));
    ours
}

/// A folder in the place of its input keeps a transaction from starting git.
fn forbid_git(repository: &Repository) {
    fs::create_dir_all(repository.git_dir().join("stackwright/staging/input")).unwrap();
}

#[test]
fn files_modes_and_the_index_are_as_git_leaves_them() {
    beside_git(forbid_git);
    beside_git(|repository| {
        repository.write(".git/info/attributes", "* text=auto\n");
        repository.git(&["update-index", "--index-version", "4"]);
        forbid_git(repository);
    });
}

const IMAGE: &str = "a.b.Png";

/// Leaves `main` checked out at the first commit, with an `IMAGE` of this content that is no older
/// than the index. The second commit replaces it.
fn change_in_doubt(repository: &Repository, content: &str) -> RefUpdate {
    repository.write(IMAGE, content);
    let old = repository.commit_all();
    repository.write(IMAGE, "new\n");
    let new = repository.commit_all();
    repository.git(&["reset", "-q", "--hard", &old.to_string()]);
    let written = repository.path.join(IMAGE).metadata().unwrap().modified().unwrap();
    File::open(repository.git_dir().join("index")).unwrap().set_modified(written).unwrap();
    moving("refs/heads/main", old, new)
}

#[test]
fn a_file_that_nothing_converts_is_replaced_without_git() {
    let rules = [
        "",
        "# Detect text files\n* text=auto\n",
        "* text=auto\r\n*.Png -text -filter\r\n",
        "*.bat text eol=crlf\n*.psd filter=lfs\n",
    ];
    for (content, autocrlf) in [("PNG\r\n\0", "false"), ("old\r\n", "input")] {
        for rules in rules {
            let repository = Repository::init(&[]);
            let update = change_in_doubt(&repository, content);
            repository.configure(&format!("[core]\nautocrlf = {autocrlf}"));
            repository.write(".git/info/attributes", rules);
            assert_eq!(repository.git(&["diff-files", "--name-only"]), "", "{rules}");
            forbid_git(&repository);
            let outcome = repository.refs().transact(&[update], "restack");
            assert_eq!(outcome.unwrap(), Transacted::Applied, "{rules}");
            assert_eq!([repository.content(IMAGE), repository.status()], ["new\n", ""]);
        }
    }
}

#[test]
fn a_rule_is_obeyed_however_it_names_the_file() {
    let rules = [
        "*.Png eol=crlf",
        "*.pNG eol=crlf",
        "*.P?g eol=crlf",
        "*.b.Png eol=crlf",
        " \"*.Png\"\teol=crlf",
        "[attr]dos eol=crlf\n*.Png dos",
    ];
    for rule in rules {
        let repository = Repository::init(&[]);
        let update = change_in_doubt(&repository, "old\n");
        repository.configure("[core]\nignoreCase = true");
        repository.write(".git/info/attributes", rule);
        assert_eq!(repository.refs().transact(&[update], "restack").unwrap(), Transacted::Applied);
        assert_eq!(repository.content(IMAGE), "new\r\n", "{rule}");
    }
}

#[test]
fn whatever_converts_a_file_is_obeyed() {
    let converted = |set_up: &dyn Fn(&Repository)| {
        assert_ne!(beside_git(set_up).content("new/deep/added"), "new $Id$\n");
    };
    converted(&|it| it.configure("[core]\nautocrlf = true"));
    converted(&|it| it.write("new/.gitattributes", "added eol=crlf\n"));
    converted(&|it| it.write(".git/info/attributes", "added ident\n"));
    converted(&|it| {
        it.configure("[core]\neol = crlf");
        it.write(".gitattributes", "added text\n");
    });
}

#[test]
fn the_untracked_cache_is_kept_and_the_index_hook_is_told() {
    let cached = beside_git(|it| drop(it.git(&["update-index", "--untracked-cache"])));
    assert!(fs::read(cached.git_dir().join("index")).unwrap().windows(4).any(|it| it == b"UNTR"));
    let hooked = beside_git(|it| it.hook("post-index-change", "echo $1 >> .git/told"));
    assert!(hooked.content(".git/told").contains('1'));
}

#[test]
fn an_edit_within_the_second_of_the_old_index_stays_visible() {
    let repository = Repository::init(&[]);
    let (old, new) = plain_change(&repository);
    repository.configure("[core]\ntrustCtime = false");
    let date = |fraction: &str| format!("touch -d 2020-01-01T00:00:00.{fraction}Z");
    let shell = |line: String| repository.git(&["-c", &format!("alias.sh=!{line}"), "sh"]);
    shell(format!("{} same && git update-index --refresh && {} .git/index", date("1"), date("2")));
    repository.hook("reference-transaction", &format!("echo own > same; {} same", date("3")));
    forbid_git(&repository);
    let outcome = repository.refs().transact(&[moving("refs/heads/main", old, new)], "restack");
    assert_eq!(outcome.unwrap(), Transacted::Applied);
    assert_eq!(repository.status(), " M same");
}

#[test]
fn an_edit_made_while_the_branch_moves_is_not_overwritten() {
    let repository = Repository::init(&[]);
    let (old, new) = plain_change(&repository);
    let edit = "[ $1 != prepared ] || { echo mine > changed; echo mine > empty; }";
    repository.hook("reference-transaction", edit);
    let outcome = repository.refs().transact(&[moving("refs/heads/main", old, new)], "restack");
    assert_eq!(outcome.unwrap(), Transacted::Applied);
    assert_eq!(repository.status(), " M changed\n M empty");
    assert_eq!(["changed", "empty"].map(|name| repository.content(name)), ["mine\n"; 2]);
}
