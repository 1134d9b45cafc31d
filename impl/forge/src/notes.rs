//! Copies notes to rewritten commits, with the command that `git rebase` runs for it.

use std::io::{self, Seek, Write};
use std::process::Stdio;

use stackwright_git::refs::{Location, RefError};

/// Whether any notes ref is named for copying. By default none is.
pub(crate) fn are_copied(location: &Location) -> Result<bool, RefError> {
    Ok(std::env::var_os("GIT_NOTES_REWRITE_REF").is_some()
        || location.config()?.text("notes.rewriteref").is_some())
}

/// Each line of `pairs` is an old commit and its copy. git applies `notes.rewrite.rebase` and
/// `notes.rewriteMode`. It leaves a note alone that is there already, so a repeat adds nothing.
pub(crate) fn copy(location: &Location, pairs: &str) -> io::Result<()> {
    // Unlike a pipe, a file gives git every pair even if we are killed.
    let mut input = tempfile::tempfile()?;
    input.write_all(pairs.as_bytes())?;
    input.rewind()?;
    let mut git = location.git(&["notes", "copy", "--for-rewrite=rebase"]);
    // A rebase too ignores how this ends.
    git.stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).status().map(drop)
}
