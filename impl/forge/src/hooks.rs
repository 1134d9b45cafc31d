//! The hooks that git would run around a rebase, or after a push to a bare repository.

use std::io::Write;

use stackwright_core::Plan;
use stackwright_core::restack::Rewrite;
use stackwright_git::history::History;
use stackwright_git::refs::{Hook, Location};
use stackwright_node::{CommitId, PortError, branch_ref};

use crate::ledger::Ledger;
use crate::notes;

type Result<T> = std::result::Result<T, PortError>;

/// Asks about each layer that moves, as `git rebase UPSTREAM BRANCH` would. Gives the first refusal.
pub(crate) fn pre_rebase(
    location: &Location,
    plan: &Plan,
    rewrite: &Rewrite<CommitId>,
) -> Result<Option<String>> {
    let Some(hook) = location.hook("pre-rebase")? else { return Ok(None) };
    let tips = rewrite.old.iter().zip(&rewrite.new).skip(1);
    for ((upstream, branch), (old, new)) in plan.branches().iter().zip(plan.heads()).zip(tips) {
        if old != new {
            let outcome = hook.run(&[upstream, branch], b"")?;
            if !outcome.passed {
                let words = outcome.words;
                return Ok(Some(format!("the pre-rebase hook refused `{branch}`: {words}")));
            }
        }
    }
    Ok(None)
}

/// Copies the notes and then runs `post-rewrite`, as a rebase ends.
pub(crate) fn post_rewrite(
    location: &Location,
    ledger: &Ledger,
    key: &str,
    rewrite: &Rewrite<CommitId>,
) -> Result<()> {
    let (hook, has_notes) = (location.hook("post-rewrite")?, notes::are_copied(location)?);
    if hook.is_none() && !has_notes {
        return Ok(());
    }
    let ([_, old @ ..], [trunk, new @ ..]) = (&*rewrite.old, &*rewrite.new) else { return Ok(()) };
    let pairs = History::at(location)?.rewritten(*trunk, old, new)?;
    if pairs.is_empty() {
        return Ok(());
    }
    let lines: String = pairs.iter().map(|(old, new)| format!("{old} {new}\n")).collect();
    if has_notes {
        once(ledger, &format!("notes {key}"), || Ok(notes::copy(location, &lines)?))?;
    }
    let Some(hook) = hook else { return Ok(()) };
    run_once(ledger, &format!("post-rewrite {key}"), &hook, &["rebase"], &lines)
}

pub(crate) fn post_receive(
    location: &Location,
    ledger: &Ledger,
    key: &str,
    moves: &[(String, CommitId, CommitId)],
) -> Result<()> {
    // A bare repository can have linked work trees.
    if location.work_tree().is_some() && location.config()?.flag("core.bare")? != Some(true) {
        return Ok(());
    }
    let (mut names, mut lines) = (Vec::new(), String::new());
    for (branch, old, new) in moves.iter().filter(|(_, old, new)| old != new) {
        let name = branch_ref(branch);
        lines += &format!("{old} {new} {name}\n");
        names.push(name);
    }
    if names.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for (name, args, input) in [("post-receive", &[][..], &*lines), ("post-update", &names, "")] {
        if let Some(hook) = location.hook(name)? {
            run_once(ledger, &format!("{name} {key}"), &hook, args, input)?;
        }
    }
    Ok(())
}

/// As in git, how the hook ends changes nothing.
fn run_once(ledger: &Ledger, key: &str, hook: &Hook, args: &[&str], input: &str) -> Result<()> {
    once(ledger, key, || Ok(hook.run(args, input.as_bytes()).map(drop)?))
}

fn once(ledger: &Ledger, key: &str, run: impl FnOnce() -> Result<()>) -> Result<()> {
    // Never waited for: the hook may itself run Stackwright, which then comes here.
    let Some(mut marker) = ledger.hook_marker(key)? else { return Ok(()) };
    if marker.0.metadata()?.len() == 0 {
        run()?;
        marker.0.write_all(b"done\n")?;
    }
    Ok(())
}
