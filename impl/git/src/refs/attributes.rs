//! Tells, without starting git, that files in a work tree do not have some attributes.
//!
//! A rule that is not plainly beside the point is taken to apply, which only sends the work to git.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use super::Location;

/// Whether a rule for one of `paths` may set an attribute that holds one of `words`.
pub(super) fn may_be_set(work_tree: &Location, paths: &[&Path], words: &[&str]) -> bool {
    if paths.is_empty() {
        return false;
    }
    let Ok(config) = work_tree.config() else { return true };
    let info = work_tree.common_dir().join("info/attributes");
    let general = [info, config.attributes_file(), "/etc/gitattributes".into()];
    // The system's rules are under git's prefix, unless that is `/usr`.
    let programs = env::var_os("PATH").unwrap_or_default();
    let prefixed = env::split_paths(&programs).map(|bin| bin.join("../etc/gitattributes"));
    let folders = BTreeSet::from_iter(paths.iter().flat_map(|path| path.ancestors().skip(1)));
    let files = folders.iter().map(|folder| work_tree.top().join(folder).join(".gitattributes"));
    // In one case, since `core.ignoreCase` may be on.
    let extensions = BTreeSet::from_iter(paths.iter().filter_map(|path| {
        Some(path.file_name()?.to_string_lossy().rsplit_once('.')?.1.to_ascii_lowercase())
    }));
    files.chain(general).chain(prefixed).flat_map(fs::read).any(|rules| {
        String::from_utf8_lossy(&rules).lines().any(|rule| may_set(rule, &extensions, words))
    })
}

fn may_set(rule: &str, extensions: &BTreeSet<String>, words: &[&str]) -> bool {
    let mut fields = rule.split_ascii_whitespace();
    let Some(pattern) = fields.next().filter(|it| !it.starts_with('#')) else { return false };
    let is_for_other_files = pattern.strip_prefix("*.").is_some_and(|extension| {
        extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && !extensions.contains(&extension.to_ascii_lowercase())
    });
    // By itself, `text=auto` changes no file that is as it was stored.
    let mut set = fields.filter(|field| !field.starts_with('-') && *field != "text=auto");
    !is_for_other_files && set.any(|field| words.iter().any(|word| field.contains(word)))
}
