//! Looks up a file's attributes in a tree.

use git2::{
    AttrCheckFlags, AttrValue, Config, Index, IndexEntry, IndexTime, ObjectType, Odb, Oid,
    Repository,
};

use crate::history::error::Result;
use crate::history::objects::Objects;
use crate::history::tree;

pub(super) const FILE_NAME: &[u8] = b".gitattributes";
/// Makes libgit2 forget all weaker rules, among them any that it found in the user's home.
const RESET: &[u8] = b"* !merge !conflict-marker-size";

/// The state of an attribute that is specified.
pub(super) enum Value {
    Set,
    Unset,
    Text(String),
}

/// A folder and the text of its attributes file.
type Rules<'a> = (&'a [u8], Vec<u8>);

/// The `merge` attribute of `path`, by the rules in the tree `root`.
pub(super) fn merge(objects: &mut Objects<'_>, root: Oid, path: &[u8]) -> Result<Option<Value>> {
    // `binary` is a macro that unsets it.
    if !mention(objects, root, path, &["merge", "binary"])? {
        return Ok(None);
    }
    value(objects, root, path, "merge")
}

pub(super) fn marker_size(objects: &mut Objects<'_>, root: Oid, path: &[u8]) -> Result<u32> {
    let size = match value(objects, root, path, "conflict-marker-size")? {
        Some(Value::Text(size)) => size.parse().ok().filter(|&size| size > 0),
        Some(Value::Set | Value::Unset) | None => None,
    };
    Ok(size.unwrap_or(7))
}

/// Whether any rules that could bear on `path` hold one of `words`. This is far cheaper than matching.
pub(super) fn mention(
    objects: &mut Objects<'_>,
    root: Oid,
    path: &[u8],
    words: &[&str],
) -> Result<bool> {
    let holds_one = |rules: &[u8]| {
        let rules = String::from_utf8_lossy(rules);
        words.iter().any(|word| rules.contains(word))
    };
    for folder in tree::folders_above(path).chain([&[][..]]) {
        if holds_one(&rules_in(objects, root, folder)?) {
            return Ok(true);
        }
    }
    let settings = objects.settings();
    Ok(holds_one(&settings.user_attributes) || holds_one(&settings.repository_attributes))
}

fn value(objects: &mut Objects<'_>, root: Oid, path: &[u8], name: &str) -> Result<Option<Value>> {
    let settings = objects.settings();
    let top = [RESET, &settings.user_attributes, &rules_in(objects, root, &[])?].join(&b'\n');
    if !settings.repository_attributes.is_empty() {
        // `info/attributes` outranks every folder's file, but may use the top one's macros.
        let rules = [&top, RESET, &settings.repository_attributes].join(&b'\n');
        if let Some(value) = look_up(&[(&[], rules)], path, name)? {
            return Ok(Some(value));
        }
    }
    let mut rules = vec![(&[][..], top)];
    for folder in tree::folders_above(path) {
        rules.push((folder, rules_in(objects, root, folder)?));
    }
    look_up(&rules, path, name)
}

fn rules_in(objects: &mut Objects<'_>, root: Oid, folder: &[u8]) -> Result<Vec<u8>> {
    match tree::look_up(objects, root, &tree::join(folder, FILE_NAME), false)? {
        Some(file) if file.is_regular() => Ok(objects.read(file.id, ObjectType::Blob)?.to_vec()),
        Some(_) | None => Ok(Vec::new()),
    }
}

/// Has libgit2 match `path`, in a repository in memory that holds nothing but `rules`.
fn look_up(rules: &[Rules<'_>], path: &[u8], name: &str) -> Result<Option<Value>> {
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
        name,
        AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM,
    )?;
    Ok(match AttrValue::always_bytes(value) {
        AttrValue::True => Some(Value::Set),
        AttrValue::False => Some(Value::Unset),
        AttrValue::String(text) => Some(Value::Text(text.to_owned())),
        AttrValue::Bytes(text) => Some(Value::Text(String::from_utf8_lossy(text).into_owned())),
        AttrValue::Unspecified => None,
    })
}
