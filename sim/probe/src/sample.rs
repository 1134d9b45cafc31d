//! Builds the repositories that are probed when the user brings none.

use std::fmt::Write;
use std::path::Path;

use crate::Error;
use crate::git::{EMAIL, Git, NAME};

/// A file's name and its one line, or `None` to delete it.
pub(crate) type Edit<'a> = (&'a str, Option<&'a str>);

/// `layer-1` … `layer-N` hold one commit each. `main` has moved on by one.
pub(crate) fn stack(layers: usize) -> String {
    let mut stream = adding_a_file("refs/heads/main", "base.txt", None);
    let mut parent = "refs/heads/main".to_owned();
    for layer in (1..=layers).map(|number| format!("layer-{number}")) {
        let branch = format!("refs/heads/{layer}");
        stream += &adding_a_file(&branch, &format!("{layer}.txt"), Some(&parent));
        parent = branch;
    }
    stream + &adding_a_file("refs/heads/main", "trunk.txt", None)
}

/// A repository with the commits of a `git fast-import` text, and `main` checked out.
pub(crate) fn build(directory: &Path, stream: &str) -> Result<(), Error> {
    let git = Git::in_copy(directory);
    git.text(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
    git.text(&["config", "user.name", NAME])?;
    git.text(&["config", "user.email", EMAIL])?;
    git.text(&["config", "commit.gpgSign", "false"])?;
    git.text_from(&["fast-import", "--quiet"], stream)?;
    git.text(&["reset", "--quiet", "--hard"]).map(drop)
}

pub(crate) fn adding_a_file(reference: &str, file: &str, parent: Option<&str>) -> String {
    commit(reference, &format!("Add {file}"), parent, &[(file, Some(file))])
}

/// The `git fast-import` text of a commit, marked `:1`. Without a parent it extends the ref.
pub(crate) fn commit(
    reference: &str,
    subject: &str,
    parent: Option<&str>,
    edits: &[Edit],
) -> String {
    let mut text = format!(
        "commit {reference}\nmark :1\ncommitter {NAME} <{EMAIL}> 1700000000 +0000\n\
         data <<END\n{subject}\nEND\n"
    );
    text.extend(parent.map(|parent| format!("from {parent}\n")));
    for (file, line) in edits {
        let _infallible = match line {
            Some(line) => writeln!(text, "M 100644 inline {file}\ndata <<END\n{line}\nEND"),
            None => writeln!(text, "D {file}"),
        };
    }
    text + "\n"
}
