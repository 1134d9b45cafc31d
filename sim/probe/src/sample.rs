//! Builds the repository that is probed when the user brings none.

use std::path::Path;

use crate::Error;
use crate::git::{EMAIL, Git, NAME};

/// `layer-1` … `layer-N` hold one commit each. `main` has moved on by one, and is checked out.
pub(crate) fn build(directory: &Path, layers: usize) -> Result<(), Error> {
    let mut stream = commit("main", "base", None);
    let mut parent = "main".to_owned();
    for layer in (1..=layers).map(|number| format!("layer-{number}")) {
        stream += &commit(&layer, &layer, Some(&parent));
        parent = layer;
    }
    stream += &commit("main", "trunk", None);

    let git = Git::in_copy(directory);
    git.text(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
    git.text(&["config", "user.name", NAME])?;
    git.text(&["config", "user.email", EMAIL])?;
    git.text(&["config", "commit.gpgSign", "false"])?;
    git.text_from(&["fast-import", "--quiet"], &stream)?;
    git.text(&["reset", "--quiet", "--hard"]).map(drop)
}

fn commit(branch: &str, name: &str, parent: Option<&str>) -> String {
    let parent = parent.map(|parent| format!("refs/heads/{parent}"));
    adding_a_file(&format!("refs/heads/{branch}"), &format!("{name}.txt"), parent.as_deref())
}

/// The `git fast-import` text of a commit, marked `:1`, that adds one file.
pub(crate) fn adding_a_file(reference: &str, file: &str, parent: Option<&str>) -> String {
    let from = parent.map(|parent| format!("from {parent}\n")).unwrap_or_default();
    format!(
        "commit {reference}\nmark :1\ncommitter {NAME} <{EMAIL}> 1700000000 +0000\n\
         data <<END\nAdd {file}\nEND\n{from}M 100644 inline {file}\ndata <<END\n{file}\nEND\n\n"
    )
}
