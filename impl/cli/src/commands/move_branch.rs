//! `stackwright move`: puts a branch, and all that is above it, on another.

use clap::Args;
use stackwright_git::canonical_branch;
use stackwright_node::{Reshape, Store, Verb};
use stackwright_service::RealNode;

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::output::Output;
use crate::reshaping::{self, Flags, Request, Tree};
use crate::restacking::without_job;
use crate::shell::command_line;
use crate::stack::{Forest, trunk_tip};

#[derive(Args)]
pub(crate) struct Move {
    /// The branch to move
    #[arg(required_unless_present_any = ["go_on", "abort"])]
    branch: Option<String>,
    /// The layer or the trunk to put it on
    #[arg(long, value_name = "PARENT", required_unless_present_any = ["go_on", "abort"])]
    onto: Option<String>,
    /// The trunk of the branch's stack [default: the shared branch that it was built on]
    #[arg(long, value_name = "BRANCH")]
    trunk: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Move {
    pub(crate) async fn run(self, globals: &Globals) -> Result<Output> {
        let request = async |node: &RealNode| self.request(node).await;
        reshaping::command(globals, (Verb::Move, &self.flags), request).await.map_err(without_job)
    }

    async fn request(&self, node: &RealNode) -> Result<Reshape> {
        let (local @ (_, refs), bases) = (node.ports.git.local(), node.ports.store.bases().await?);
        let existing = |name: &Option<String>| {
            let name = canonical_branch(refs, name.as_deref().unwrap_or_default())?;
            let unknown =
                stackwright_node::Refusal::UnknownBranch { branch: name.clone(), remote: None };
            trunk_tip(refs, &name)?.map(|_| name).ok_or_else(|| Error::from(unknown))
        };
        let (branch, parent) = (existing(&self.branch)?, existing(&self.onto)?);
        let forest = Forest::survey(local, self.trunk.as_deref(), None)?.with_bases(&bases);
        let found = forest.holding(&branch)?;
        let mut tree = Tree::found(&found, &forest.trunk())?;
        let no_layer = || {
            let message = format!(
                "`{branch}` is no layer of a stack: it is long-lived, or has no commit of its own"
            );
            Error::new(Exit::BadInput, "no_stack", message)
        };
        let moved = tree.find(&branch).ok_or_else(no_layer)?;
        if tree.find(&parent).is_some_and(|at| tree.holds(at, moved)) {
            return Err(above_itself(&tree, moved, &parent));
        }

        // The parent is only read, so it needs no stack of its own. It goes first.
        let goes_on = (parent != tree.trunk).then(|| tree.add(&parent, None));
        let is_moved = Vec::from_iter((0..tree.layers.len()).map(|at| tree.holds(at, moved)));
        let mut ask = Request::new(refs, Verb::Move, tree).ask;
        ask.layers[moved].place.goes_on = goes_on;
        let mut order = Vec::from_iter(0..is_moved.len());
        order.sort_by_key(|&at| is_moved[at]);
        let renumbered = |old: Option<usize>| order.iter().position(|&it| Some(it) == old);
        let reordered = order.iter().map(|&at| {
            let mut layer = ask.layers[at].clone();
            let place = &mut layer.place;
            (place.was_on, place.goes_on, place.stays) =
                (renumbered(place.was_on), renumbered(place.goes_on), !is_moved[at]);
            layer
        });
        Ok(Reshape { layers: reordered.collect(), ..ask })
    }
}

fn above_itself(tree: &Tree, moved: usize, parent: &str) -> Error {
    let (branch, beneath) = &tree.layers[moved];
    let message = format!("`{branch}` cannot go on `{parent}`, which moves with it");
    let error =
        Error::new(Exit::BadInput, "out_of_order", message).detail("branch", branch.as_str());
    let beneath = beneath.map_or(&tree.trunk, |at| &tree.layers[at].0);
    let first = command_line(&["stackwright", "move"], &[parent, "--onto", beneath]);
    if branch == parent { error } else { error.hint(format!("to swap them, first run `{first}`")) }
}
