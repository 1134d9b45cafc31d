//! Repositories in other formats, or with objects left out.

use stackwright_git::history::{History, HistoryError};

use crate::sandbox::{Sandbox, lines};

fn clone_of(origin: &Sandbox, options: &str) -> Sandbox {
    origin.git("config uploadpack.allowFilter true");
    let clone = Sandbox::from(&format!(
        "clone --no-single-branch {options} file://{}",
        origin.path(".").display()
    ));
    clone.git("branch a origin/a; branch b origin/b");
    clone
}

#[test]
fn reftable_repository_is_restacked() {
    let repo = Sandbox::from("init -b main --ref-format=reftable");
    repo.commit("root", "file", "root\n");
    let repo = repo.with_stack();
    assert_eq!(repo.subjects(repo.restack("a b")[1]), "a b");
}

#[test]
fn sha256_repository_and_plain_folder_are_refused() {
    let repo = Sandbox::from("init --object-format=sha256");
    let refusal = |path: &std::path::Path| History::open(path).err().unwrap().to_string();
    assert!(refusal(&repo.path(".git")).contains("uses SHA-256"));
    assert!(refusal(tempfile::tempdir().unwrap().path()).contains("is not in a git repository"));
}

#[test]
fn shallow_clone_works_once_it_holds_the_fork_point() {
    let origin = Sandbox::new();
    origin.commit("fork", "fork", "fork\n");
    let origin = origin.with_stack();
    let clone = clone_of(&origin, "--depth=1");
    assert!(matches!(clone.try_restack("a b"), Err(HistoryError::Shallow(_))));
    clone.git("fetch --depth=2");
    assert_eq!(clone.git("rev-parse --is-shallow-repository"), "true");
    assert_eq!(clone.subjects(clone.restack("a b")[1]), "a b");
}

#[test]
fn partial_clone_fetches_what_a_merge_needs_or_says_why_not() {
    let origin = Sandbox::new().with_stack();
    origin.commit("trunk", "file", &lines(&[(15, "trunk")]));
    origin.git("switch b");
    origin.commit("edit", "file", &lines(&[(3, "b")]));
    origin.git("switch main");
    let [online, offline] = [(); 2].map(|()| clone_of(&origin, "--filter=blob:none"));
    assert_eq!(online.show(online.restack("a b")[1], "file"), lines(&[(3, "b"), (15, "trunk")]));
    drop(origin);
    assert!(matches!(offline.try_restack("a b"), Err(HistoryError::NotFetched { .. })));
}

#[test]
fn objects_are_read_through_alternates() {
    let origin = Sandbox::new().with_stack();
    let clone = Sandbox::from(&format!("clone --shared {}", origin.path(".").display()));
    assert_eq!(clone.subjects(clone.restack("origin/a origin/b")[1]), "a b");
}
