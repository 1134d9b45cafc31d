//! The `packed-refs` file.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::RefError;
use super::disk::AtPath;
use crate::CommitId;

const HEADER: &str = "# pack-refs with:";
const HEX: usize = 40;

/// A ref's value, and what it peels to if it is an annotated tag.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) id: CommitId,
    pub(super) peeled: Option<CommitId>,
}

/// Where one ref is in the file.
struct Record {
    name: Range<usize>,
    /// Its line and the `^` line after it, if any.
    lines: Range<usize>,
}

/// The file as it was at one instant. Names stay bytes, because other refs need not be UTF-8.
pub(super) struct Packed {
    path: PathBuf,
    text: Vec<u8>,
    /// Sorted by name.
    records: Vec<Record>,
    /// The header's promises about peeling. Our entries keep the strongest, so these carry over.
    peeling: &'static str,
}

impl Packed {
    pub(super) fn path(common_dir: &Path) -> PathBuf {
        common_dir.join("packed-refs")
    }

    pub(super) fn read(common_dir: &Path) -> Result<Self, RefError> {
        let path = Self::path(common_dir);
        Self::parse(common_dir, fs::read(&path).if_present(&path)?.unwrap_or_default())
    }

    pub(super) fn parse(common_dir: &Path, text: Vec<u8>) -> Result<Self, RefError> {
        let path = Self::path(common_dir);
        let mut records: Vec<Record> = Vec::new();
        let mut traits = Vec::new();
        let mut end = 0;
        for (index, line) in text.split_inclusive(|byte| *byte == b'\n').enumerate() {
            let start = end;
            end += line.len();
            let content = line.trim_ascii_end();
            match (content, records.last_mut()) {
                ([], _) => {}
                ([b'#', ..], None) => traits.extend(content.split(|byte| *byte == b' ')),
                ([b'^', hex @ ..], Some(tag)) if hex.len() == HEX => tag.lines.end = end,
                _ if content.get(HEX) == Some(&b' ') && line.ends_with(b"\n") => {
                    let name = start + HEX + 1..start + content.len();
                    records.push(Record { name, lines: start..end });
                }
                _ => {
                    let why = format!("line {} is not a ref", index + 1);
                    return Err(RefError::Damaged { path, why });
                }
            }
        }
        records.sort_by_key(|record| &text[record.name.clone()]);
        let has = |word: &str| traits.contains(&word.as_bytes());
        let peeling = match (records.is_empty() || has("fully-peeled"), has("peeled")) {
            (true, _) => " peeled fully-peeled",
            (false, true) => " peeled",
            (false, false) => "",
        };
        Ok(Self { path, text, records, peeling })
    }

    fn name(&self, record: &Record) -> &[u8] {
        &self.text[record.name.clone()]
    }

    fn id(&self, record: &Record) -> Result<CommitId, RefError> {
        let hex = &self.text[record.lines.start..][..HEX];
        String::from_utf8_lossy(hex).parse().map_err(|_| RefError::Damaged {
            path: self.path.clone(),
            why: format!("{} has no valid id", String::from_utf8_lossy(self.name(record))),
        })
    }

    /// The records from `name` on.
    fn starting_at(&self, name: &str) -> &[Record] {
        &self.records[self.records.partition_point(|record| self.name(record) < name.as_bytes())..]
    }

    pub(super) fn get(&self, name: &str) -> Result<Option<CommitId>, RefError> {
        let found = self.starting_at(name).first().filter(|r| self.name(r) == name.as_bytes());
        found.map(|record| self.id(record)).transpose()
    }

    /// The refs under `prefix` whose names are UTF-8.
    pub(super) fn list(&self, prefix: &str) -> Result<Vec<(&str, CommitId)>, RefError> {
        self.starting_at(prefix)
            .iter()
            .take_while(|record| self.name(record).starts_with(prefix.as_bytes()))
            .filter_map(|record| Some((str::from_utf8(self.name(record)).ok()?, record)))
            .map(|(name, record)| Ok((name, self.id(record)?)))
            .collect()
    }

    /// The file's text with these refs set or removed.
    pub(super) fn edited(&self, edits: &BTreeMap<&str, Option<Entry>>) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.text.len() + 128 * edits.len());
        text.extend(format!("{HEADER}{} sorted \n", self.peeling).bytes());
        let copy = |text: &mut Vec<u8>, record: &Record| {
            let lines = self.text[record.lines.clone()].split(|byte| *byte == b'\n');
            for line in lines.map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()) {
                text.extend_from_slice(line);
                text.push(b'\n');
            }
        };
        let mut rest = self.records.iter().peekable();
        for (name, entry) in edits {
            while let Some(record) = rest.next_if(|record| self.name(record) <= name.as_bytes()) {
                if self.name(record) != name.as_bytes() {
                    copy(&mut text, record);
                }
            }
            if let Some(Entry { id, peeled }) = entry {
                text.extend(format!("{id} {name}\n").bytes());
                text.extend(peeled.map(|id| format!("^{id}\n")).unwrap_or_default().bytes());
            }
        }
        rest.for_each(|record| copy(&mut text, record));
        text
    }
}
