//! Commands for a person to paste into a shell.

/// A command, with each word quoted as a POSIX shell needs.
pub(crate) fn command_line(program: &[&str], arguments: &[impl AsRef<str>]) -> String {
    let words = program.iter().copied().chain(arguments.iter().map(AsRef::as_ref));
    // Quoting fails only on a NUL byte, which no path or ref name can hold.
    shlex::try_join(words).unwrap_or_default()
}
