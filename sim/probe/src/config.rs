//! Rewrites a repository's settings so that none leads back to it.

use crate::Error;
use crate::git::Git;

/// Background work would add steps that come and go, and daemons that outlive the command.
pub(crate) const NO_BACKGROUND_WORK: [(&str, &str); 3] =
    [("gc.auto", "0"), ("maintenance.auto", "false"), ("core.fsmonitor", "false")];

/// The repository's own settings, with included files spelled out.
pub(crate) struct Config {
    entries: Vec<(String, String)>,
    /// The remotes that had a URL, which has been dropped.
    pub(crate) remotes: Vec<String>,
}

impl Config {
    pub(crate) fn read(git: Git) -> Result<Self, Error> {
        let listing = git.text(&["config", "--list", "--includes", "--show-scope", "-z"])?;
        let mut config = Self { entries: Vec::new(), remotes: Vec::new() };
        let mut fields = listing.split('\0');
        while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
            // A key with no value means true.
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            match split(key) {
                _ if !matches!(scope, "local" | "worktree") => {}
                ("remote", Some(name), "url" | "pushurl") => config.remotes.push(name.to_owned()),
                ("include" | "includeif" | "url", ..)
                | ("core", None, "worktree" | "bare")
                | ("extensions", None, "worktreeconfig") => {}
                _ => config.add(key, value),
            }
        }
        config.remotes.sort();
        config.remotes.dedup();
        Ok(config)
    }

    pub(crate) fn add(&mut self, key: &str, value: &str) {
        self.entries.push((key.to_owned(), value.to_owned()));
    }

    pub(crate) fn to_text(&self) -> String {
        let entry = |(key, value): &(String, String)| {
            let (section, subsection, name) = split(key);
            let subsection = subsection.map(|text| format!(" {}", quote(text))).unwrap_or_default();
            format!("[{section}{subsection}]\n\t{name} = {}\n", quote(value))
        };
        self.entries.iter().map(entry).collect()
    }
}

/// Only the subsection, in the middle, may hold dots.
fn split(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or(("", key));
    match rest.rsplit_once('.') {
        Some((subsection, name)) => (section, Some(subsection), name),
        None => (section, None, rest),
    }
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
