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
        let cycle = above_itself(&tree, moved, &parent);
        // The parent is only read, so it needs no stack of its own.
        let goes_on = (parent != tree.trunk).then(|| tree.add(&parent, None));
        Request::new(refs, Verb::Move, tree).ask.moving(moved, goes_on).ok_or(cycle)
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
