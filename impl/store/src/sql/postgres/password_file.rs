//! libpq's password file, usually `~/.pgpass`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Whether others may use the file, for which libpq passes it over.
pub(super) fn is_exposed(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|file| file.permissions().mode() & 0o077 != 0)
}

/// Takes one field off the front of a line, in which `\` escapes the next byte.
fn field(line: &mut &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    while let Some(&byte) = line.split_off_first() {
        match byte {
            b':' => break,
            b'\\' => field.push(*line.split_off_first().unwrap_or(&byte)),
            _ => field.push(byte),
        }
    }
    field
}

/// The password in the first line that matches this host, port, database and user.
pub(super) fn find(file: &Path, wanted: [&str; 4]) -> Option<Vec<u8>> {
    let text = (file.is_file() && !is_exposed(file)).then(|| fs::read(file).ok())??;
    let mut lines = text.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
    lines.find_map(|line| {
        let line = &mut line.strip_suffix(b"\r").unwrap_or(line);
        let matches = wanted.iter().all(|wanted| {
            let is_any = line.starts_with(b"*:");
            field(line) == wanted.as_bytes() || is_any
        });
        matches.then(|| field(line))
    })
}
