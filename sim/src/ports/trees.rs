//! Real trees for the model's.
//!
//! Each change has a file under `changes/` that says what it is. Some also edit a line of a shared
//! file, or rename it, which gives rebases real three-way merges, conflicts and renames to handle.

use std::collections::hash_map::Entry;
use std::fmt::Write;

use foldhash::HashMap;
use git2::{FileMode, Oid, Repository, Signature, Time, Tree};
use stackwright_git::{ToOid, commit_id};
use stackwright_model::internals::{Branch, Change, Definition, Files, LINES, Origin, Path};
use stackwright_model::{Edit, Scenario};
use stackwright_node::{CommitId, PortError};

const CHANGES: &str = "changes";
const SHARED: [&str; 2] = ["shared.txt", "renamed.txt"];
/// Edits this far apart merge cleanly, and leave the file similar enough to be followed when renamed.
const SPACING: usize = 5;
const FIRST_DATE: i64 = 1_600_000_000;

fn file_name(change: &Change) -> String {
    format!("{}-{}.json", change.branch.0, change.number)
}

fn shared_text(files: &Files) -> String {
    let mut text = String::new();
    for line in 0..LINES {
        let _ = match files.get(&Path::Line(line)) {
            Some(editor) => writeln!(text, "set by {}", file_name(editor)),
            None => writeln!(text, "setting {line}"),
        };
        for filler in 1..SPACING {
            let _ = writeln!(text, "about setting {line}, part {filler}");
        }
    }
    text
}

/// Reads trees, and each blob only once.
#[derive(Default)]
pub(crate) struct Reader {
    changes: HashMap<Oid, Change>,
    lines: HashMap<Oid, Files>,
}

impl Reader {
    pub(crate) fn files(
        &mut self,
        repository: &Repository,
        tree: &Tree<'_>,
    ) -> Result<Files, PortError> {
        let mut shared =
            SHARED.into_iter().filter_map(|name| Some((name, tree.get_name(name)?.id())));
        let (Some((name, blob)), None) = (shared.next(), shared.next()) else {
            return Err(PortError::new("a tree does not have exactly one shared file"));
        };
        let mut files = match self.lines.entry(blob) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new
                .insert(read_lines(str::from_utf8(repository.find_blob(blob)?.content())?)?)
                .clone(),
        };
        files.extend((name == SHARED[1]).then_some((Path::Name, Change::RENAME)));
        let folder =
            tree.get_name(CHANGES).map(|entry| repository.find_tree(entry.id())).transpose()?;
        for blob in folder.iter().flat_map(|folder| folder.iter().map(|entry| entry.id())) {
            let change = match self.changes.entry(blob) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let (branch, number, revision, edit) =
                        serde_json::from_slice(repository.find_blob(blob)?.content())?;
                    *new.insert(Change { branch: Branch(branch), number, revision, edit })
                }
            };
            files.insert(Path::File(change.branch, change.number), change);
        }
        Ok(files)
    }
}

fn read_lines(text: &str) -> Result<Files, PortError> {
    let editor = |(line, text): (u8, &str)| {
        let (branch, number) =
            text.strip_prefix("set by ")?.strip_suffix(".json")?.split_once('-')?;
        let (branch, number) = (Branch(branch.parse().ok()?), number.parse().ok()?);
        Some((Path::Line(line), Change { branch, number, revision: 0, edit: Edit::Line(line) }))
    };
    let files = (0..LINES).zip(text.lines().step_by(SPACING)).filter_map(editor).collect();
    if shared_text(&files) == text {
        Ok(files)
    } else {
        Err(PortError::new("the shared file is garbled"))
    }
}

fn write_tree(repository: &Repository, files: &Files) -> Result<Oid, PortError> {
    let (mut tree, mut folder) = (repository.treebuilder(None)?, repository.treebuilder(None)?);
    let name = SHARED[usize::from(files.contains_key(&Path::Name))];
    tree.insert(name, repository.blob(shared_text(files).as_bytes())?, FileMode::Blob.into())?;
    for (_, change) in files.iter().filter(|(path, _)| matches!(path, Path::File(..))) {
        let text =
            serde_json::to_vec(&(change.branch.0, change.number, change.revision, change.edit))?;
        folder.insert(file_name(change), repository.blob(&text)?, FileMode::Blob.into())?;
    }
    if !folder.is_empty() {
        tree.insert(CHANGES, folder.write()?, FileMode::Tree.into())?;
    }
    Ok(tree.write()?)
}

/// Writes a commit that a person made. Amending keeps the subject and the date, as
/// `git commit --amend` does.
pub(crate) fn write_commit(
    repository: &Repository,
    scenario: &Scenario,
    commit: &Definition,
    parents: &[CommitId],
) -> Result<CommitId, PortError> {
    let numbers =
        Vec::from_iter(commit.parts.iter().map(|part| (part.number + 1).to_string())).join(", ");
    let message = match commit.origin {
        Origin::Root => "Start the project\n".to_owned(),
        Origin::Change(change) => format!("Change {numbers} of {}\n", scenario.name(change.branch)),
        Origin::Squash(branch, _) => format!("Changes {numbers} of {}\n", scenario.name(branch)),
        // Two layers' merges must not pass for versions of one commit.
        Origin::Merge(base, _) => format!("Merge {} into {}\n", scenario.name(base), parents[0]),
    };
    let age = commit
        .parts
        .first()
        .map_or(0, |it| 1 + i64::from(it.branch.0) * 2000 + i64::from(it.number));
    let author =
        Signature::new("Simulated user", "user@example.invalid", &Time::new(FIRST_DATE + age, 0))?;
    let tree = repository.find_tree(write_tree(repository, &commit.files)?)?;
    let parents =
        parents.iter().map(|it| repository.find_commit(it.oid())).collect::<Result<Vec<_>, _>>()?;
    Ok(commit_id(repository.commit(
        None,
        &author,
        &author,
        &message,
        &tree,
        &Vec::from_iter(&parents),
    )?))
}
