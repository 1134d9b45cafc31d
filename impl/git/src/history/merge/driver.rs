//! Merge drivers: which one a file's attributes name, and running one that the user defined.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use stackwright_node::inline;

use super::attributes::Value;
use crate::history::error::{HistoryError, Result};
use crate::refs::{Config, Location};

/// What `%S`, `%X` and `%Y` stand for. They only label conflict markers.
const LABELS: [&[u8]; 3] = [b"base", b"HEAD", b"theirs"];

#[derive(Clone, Copy)]
pub(super) enum Driver<'a> {
    Text,
    /// Keeps both sides' lines where they conflict.
    Union,
    /// Changes on both sides conflict.
    Refuse,
    Custom(Custom<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Custom<'a> {
    name: &'a str,
    command: &'a str,
}

/// The settings under `merge.NAME`.
#[derive(Default)]
struct Definition {
    command: Option<String>,
    /// The driver that merges merge bases in its place.
    recursive: Option<String>,
}

#[derive(Default)]
pub(in crate::history) struct Drivers {
    default: Option<String>,
    defined: BTreeMap<String, Definition>,
}

impl Drivers {
    pub(in crate::history) fn configured(config: &Config) -> Self {
        let names = config.keys().filter_map(|key| key.strip_prefix("merge.")?.rsplit_once('.'));
        let define = |(name, _): (&str, _)| {
            let text = |key| config.text(&format!("merge.{name}.{key}")).map(str::to_owned);
            (name.to_owned(), Definition { command: text("driver"), recursive: text("recursive") })
        };
        let default = config.text("merge.default").map(str::to_owned);
        Self { default, defined: names.map(define).collect() }
    }

    /// The driver for a file with this `merge` attribute.
    pub(super) fn choose(&self, attribute: Option<&Value>, among_bases: bool) -> Driver<'_> {
        let name = match attribute {
            Some(Value::Set) => return Driver::Text,
            Some(Value::Unset) => return Driver::Refuse,
            Some(Value::Text(name)) => Some(name),
            None => self.default.as_ref(),
        };
        let Some(name) = name else { return Driver::Text };
        let stand_in = self.defined.get(name).and_then(|found| found.recursive.as_ref());
        let name = stand_in.filter(|_| among_bases).unwrap_or(name);
        match (self.defined.get_key_value(name), name.as_str()) {
            (Some((name, Definition { command: Some(command), .. })), _) => {
                Driver::Custom(Custom { name, command })
            }
            // git too stops at a driver with no command.
            (Some(_), _) | (None, "binary") => Driver::Refuse,
            (None, "union") => Driver::Union,
            // git merges as text under a name that no driver has.
            (None, _) => Driver::Text,
        }
    }
}

impl Custom<'_> {
    /// Merges the base, ours and theirs of `path`. Gives the result, and whether it is clean.
    pub(super) fn run(
        self,
        location: &Location,
        path: &[u8],
        marker_size: u32,
        contents: [&[u8]; 3],
    ) -> Result<(Vec<u8>, bool)> {
        // git puts these files in the work tree, where a kill would leave them.
        let place = plain_temporary_folder();
        let folder = tempfile::tempdir_in(&place).map_err(HistoryError::io(&place))?;
        let files = ["base", "ours", "theirs"].map(|name| folder.path().join(name));
        for (file, content) in files.iter().zip(contents) {
            fs::write(file, content).map_err(HistoryError::io(file))?;
        }
        // A pipe would stay open for as long as a background job lives.
        let log = folder.path().join("log");
        let output = fs::File::create(&log).map_err(HistoryError::io(&log))?;
        let mut shell = location.command("/bin/sh");
        shell.arg("-c").arg(self.expanded(path, marker_size, &files));
        shell.stdout(output.try_clone().map_err(HistoryError::io(&log))?).stderr(output);
        let status = shell.status().map_err(HistoryError::io(Path::new("/bin/sh")))?;
        let failure = |why: String| {
            let (name, path) = (inline(self.name), inline(String::from_utf8_lossy(path)));
            HistoryError::Config(format!("the merge driver `{name}` failed on {path}: {why}"))
        };
        // gitattributes(5): a status above 128 is a failure, and not a conflict.
        if status.code().is_none_or(|code| code > 128) {
            let said = fs::read(&log).unwrap_or_default();
            let said = String::from_utf8_lossy(&said);
            let last_words = said.trim().lines().last().map(|line| format!(" ({})", inline(line)));
            return Err(failure(format!("{status}{}", last_words.unwrap_or_default())));
        }
        let merged = fs::read(&files[1]).map_err(|why| failure(format!("no result: {why}")))?;
        Ok((merged, status.success()))
    }

    /// One pass, so that a `%` in a path is never taken for a placeholder.
    fn expanded(self, path: &[u8], marker_size: u32, files: &[PathBuf; 3]) -> OsString {
        let mut line = Vec::new();
        let mut rest = self.command.bytes().peekable();
        while let Some(byte) = rest.next() {
            let file = |which: usize| files[which].as_os_str().as_bytes().to_vec();
            let text = match rest.peek().filter(|_| byte == b'%') {
                Some(b'O') => file(0),
                Some(b'A') => file(1),
                Some(b'B') => file(2),
                Some(b'L') => marker_size.to_string().into_bytes(),
                Some(b'P') => quoted(path),
                Some(b'S') => quoted(LABELS[0]),
                Some(b'X') => quoted(LABELS[1]),
                Some(b'Y') => quoted(LABELS[2]),
                Some(b'%') => vec![b'%'],
                Some(_) | None => {
                    line.push(byte);
                    continue;
                }
            };
            line.extend(text);
            rest.next();
        }
        OsString::from_vec(line)
    }
}

/// One word for the shell, quoted as git quotes it.
fn quoted(text: &[u8]) -> Vec<u8> {
    let mut word = vec![b'\''];
    for &byte in text {
        match byte {
            b'\'' | b'!' => word.extend([b'\'', b'\\', byte, b'\'']),
            _ => word.push(byte),
        }
    }
    word.push(b'\'');
    word
}

/// git's names for the three files need no quotes, so commands use them with and without.
fn plain_temporary_folder() -> PathBuf {
    let usual = std::env::temp_dir();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte);
    let fits = usual.is_absolute() && usual.as_os_str().as_bytes().iter().all(is_plain);
    if fits { usual } else { "/tmp".into() }
}
