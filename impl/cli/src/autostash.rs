//! `rebase.autoStash`: uncommitted changes wait in git's stash while their branch moves.
//!
//! The entry's message names the work tree, so whichever command comes after a kill puts them back.

use stackwright_git::refs::Location;

use crate::error::Result;
use crate::git_program::{ask, run};
use crate::output::Output;
use crate::repository::Repository;

const CONFLICTS: &str =
    "Your uncommitted changes conflict with the new commits, and are safe in `git stash`";

fn message(location: &Location) -> String {
    let folder =
        location.git_dir().strip_prefix(location.common_dir()).unwrap_or(location.git_dir());
    format!("stackwright autostash [{}]", folder.display())
}

/// Runs a command, and once more without the uncommitted changes if they are all that stopped it.
pub(crate) async fn with_autostash(
    repository: &Repository,
    mut command: impl AsyncFnMut() -> Result<Output>,
) -> Result<Output> {
    let (location, mut result) = (repository.location(), command().await);
    let is_wanted = location.config().and_then(|config| config.flag("rebase.autostash"));
    if location.work_tree().is_none() || !matches!(is_wanted, Ok(Some(true))) {
        return result;
    }
    let status = ["status", "--porcelain", "--untracked-files=no", "--ignore-submodules"];
    if result.as_ref().is_err_and(|error| error.code() == "work_tree")
        && !ask(location, &status, "")?.is_empty()
        // git refuses in the middle of a merge, and then the first error stands.
        && run(location, &["stash", "push", "--quiet", "--message", &message(location)], "")?.status.success()
    {
        result = command().await;
    }
    let Some(place) = find(location)? else { return result };
    let unfinished = repository.restacking_node()?.unfinished().await?;
    let note = if unfinished.iter().any(|job| job.restack().is_some()) {
        "Your uncommitted changes wait in `git stash` until the job has ended"
    } else if put_back(location, place)? {
        return result;
    } else {
        CONFLICTS
    };
    match result {
        Ok(mut output) => {
            output.json["stashed"] = true.into();
            Ok(Output { text: format!("{}{note}.\n", output.text), ..output })
        }
        Err(error) => Err(error.hint(note).with_key("stashed", true)),
    }
}

/// The place of this work tree's entry in the stash.
fn find(location: &Location) -> Result<Option<usize>> {
    let ours = message(location);
    Ok(ask(location, &["stash", "list", "--format=%gs"], "")?
        .lines()
        .position(|it| it.ends_with(&ours)))
}

/// As in `git rebase`, changes that do not apply stay in the stash as an ordinary entry.
fn put_back(location: &Location, place: usize) -> Result<bool> {
    let entry = |place: usize| format!("refs/stash@{{{place}}}");
    let applies =
        run(location, &["stash", "apply", "--quiet", &entry(place)], "")?.status.success();
    if !applies {
        // git logs nothing for the commit that is on top already, so this is a copy of it.
        let parts = ask(
            location,
            &["rev-parse", &format!("{}^{{tree}}", entry(place)), &format!("{}^@", entry(place))],
            "",
        )?;
        let mut copy = vec!["commit-tree", "--no-gpg-sign", "-m", "autostash"];
        parts
            .lines()
            .enumerate()
            .for_each(|(at, id)| copy.extend((at > 0).then_some("-p").into_iter().chain([id])));
        ask(
            location,
            &["stash", "store", "--message", "autostash", ask(location, &copy, "")?.trim()],
            "",
        )?;
    }
    ask(location, &["stash", "drop", "--quiet", &entry(place + usize::from(!applies))], "")?;
    Ok(applies)
}
