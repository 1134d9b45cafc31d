//! Which branches people share, so that they outlive any one change.

use std::collections::BTreeSet;

use globset::{Glob, GlobMatcher};

const NAMES: [&str; 15] = [
    "main",
    "master",
    "trunk",
    "develop",
    "development",
    "dev",
    "devel",
    "next",
    "stable",
    "staging",
    "production",
    "prod",
    "release",
    "maint",
    "gh-pages",
];
const FOLDERS: [&str; 6] = ["release/", "releases/", "stable/", "maint/", "support/", "lts/"];
/// The words that stand before or after a version, as in `release-1.2` and `3.1-stable`.
const SERIES: [&str; 4] = ["release", "stable", "maint", "lts"];

/// A set of branches that are never rewritten or deleted unless a person names them as layers.
#[derive(Clone, Debug)]
pub struct LongLived {
    has_usual: bool,
    names: BTreeSet<String>,
    patterns: Vec<GlobMatcher>,
}

/// A pattern of branch names that is no glob.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not a pattern of branch names: {why}", .pattern.escape_debug())]
pub struct InvalidPattern {
    pattern: String,
    why: String,
}

impl LongLived {
    /// No branch.
    pub fn none() -> Self {
        Self { has_usual: false, names: BTreeSet::new(), patterns: Vec::new() }
    }

    /// The branches whose names say so: `main`, `develop`, `release/*`, `1.x` and their like.
    pub fn usual() -> Self {
        Self { has_usual: true, ..Self::none() }
    }

    /// Adds the branches that match these globs. As in `git branch --list`, `*` matches slashes too.
    pub fn with_patterns(
        mut self,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, InvalidPattern> {
        for pattern in patterns {
            let pattern = pattern.as_ref();
            let glob = Glob::new(short(pattern)).map_err(|error| InvalidPattern {
                pattern: pattern.to_owned(),
                why: error.kind().to_string(),
            })?;
            self.patterns.push(glob.compile_matcher());
        }
        Ok(self)
    }

    /// Adds exactly these branches.
    #[must_use]
    pub fn with_names(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.names.extend(names.into_iter().map(|name| short(name.as_ref()).to_owned()));
        self
    }

    /// Whether a branch is one of them. An alias must be followed first.
    pub fn contains(&self, branch: &str) -> bool {
        let branch = short(branch);
        self.has_usual && is_usual(branch)
            || self.names.contains(branch)
            || self.patterns.iter().any(|pattern| pattern.is_match(branch))
    }
}

fn short(branch: &str) -> &str {
    branch.strip_prefix("refs/heads/").unwrap_or(branch)
}

fn is_usual(branch: &str) -> bool {
    let is_series = |word: &&str| {
        let after = branch.strip_prefix(word).and_then(|rest| rest.strip_prefix('-'));
        let before = branch.strip_suffix(word).and_then(|rest| rest.strip_suffix('-'));
        after.or(before).is_some_and(is_version)
    };
    NAMES.contains(&branch)
        || FOLDERS.iter().any(|folder| branch.starts_with(folder))
        || SERIES.iter().any(is_series)
        // Bare numbers, as in `1234` or `2024-01-31`, more often name an issue or a day's work.
        || is_version(branch) && (branch.contains('.') || branch.starts_with('v'))
}

/// As in `2`, `v2.3`, `1.x` and `7-0`.
fn is_version(text: &str) -> bool {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = text.strip_prefix('v').unwrap_or(text).split(['.', '-']);
    parts.next().is_some_and(is_number) && parts.all(|part| part == "x" || is_number(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_lines_are_usual_and_topics_are_not() {
        let shared = "main develop gh-pages release/1.0 releases/a/b lts/jod release-1.2 stable-2 \
                      maint-v2.39 1.x v2.3 v2 2.0.x 3.1-stable 7-0-stable refs/heads/next";
        for branch in shared.split(' ') {
            assert!(LongLived::usual().contains(branch), "{branch}");
            assert!(!LongLived::none().contains(branch), "{branch}");
        }
        let topics = "release-notes hotfix/x feature/main developer dev/ann/fix 1234 1234-fix \
                      2024-01-31 release-1.2-notes v vx x.1 1. make-stable v2-parser";
        for branch in topics.split(' ') {
            assert!(!LongLived::usual().contains(branch), "{branch}");
        }
    }

    #[test]
    fn patterns_are_globs_and_names_are_not() {
        let set = LongLived::none().with_patterns(["team/*", "refs/heads/qa"]).unwrap();
        let set = set.with_names(["{a,b}"]);
        assert!(["team/x", "team/x/y", "qa", "{a,b}"].iter().all(|branch| set.contains(branch)));
        assert!(!["team", "qa2", "a"].iter().any(|branch| set.contains(branch)));
        let error = LongLived::none().with_patterns(["fine", "qa["]).unwrap_err().to_string();
        assert!(error.starts_with("`qa[` is not a pattern"), "{error}");
    }
}
