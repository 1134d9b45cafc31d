//! Chooses how a file is merged, from its `merge` attribute.

use git2::{
    AttrCheckFlags, AttrValue, Config, Index, IndexEntry, IndexTime, ObjectType, Odb, Oid,
    Repository,
};

use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::tree;

const FILE_NAME: &[u8] = b".gitattributes";
/// Makes libgit2 forget all weaker rules, among them any that it found in the user's home.
const RESET: &[u8] = b"* !merge";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Driver {
    Text,
    /// Keeps both sides' lines where they conflict.
    Union,
    /// Changes on both sides conflict. This stands for the user's own drivers too, which expect a
    /// work tree, and so are left for `git rebase` to run.
    Refuse,
}

/// A folder and the text of its attributes file.
type Rules<'a> = (&'a [u8], Vec<u8>);

/// The driver for `path`. Like a rebase, which has `ours` checked out, it reads the rules there.
pub(super) fn driver(objects: &mut Objects<'_>, ours: Oid, path: &[u8]) -> Result<Driver> {
    let settings = &objects.settings().drivers;
    let top = [RESET, &settings.user_attributes, &rules_in(objects, ours, &[])?].join(&b'\n');
    let mut name = None;
    if may_name_driver(&settings.repository_attributes) {
        // `info/attributes` outranks every folder's file, but may use the top one's macros.
        name =
            look_up(&[(&[], [&top, RESET, &settings.repository_attributes].join(&b'\n'))], path)?;
    }
    if name.is_none() {
        let mut rules = vec![(&[][..], top)];
        for folder in tree::folders_above(path) {
            rules.push((folder, rules_in(objects, ours, folder)?));
        }
        if may_name_driver(&rules[0].1[RESET.len()..])
            || rules[1..].iter().any(|(_, text)| may_name_driver(text))
        {
            name = look_up(&rules, path)?;
        }
    }
    Ok(match name.as_ref().or(settings.default.as_ref()) {
        Some(name) if name == "binary" || settings.custom.contains(name) => Driver::Refuse,
        Some(name) if name == "union" => Driver::Union,
        // git merges as text under a name that no driver has.
        Some(_) | None => Driver::Text,
    })
}

fn rules_in(objects: &mut Objects<'_>, root: Oid, folder: &[u8]) -> Result<Vec<u8>> {
    match tree::look_up(objects, root, &tree::join(folder, FILE_NAME), false)? {
        Some(file) if file.is_regular() => Ok(objects.read(file.id, ObjectType::Blob)?.to_vec()),
        Some(_) | None => Ok(Vec::new()),
    }
}

fn may_name_driver(rules: &[u8]) -> bool {
    let rules = String::from_utf8_lossy(rules);
    rules.contains("merge") || rules.contains("binary")
}

/// Has libgit2 match `path`, in a repository in memory that holds nothing but `rules`.
fn look_up(rules: &[Rules<'_>], path: &[u8]) -> Result<Option<String>> {
    let odb = Odb::new()?;
    odb.add_new_mempack_backend(1)?;
    let mut index = Index::new()?;
    for (folder, text) in rules {
        let never = IndexTime::new(0, 0);
        index.add(&IndexEntry {
            id: odb.write(ObjectType::Blob, text)?,
            path: String::from_utf8_lossy(&tree::join(folder, FILE_NAME)).into_owned().into_bytes(),
            mode: 0o100_644,
            ctime: never,
            mtime: never,
            dev: 0,
            ino: 0,
            uid: 0,
            gid: 0,
            file_size: 0,
            flags: 0,
            flags_extended: 0,
        })?;
    }
    let repository = Repository::from_odb(odb)?;
    repository.set_config(&Config::new()?)?;
    repository.set_index(&mut index)?;
    let path = String::from_utf8_lossy(path).into_owned();
    let value = repository.get_attr_bytes(
        path.as_ref(),
        "merge",
        AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM,
    )?;
    Ok(match AttrValue::always_bytes(value) {
        AttrValue::True => Some("text".to_owned()),
        AttrValue::False => Some("binary".to_owned()),
        AttrValue::String(name) => Some(name.to_owned()),
        AttrValue::Bytes(name) => Some(String::from_utf8_lossy(name).into_owned()),
        AttrValue::Unspecified => None,
    })
}
