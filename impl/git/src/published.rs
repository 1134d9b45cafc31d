//! Where a trunk is and has been on the remotes that it is shared through.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::CommitId;
use crate::refs::{LocalRefs, RefError, Refs, check_name};

/// The tips of the trunk's remote-tracking refs, and then their former tips, newest first.
///
/// Not every remote counts: a colleague's fork or a deployment target may have any topic as its
/// `main`. Those that do are `upstream`, the one that the trunk follows, and `origin`.
pub(crate) fn tips(refs: &LocalRefs, trunk: &str) -> Result<Vec<CommitId>, RefError> {
    let config = refs.location().config()?;
    let merge = config.text(&format!("branch.{trunk}.merge"));
    let followed = config.text(&format!("branch.{trunk}.remote")).map(|remote| {
        let branch = merge.and_then(|name| name.strip_prefix("refs/heads/"));
        (remote, branch.unwrap_or(trunk))
    });
    // A branch that was started from `origin/main` follows that, and is no copy of it.
    let followed = followed.filter(|&(_, branch)| branch == trunk).map(|(remote, _)| remote);
    let remotes = ["upstream"].into_iter().chain(followed).chain(["origin"]);
    let names = [trunk.to_owned()].into_iter().chain(remotes.map(|it| format!("{it}/{trunk}")));
    tracked(refs, names)
}

/// The same for these remote-tracking branches, each named as in `origin/main`.
pub(crate) fn tracked(
    refs: &impl Refs,
    branches: impl IntoIterator<Item = String>,
) -> Result<Vec<CommitId>, RefError> {
    let mut names: Vec<_> = branches.into_iter().map(|it| format!("refs/remotes/{it}")).collect();
    names.retain(|name| check_name(name).is_ok());
    names.dedup();
    let (mut tips, mut moves) = (Vec::new(), Vec::new());
    for (name, tip) in names.iter().zip(refs.read(&names)?) {
        if let Some(tip) = tip {
            tips.push(tip);
            moves.extend(refs.reflog(name)?.moves);
        }
    }
    moves.sort_by_key(|step| Reverse(step.seconds));
    tips.extend(moves.iter().flat_map(|step| [step.to].into_iter().chain(step.from)));
    let mut seen = HashSet::new();
    tips.retain(|&tip| seen.insert(tip));
    Ok(tips)
}
