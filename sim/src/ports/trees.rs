//! Real files for the model's changes.
//!
//! Each change adds a file under `changes/` that says what it is. Some also edit a line of a shared
//! file, or rename it, which gives rebases real three-way merges, conflicts and renames to handle.

use std::fmt::Write;

use git2::{FileMode, Oid, Repository, Signature, Time, Tree};
use stackwright_git::{ToOid, commit_id};
use stackwright_model::Edit;
use stackwright_model::internals::{Branch, Change, LINES};
use stackwright_node::{CommitId, PortError};

const CHANGES: &str = "changes";
const SHARED: [&str; 2] = ["shared.txt", "renamed.txt"];
/// Edits this far apart merge cleanly, and leave the file similar enough to be followed when renamed.
const SPACING: usize = 5;
const FIRST_DATE: i64 = 1_600_000_000;

fn file_name(change: &Change) -> String {
    format!("{}-{}.json", change.branch.0, change.number)
}

fn edited_line(change: &Change) -> String {
    format!("set by {}", file_name(change))
}

/// The name and the text of the shared file in a tree with these changes.
pub(crate) fn shared_file(changes: &[Change]) -> (&'static str, String) {
    let mut text = String::new();
    for line in 0..LINES {
        let editor = changes.iter().find(|change| change.edit == Edit::Line(line));
        let _ = writeln!(text, "{}", editor.map_or_else(|| format!("setting {line}"), edited_line));
        for filler in 1..SPACING {
            let _ = writeln!(text, "about setting {line}, part {filler}");
        }
    }
    (SHARED[usize::from(changes.iter().any(|change| change.edit == Edit::Rename))], text)
}

/// The name and the text of the shared file, as a real tree has them.
pub(crate) fn read_shared_file(
    repository: &Repository,
    tree: &Tree<'_>,
) -> Result<(&'static str, String), PortError> {
    let mut found = SHARED.into_iter().filter_map(|name| Some((name, tree.get_name(name)?.id())));
    match (found.next(), found.next()) {
        (Some((name, blob)), None) => {
            Ok((name, String::from_utf8(repository.find_blob(blob)?.content().to_vec())?))
        }
        _ => Err(PortError::new("a tree does not have exactly one shared file")),
    }
}

/// The blobs under `changes/`.
pub(crate) fn change_blobs(
    repository: &Repository,
    tree: &Tree<'_>,
) -> Result<Vec<Oid>, git2::Error> {
    let folder =
        tree.get_name(CHANGES).map(|entry| repository.find_tree(entry.id())).transpose()?;
    Ok(folder.iter().flat_map(|folder| folder.iter().map(|entry| entry.id())).collect())
}

pub(crate) fn read_change(repository: &Repository, blob: Oid) -> Result<Change, PortError> {
    let (branch, number, revision, edit) =
        serde_json::from_slice(repository.find_blob(blob)?.content())?;
    Ok(Change { branch: Branch(branch), number, revision, edit })
}

fn commit(
    repository: &Repository,
    message: &str,
    date: i64,
    tree: Oid,
    parents: &[&git2::Commit<'_>],
) -> Result<CommitId, git2::Error> {
    let author = Signature::new("Simulated user", "user@example.invalid", &Time::new(date, 0))?;
    repository
        .commit(None, &author, &author, message, &repository.find_tree(tree)?, parents)
        .map(commit_id)
}

pub(crate) fn write_root(repository: &Repository) -> Result<CommitId, git2::Error> {
    let (name, text) = shared_file(&[]);
    let mut tree = repository.treebuilder(None)?;
    tree.insert(name, repository.blob(text.as_bytes())?, FileMode::Blob.into())?;
    commit(repository, "Start the project\n", FIRST_DATE, tree.write()?, &[])
}

/// Commits a change as its author would: by editing the parent's real files. Amending keeps the
/// subject and the date, as `git commit --amend` does.
pub(crate) fn write_change(
    repository: &Repository,
    parent: CommitId,
    change: &Change,
    branch: &str,
) -> Result<CommitId, PortError> {
    let parent = repository.find_commit(parent.oid())?;
    let old = parent.tree()?;
    let mut tree = repository.treebuilder(Some(&old))?;

    let folder = old.get_name(CHANGES).map(|entry| repository.find_tree(entry.id())).transpose()?;
    let mut folder = repository.treebuilder(folder.as_ref())?;
    let description =
        serde_json::to_vec(&(change.branch.0, change.number, change.revision, change.edit))?;
    folder.insert(file_name(change), repository.blob(&description)?, FileMode::Blob.into())?;
    tree.insert(CHANGES, folder.write()?, FileMode::Tree.into())?;

    if matches!(change.edit, Edit::Line(_) | Edit::Rename) {
        let (name, text) = read_shared_file(repository, &old)?;
        let (new_name, text) = match change.edit {
            Edit::Line(line) => {
                let edit = |(at, old): (usize, &str)| {
                    if at == usize::from(line) * SPACING {
                        edited_line(change) + "\n"
                    } else {
                        format!("{old}\n")
                    }
                };
                (name, text.lines().enumerate().map(edit).collect())
            }
            _ => (SHARED[1], text),
        };
        tree.remove(name)?;
        tree.insert(new_name, repository.blob(text.as_bytes())?, FileMode::Blob.into())?;
    }
    let date = FIRST_DATE + 1 + i64::from(change.branch.0) * 2000 + i64::from(change.number);
    Ok(commit(
        repository,
        &format!("Change {} of {branch}\n", change.number + 1),
        date,
        tree.write()?,
        &[&parent],
    )?)
}
