//! Reads refs that are files of their own, over those in `packed-refs`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use super::disk::{self, AtPath};
use super::packed::Packed;
use super::{RefError, name};
use crate::CommitId;

/// git follows this many symbolic refs in a row.
const MAX_DEPTH: usize = 5;

/// What a loose ref, or `HEAD`, holds.
pub(super) enum Loose {
    Direct(CommitId),
    Symbolic(String),
}

pub(super) fn read_file(path: &Path) -> Result<Option<Loose>, RefError> {
    // Ref files appear whole, by rename, so one read gets all of one.
    let mut buffer = [0; 4096];
    let length = match File::open(path).and_then(|mut file| file.read(&mut buffer)) {
        Err(error) if error.kind() == ErrorKind::IsADirectory => None,
        other => other.if_present(path)?,
    };
    let Some(length) = length else { return Ok(None) };
    let text = String::from_utf8_lossy(&buffer[..length]);
    if let Some(target) = text.strip_prefix("ref:") {
        return Ok(Some(Loose::Symbolic(target.trim_ascii().to_owned())));
    }
    match text.split_ascii_whitespace().next().map(str::parse) {
        Some(Ok(id)) => Ok(Some(Loose::Direct(id))),
        _ => Err(RefError::Damaged { path: path.to_owned(), why: "it holds no commit id".into() }),
    }
}

/// Where a chain of symbolic refs ends.
pub(super) struct Resolved {
    pub(super) name: String,
    /// The symbolic refs on the way.
    pub(super) aliases: Vec<String>,
    pub(super) loose: Option<CommitId>,
}

impl Resolved {
    /// `packed` must be read after the loose file: packing writes it before deleting that file.
    pub(super) fn value(&self, packed: &Packed) -> Result<Option<CommitId>, RefError> {
        self.loose.map_or_else(|| packed.get(&self.name), |id| Ok(Some(id)))
    }
}

/// Follows symbolic refs from `start`, and calls `before_reading` with each name on the way.
pub(super) fn resolve(
    common_dir: &Path,
    start: &str,
    mut before_reading: impl FnMut(&str) -> Result<(), RefError>,
) -> Result<Resolved, RefError> {
    let (mut name, mut aliases) = (start.to_owned(), Vec::new());
    loop {
        before_reading(&name)?;
        let path = common_dir.join(&name);
        match read_file(&path)? {
            None => return Ok(Resolved { name, aliases, loose: None }),
            Some(Loose::Direct(id)) => return Ok(Resolved { name, aliases, loose: Some(id) }),
            Some(Loose::Symbolic(target)) => {
                if aliases.len() == MAX_DEPTH || !name::is_valid(&target) {
                    let why = format!("following it to `{target}` leads to no ref");
                    return Err(RefError::Damaged { path, why });
                }
                aliases.push(std::mem::replace(&mut name, target));
            }
        }
    }
}

pub(super) fn read(common_dir: &Path, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
    let resolved = names.iter().map(|name| resolve(common_dir, name, |_| Ok(())));
    let resolved = resolved.collect::<Result<Vec<_>, _>>()?;
    if resolved.iter().all(|found| found.loose.is_some()) {
        return Ok(resolved.iter().map(|found| found.loose).collect());
    }
    let packed = Packed::read(common_dir)?;
    resolved.iter().map(|found| found.value(&packed)).collect()
}

/// Like git, this leaves out refs that are damaged or lead nowhere.
pub(super) fn list(common_dir: &Path, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
    let mut loose = Vec::new();
    disk::walk(&common_dir.join(prefix), &mut |path| {
        let name = path.strip_prefix(common_dir).ok().and_then(Path::to_str);
        if let Some(name) = name.filter(|name| name::is_valid(name)) {
            match resolve(common_dir, name, |_| Ok(())) {
                Err(RefError::Damaged { .. }) => loose.push((name.to_owned(), None)),
                found => loose.push((name.to_owned(), Some(found?))),
            }
        }
        Ok(())
    })?;
    let packed = Packed::read(common_dir)?;
    let mut refs: BTreeMap<&str, CommitId> = packed.list(prefix)?.into_iter().collect();
    for (name, found) in &loose {
        match found.as_ref().map(|found| found.value(&packed)).transpose()?.flatten() {
            Some(id) => refs.insert(name, id),
            None => refs.remove(name.as_str()),
        };
    }
    Ok(refs.into_iter().map(|(name, id)| (name.to_owned(), id)).collect())
}
