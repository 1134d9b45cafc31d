//! Where a local branch is published, according to git's settings.

use stackwright_node::{LongLived, PortError, Upstream, branch_ref};

use crate::history::History;
use crate::refs::{LocalRefs, RefError, Refs};

/// Where a trunk comes from: the branch that it follows, or else its namesake on `upstream`, as
/// in a fork, or on `usual`.
pub fn of_trunk(
    (history, refs): (&History, &LocalRefs),
    trunk: &str,
    usual: Option<&str>,
) -> Result<Option<Upstream>, PortError> {
    let has_upstream = refs.location().config()?.text("remote.upstream.url").is_some();
    let remote = if has_upstream { Some("upstream") } else { usual };
    let namesake = remote.map(|it| Upstream { remote: it.to_owned(), branch: trunk.to_owned() });
    let Some(followed) = followed_by(refs, trunk)?.or(namesake) else { return Ok(None) };
    // A clone of a fork follows the fork, whose trunk is only an older copy.
    let original = Upstream { remote: "upstream".into(), ..followed.clone() };
    let is_fork = has_upstream
        && match refs.read(&[original.tracking_ref(), followed.tracking_ref()])?[..] {
            [Some(original), Some(copy)] => history.contains(original, copy)?,
            _ => false,
        };
    Ok(Some(if is_fork { original } else { followed }))
}

/// Where a layer is pushed: to `remote` if that is given, and otherwise where `git push` would.
pub fn of_layer(
    refs: &LocalRefs,
    long_lived: &LongLived,
    layer: &str,
    remote: Option<&str>,
) -> Result<Option<Upstream>, RefError> {
    let config = refs.location().config()?;
    let mut followed = followed_by(refs, layer)?;
    // git also sets a branch to follow the one that it was started from, and that is no copy of it.
    if let Some(Upstream { branch, .. }) = followed.as_ref().filter(|it| it.branch != layer)
        && (long_lived.contains(branch) || refs.read(&[branch_ref(branch)])? != [None])
    {
        followed = None;
    }
    let remote = remote
        .or(config.text(&format!("branch.{layer}.pushremote")))
        .or(config.text("remote.pushdefault"))
        .or(followed.as_ref().map(|it| it.remote.as_str()));
    let Some(remote) = remote.map(str::to_owned).or(default_remote(refs)?) else {
        return Ok(None);
    };
    let branch = followed.filter(|it| it.remote == remote).map(|it| it.branch);
    Ok(Some(Upstream { remote, branch: branch.unwrap_or_else(|| layer.to_owned()) }))
}

/// The branch that one is set to follow.
pub fn followed_by(refs: &LocalRefs, branch: &str) -> Result<Option<Upstream>, RefError> {
    let config = refs.location().config()?;
    let remote = config.text(&format!("branch.{branch}.remote")).filter(|&it| it != ".");
    let merge = config.text(&format!("branch.{branch}.merge"));
    let there = merge.and_then(|name| name.strip_prefix("refs/heads/"));
    Ok(remote.zip(there).map(|(remote, it)| Upstream { remote: remote.into(), branch: it.into() }))
}

/// The names of the repository's remotes, sorted.
pub fn remotes(refs: &LocalRefs) -> Result<Vec<String>, RefError> {
    let keys = refs.location().config()?.keys();
    let names = keys.filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url"));
    Ok(names.map(str::to_owned).collect())
}

/// `origin`, or else the only remote.
pub fn default_remote(refs: &LocalRefs) -> Result<Option<String>, RefError> {
    let all = remotes(refs)?;
    Ok(all.iter().find(|&name| name == "origin" || all.len() == 1).cloned())
}
