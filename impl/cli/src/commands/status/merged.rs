//! Finds the branches whose very commits the remote's trunk has, and the local trunk lacks.
//!
//! They have nothing to restack, so no stack holds them, yet the person has not seen them land.

use std::cmp::Reverse;
use std::collections::HashMap;

use stackwright_git::Libgit2;
use stackwright_git::refs::{LocalRefs, Refs};
use stackwright_node::{CommitId, branch_ref};

use super::layer::{Layer, Trunk, Verdict};
use super::remote::{Remotes, State};
use crate::error::Result;
use crate::stack::Forest;

/// Puts those on `trunk` beneath the layers that were built on them. `all` adds the others too.
pub(super) async fn add(
    layers: &mut Vec<Layer>,
    (git, remotes): (&Libgit2<LocalRefs>, &Remotes<'_>),
    forest: &Forest<'_>,
    trunk: &Trunk,
    all: bool,
) -> Result<()> {
    let Some((landed_on, newer)) = trunk.newer() else { return Ok(()) };
    let arrived = git.history.outline(&[trunk.tip], &[newer])?;
    let mut merged = Vec::new();
    for (name, tip) in forest.topics().filter(|(_, tip)| arrived.contains_key(tip)) {
        let remote = remotes.of_layer(name, tip).await?;
        // A branch that was only started from the remote's trunk has landed nothing.
        let had_work = remote.as_ref().is_some_and(|copy| copy.state != State::Missing)
            || git.refs.reflog(&branch_ref(name))?.has_work();
        if had_work && name != trunk.name && layers.iter().all(|known| known.name != name) {
            merged.push(Layer {
                name: name.to_owned(),
                parent: trunk.name.clone(),
                tip,
                health: Verdict::Merged,
                landed_on: Some(landed_on.to_owned()),
                remote,
                conflict: None,
                is_unclear: false,
            });
        }
    }
    if merged.is_empty() {
        return Ok(());
    }

    let names: HashMap<_, _> = merged.iter().map(|it| (it.tip, it.name.clone())).collect();
    let bottoms = layers.iter().filter(|layer| layer.parent == trunk.name);
    let mut commits = git.history.outline(&[newer], &Vec::from_iter(bottoms.map(|it| it.tip)))?;
    commits.extend(arrived);
    let first_parent = |id: &CommitId| commits.get(id)?.parents.first().copied();
    let line_beneath = |tip| std::iter::successors(first_parent(&tip), first_parent);
    for layer in layers.iter_mut().chain(&mut merged).filter(|it| it.parent == trunk.name) {
        if let Some(name) = line_beneath(layer.tip).find_map(|id| names.get(&id)) {
            layer.parent.clone_from(name);
        }
    }
    // From the top down, so that each ends up listed before what sits on it.
    merged.sort_by_cached_key(|it| Reverse(line_beneath(it.tip).count()));
    for layer in merged {
        if all || layers.iter().any(|above| above.parent == layer.name) {
            layers.insert(0, layer);
        }
    }
    Ok(())
}
