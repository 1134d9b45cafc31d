//! The commands that resolve a conflict and carry on.

use std::path::Path;

use stackwright_core::{Conflict, Millis, Plan, Position};
use stackwright_git::Libgit2;
use stackwright_git::history::{self, ConflictKind};
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{CommitId, branch_ref};

use super::report;
use crate::error::{Error, Result};
use crate::git_program;
use crate::shell::command_line;

/// A restack that conflicts.
pub(crate) struct Resolution<'a> {
    pub(crate) git: &'a Libgit2<LocalRefs>,
    pub(crate) plan: &'a Plan,
    /// The tips that were rewritten, the trunk's first.
    pub(crate) tips: &'a [CommitId],
    pub(crate) remote: Option<&'a str>,
    /// The `-C` that the command was given.
    pub(crate) directory: Option<&'a Path>,
    pub(crate) when: Millis,
}

impl Resolution<'_> {
    /// The error that names the conflict and gives the commands, if there is a conflict.
    pub(crate) fn explain(&self) -> Result<Option<Error>> {
        let Err(found) = self.git.preview(self.plan, self.tips, self.when)? else {
            return Ok(None);
        };
        let position = Position(u8::try_from(found.index + 1).unwrap_or(u8::MAX));
        let (commit, beneath) = (found.commit, &self.plan.branches()[found.index]);
        let (history, _) = self.git.local();
        let own = history.outline(&self.tips[..=found.index], &[self.tips[found.index + 1]])?;
        let subject = own.get(&commit).map(|own| String::from_utf8_lossy(&own.subject));
        let named = format!("{commit:.10} ({})", subject.unwrap_or_default());
        let problem = match found.kind {
            ConflictKind::Content => format!("commit {named} conflicts with `{beneath}` in:"),
            ConflictKind::MergeCommit => {
                format!("merge commit {named} has edits of its own that would be lost in:")
            }
            ConflictKind::Unclear => format!("commit {named} may be the trunk's. It changes:"),
            ConflictKind::Unrelated => format!("it has no history in common with `{beneath}`"),
        };
        let conflict = Conflict { position, commit, files: found.files.clone() };
        let error = report::conflict(self.plan, &conflict, &problem);
        if found.kind == ConflictKind::Unrelated {
            return Ok(Some(error.hint("list the layers without it")));
        }
        let has_merges = own.values().any(|commit| commit.parents.len() > 1);
        let commands = self.commands(&found, has_merges)?;
        let hint = format!("to resolve it and carry on, run:\n  {}", commands.join("\n  "));
        Ok(Some(error.hint(hint).detail("commands", commands)))
    }

    fn commands(&self, found: &history::Conflict, has_merges: bool) -> Result<Vec<String>> {
        let (branches, (_, refs)) = (self.plan.branches(), self.git.local());
        let (layer, tip) = (branches[found.index + 1].as_str(), self.tips[found.index + 1]);
        let is_local = |branch: &str| refs.read(&[branch_ref(branch)]).map(|tips| tips != [None]);
        let here = self.directory.map(Path::to_string_lossy);
        let here = here.as_deref();
        let mut commands = Vec::new();

        // The layers beneath go first, so that the layer is resolved against what they really are.
        let onto = if found.onto == self.tips[found.index] {
            format!("{:.12}", found.onto)
        } else {
            let beneath = &branches[found.index];
            if !is_local(beneath)? {
                let at = format!("{:.12}", self.tips[found.index]);
                commands.push(git(here, &["branch", beneath, &at]));
            }
            commands.push(self.restack(&branches[..=found.index]));
            beneath.clone()
        };
        if !is_local(layer)? {
            commands.push(git(here, &["branch", "--create-reflog", layer, &format!("{tip:.12}")]));
        }

        let location = refs.location();
        let holder = git_program::work_tree_of(location, layer)?;
        let scratch = (holder.is_none() && location.work_tree().is_none())
            .then(|| format!("{}-resolve", location.common_dir().display()));
        commands.extend(scratch.iter().map(|path| git(here, &["worktree", "add", path, layer])));
        let elsewhere =
            holder.as_deref().filter(|&path| Some(Path::new(path)) != location.work_tree());
        let place = scratch.as_deref().or(elsewhere).or(here);

        // `git rebase` leaves merge commits out, and their own edits with them.
        let verb = if has_merges { "merge" } else { "rebase" };
        match found.upstream.filter(|_| !has_merges) {
            Some(upstream) => {
                let upstream = format!("{upstream:.12}");
                commands.push(git(place, &["rebase", "--onto", &onto, &upstream, layer]));
            }
            None => {
                if holder.is_none() && scratch.is_none() {
                    commands.push(git(place, &["switch", layer]));
                }
                commands.push(git(place, &[verb, &onto]));
            }
        }
        let (add, go_on) = (git(place, &["add", "--update"]), git(place, &[verb, "--continue"]));
        commands.push(format!("# whenever git stops, edit the files, then: {add} && {go_on}"));
        if has_merges {
            let outdated = self.git.foreign(self.plan, self.tips)?;
            for old in outdated.iter().filter(|old| old.index == found.index) {
                commands.push(format!(
                    "# the merge keeps the outdated commit {:.10}: remove what its layer has since removed",
                    old.commit
                ));
            }
        }
        commands.extend(scratch.iter().map(|path| git(here, &["worktree", "remove", path])));
        commands.push(self.restack(branches));
        Ok(commands)
    }

    fn restack(&self, branches: &[String]) -> String {
        let directory = self.directory.map(Path::to_string_lossy);
        let mut words = Vec::from_iter(directory.iter().flat_map(|path| ["-C", path]));
        words.push("restack");
        words.extend(branches.iter().map(String::as_str));
        words.extend(self.remote.iter().flat_map(|remote| ["--remote", remote]));
        command_line(&["stackwright"], &words)
    }
}

fn git(directory: Option<&str>, arguments: &[&str]) -> String {
    match directory {
        Some(directory) => command_line(&["git", "-C", directory], arguments),
        None => command_line(&["git"], arguments),
    }
}
