//! The commands that resolve a conflict and carry on.

use std::path::Path;

use stackwright_core::{Millis, Plan};
use stackwright_git::Libgit2;
use stackwright_git::history::{self, Cause, ConflictKind, Foreign, History};
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{CommitId, branch_ref};

use super::report;
use crate::error::{Error, Result};
use crate::git_program;
use crate::reshaping::resolving_folder;
use crate::shell::command_line;
use crate::style::inline;

const MERGES_GO: &str = "the rebase drops the layer's merges, so make any edits of theirs again";

/// A restack that conflicts.
pub(crate) struct Advice<'a> {
    pub(crate) git: &'a Libgit2<LocalRefs>,
    pub(crate) plan: &'a Plan,
    /// The tips that were rewritten, the trunk's first.
    pub(crate) tips: &'a [CommitId],
    pub(crate) remote: Option<&'a str>,
    /// The `-C` that the command was given.
    pub(crate) directory: Option<&'a Path>,
    pub(crate) when: Millis,
}

/// A commit's short id and subject.
pub(crate) fn named(history: &History, commit: CommitId) -> Result<String> {
    Ok(format!("{commit:.10} ({})", history.subject(commit)?))
}

/// What is wrong with a commit that was to go on the branch `beneath`.
pub(crate) fn problem(kind: ConflictKind, named: &str, beneath: &str, trunk: &str) -> String {
    match kind {
        ConflictKind::Content => format!("commit {named} conflicts with `{beneath}` in:"),
        ConflictKind::MergeCommit => {
            format!("merge commit {named} has edits of its own that would be lost in:")
        }
        ConflictKind::Unclear => format!(
            "commit {named} may be its own work, or may belong to `{trunk}`, which lacks it. It changes:"
        ),
        ConflictKind::Unrelated => format!("it has no history in common with `{beneath}`"),
    }
}

/// What the commands are to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Remedy {
    /// Have git meet the conflict.
    Resolve { has_merges: bool },
    /// Make the unclear commits the layer's own.
    Keep,
    /// Take them out of the layer.
    LeaveOut,
}

impl Advice<'_> {
    /// The error that names the conflict and gives the commands, if there is a conflict.
    pub(crate) fn explain(&self) -> Result<Option<Error>> {
        let Err(found) = self.git.preview(self.plan, self.tips, self.when)? else {
            return Ok(None);
        };
        let ((history, _), branches) = (self.git.local(), self.plan.branches());
        let own = history.outline(&self.tips[..=found.index], &[self.tips[found.index + 1]])?;
        let problem = problem(
            found.kind,
            &named(history, found.commit)?,
            &branches[found.index],
            self.plan.base(),
        );
        let error =
            report::conflict(&branches[found.index + 1], found.commit, &found.files, &problem);
        if found.kind == ConflictKind::Unrelated {
            return Ok(Some(error.hint("list the layers without it")));
        }
        let has_merges = own.values().any(|commit| commit.parents.len() > 1);
        if found.kind == ConflictKind::Unclear {
            return self.choices(error, &found, has_merges).map(Some);
        }
        let steps = |commands: &[String]| commands.join("\n  ");
        let resolving = self.resolving()?;
        // With git alone, the layers beneath would have to be published first.
        if self.remote.is_some() && found.onto != self.tips[found.index] {
            let hint = format!("to resolve it and carry on, run:\n  {}", steps(&resolving));
            return Ok(Some(error.hint(hint).detail("commands", resolving)));
        }
        let error = error.hint(format!(
            "to resolve it with no branch moved until all are ready, run:\n  {}",
            resolving[0]
        ));
        // A merge would keep the trunk's commits in the layer, and only a rebase takes them out.
        let is_trunks = |it: &Foreign| it.index == found.index && it.cause == Cause::Trunks;
        let must_rebase =
            has_merges && self.git.foreign(self.plan, self.tips)?.iter().any(is_trunks);
        let error = if must_rebase { error.hint(MERGES_GO) } else { error };
        let has_merges = has_merges && !must_rebase;
        let commands = self.commands(&found, Remedy::Resolve { has_merges })?;
        let hint = format!("or with git, one layer at a time:\n  {}", steps(&commands));
        Ok(Some(error.hint(hint).detail("commands", commands)))
    }

    /// Adds the commands that keep the unclear commits, and those that leave them out.
    fn choices(&self, error: Error, found: &history::Conflict, has_merges: bool) -> Result<Error> {
        let mut foreign = self.git.foreign(self.plan, self.tips)?;
        foreign.retain(|it| it.index == found.index && it.cause == Cause::Unclear);
        let mut error =
            error.detail("unclear", Vec::from_iter(foreign.iter().map(|it| it.commit.to_string())));
        let them = if foreign.len() > 1 { "them" } else { "it" };
        if let [earlier @ .., _] = &foreign[..]
            && !earlier.is_empty()
        {
            let line = |it: &Foreign| format!("\n  {:.10} {}", it.commit, inline(&it.subject));
            let lines = String::from_iter(earlier.iter().map(line));
            error = error.hint(format!(
                "the same goes for these commits, whose files are listed too:{lines}"
            ));
        }
        if has_merges {
            error = error.hint(MERGES_GO);
        }
        let keep = self.commands(found, Remedy::Keep)?;
        let leave_out = self.commands(found, Remedy::LeaveOut)?;
        Ok(error
            .hint(format!("to keep {them} in the layer, run:\n  {}", keep.join("\n  ")))
            .hint(format!("to leave {them} out, run:\n  {}", leave_out.join("\n  ")))
            .detail("commands", keep)
            .detail("commands_to_leave_out", leave_out))
    }

    fn commands(&self, found: &history::Conflict, remedy: Remedy) -> Result<Vec<String>> {
        let (branches, (_, refs)) = (self.plan.branches(), self.git.local());
        let (layer, tip) = (branches[found.index + 1].as_str(), self.tips[found.index + 1]);
        let is_local = |branch: &str| refs.read(&[branch_ref(branch)]).map(|tips| tips != [None]);
        let here = self.directory.map(Path::to_string_lossy);
        let here = here.as_deref();
        let mut commands = Vec::new();

        // The layers beneath go first, so that the layer is resolved against what they really are.
        // On a remote that would publish them alone, so the layer stays on their old tips.
        let onto = if found.onto == self.tips[found.index] || self.remote.is_some() {
            format!("{:.12}", self.tips[found.index])
        } else {
            let beneath = &branches[found.index];
            if !is_local(beneath)? {
                let at = format!("{:.12}", self.tips[found.index]);
                commands.push(git(here, &["branch", beneath, &at]));
            }
            commands.push(self.restack(&branches[..=found.index]));
            // By its short name, a tag would come first.
            branch_ref(beneath)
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
        let has_merges = remedy == Remedy::Resolve { has_merges: true };
        let verb = if has_merges { "merge" } else { "rebase" };
        let upstream = if remedy == Remedy::LeaveOut { Some(found.commit) } else { found.upstream };
        match upstream.filter(|_| !has_merges) {
            Some(upstream) => {
                let upstream = format!("{upstream:.12}");
                let mut words = vec!["rebase", "--onto", &onto, &upstream, layer];
                // A copy is the layer's own, since the trunk never had it.
                words.splice(1..1, (remedy == Remedy::Keep).then_some("--force-rebase"));
                commands.push(git(place, &words));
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
            let foreign = self.git.foreign(self.plan, self.tips)?;
            let is_outdated = |it: &&Foreign| matches!(it.cause, Cause::Replaced { .. });
            for old in foreign.iter().filter(is_outdated).filter(|old| old.index == found.index) {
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

    /// The commands that resolve it in a work tree of Stackwright's.
    fn resolving(&self) -> Result<Vec<String>> {
        let folder = resolving_folder(self.git.refs.location())?;
        let add = git(Some(&folder.to_string_lossy()), &["add", "--update"]);
        let directory = self.directory.map(Path::to_string_lossy);
        let mut words = Vec::from_iter(directory.iter().flat_map(|path| ["-C", path]));
        words.extend(["restack", "--continue"]);
        let go_on = command_line(&["stackwright"], &words);
        Ok(vec![
            format!("{} --resolve", self.restack(self.plan.branches())),
            format!("# whenever it stops, edit the files, then: {add} && {go_on}"),
        ])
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
