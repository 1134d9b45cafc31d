//! Finds the stacks that the local branches form, each on its own trunk.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use stackwright_core::Plan;
use stackwright_git::history::{History, Summary};
use stackwright_git::refs::LocalRefs;
use stackwright_git::{OwnRefs, canonical_branch, find_trunk, long_lived};
use stackwright_node::{CommitId, LongLived};

use super::authors::Me;
use super::branches::Branch;
use super::holders::Holder;
use super::layers::Layers;
use super::stale::Present;
use super::{as_on_remote, trunk_tip, unknown_branch};
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::shell::command_line;
use stackwright_git::lineage::Lineage;

const LIST_THEM: &str =
    "check out a layer, or list the branches: `stackwright restack TRUNK LAYER...`";

/// A repository's branches, from which stacks are inferred.
pub(crate) struct Forest<'a> {
    pub(super) history: &'a History,
    pub(super) refs: &'a LocalRefs,
    pub(super) remote: Option<&'a str>,
    pub(super) branches: Vec<Branch>,
    pub(super) long_lived: LongLived,
    /// What a stack sits on unless its commits show otherwise.
    pub(super) trunk: Branch,
    pub(super) is_trunk_given: bool,
    current: Option<String>,
    current_stacks: OnceCell<Found>,
    /// The layers on each trunk that has been looked at.
    surveyed: RefCell<HashMap<String, Rc<Layers<'a>>>>,
}

/// The branches other than the trunk that a layer may sit on. Mostly there is none.
#[derive(Default)]
pub(super) struct Ground {
    pub(super) choices: Vec<Branch>,
    /// The commit that the layer was built on, if the first choice no longer has it.
    pub(super) lost: Option<CommitId>,
}

/// The stacks that hold some branches.
#[derive(Clone, Default)]
pub(crate) struct Found {
    /// Each is a trunk, then its layers from the bottom up.
    pub(crate) stacks: Vec<Vec<String>>,
    /// The branches above them that are someone else's, or sit on one that is.
    pub(crate) left_out: BTreeSet<String>,
    /// Why a stack's trunk is only a guess.
    pub(crate) doubts: Vec<Doubt>,
    /// The layers of each stale stack, from the bottom up. Their trunks were not looked for.
    pub(crate) stale: Vec<Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct Doubt {
    pub(crate) why: String,
    /// The stacks to choose from.
    stacks: Vec<Vec<String>>,
    advice: Option<String>,
}

impl Ground {
    /// `top` is the last commit that the holders share with the layer.
    pub(super) fn of(history: &History, holders: &[Holder<'_>], top: CommitId) -> Result<Self> {
        let (mut choices, mut rewritten) = (Vec::new(), Vec::new());
        for Holder { branch, .. } in holders {
            let list =
                if history.contains(branch.tip, top)? { &mut choices } else { &mut rewritten };
            list.push((*branch).clone());
        }
        let lost = choices.is_empty().then_some(top);
        choices.extend(rewritten);
        Ok(Self { choices, lost })
    }
}

impl Found {
    /// A line that names what was left out, if anything was.
    pub(crate) fn note(&self) -> String {
        if self.left_out.is_empty() {
            return String::new();
        }
        let names = Vec::from_iter(self.left_out.iter().map(String::as_str)).join(", ");
        format!("Left out, as someone else's work or built on it: {names}.\n")
    }
}

impl<'a> Forest<'a> {
    /// `remote` is where the stack is to be restacked, if not here.
    pub(crate) fn survey(
        (history, refs): (&'a History, &'a LocalRefs),
        given: Option<&str>,
        remote: Option<&'a str>,
    ) -> Result<Self> {
        let name = match given {
            Some(given) => canonical_branch(refs, given)?,
            None => find_trunk(refs, remote)?.ok_or_else(no_trunk)?.local_name(),
        };
        let branches = Branch::all(refs)?;
        let origin = remote.unwrap_or("origin");
        let tracking = format!("{origin}/{}", as_on_remote(&name, Some(origin)));
        let named = |name: &String| branches.iter().find(|branch| branch.local_name() == *name);
        let trunk = match named(&name).or_else(|| named(&tracking)) {
            Some(branch) => branch.clone(),
            // As `origin/HEAD` is.
            None => {
                let tip = trunk_tip(refs, &name)?.ok_or_else(|| unknown_branch(&name, None))?;
                Branch { name, remote: None, tip }
            }
        };
        Ok(Self {
            history,
            refs,
            remote,
            branches,
            long_lived: long_lived(refs)?.with_names([&trunk.name]),
            trunk,
            is_trunk_given: given.is_some(),
            current: git_program::current_branch(refs.location())?,
            current_stacks: OnceCell::new(),
            surveyed: RefCell::default(),
        })
    }

    /// Takes these branches, which have been the base of a queue or a merge, as long-lived too.
    pub(crate) fn with_bases(self, bases: &[String]) -> Self {
        let long_lived = self.long_lived.with_names(bases);
        Self { long_lived, current_stacks: OnceCell::new(), surveyed: RefCell::default(), ..self }
    }

    pub(crate) fn trunk(&self) -> String {
        self.name_of(&self.trunk)
    }

    pub(crate) fn trunk_tip(&self) -> CommitId {
        self.trunk.tip
    }

    /// The local branches that are not long-lived, with their tips.
    pub(crate) fn topics(&self) -> impl Iterator<Item = (&str, CommitId)> {
        let is_topic =
            |branch: &&Branch| branch.remote.is_none() && !self.long_lived.contains(&branch.name);
        self.branches.iter().filter(is_topic).map(|branch| (branch.name.as_str(), branch.tip))
    }

    /// The one stack that holds the current branch.
    pub(crate) fn current_stack(&self) -> Result<Plan> {
        let no_stack = |message| Error::new(Exit::BadInput, "no_stack", message).hint(LIST_THEM);
        let Some(current) = &self.current else {
            return Err(no_stack("no branch is checked out".to_owned()));
        };
        let mut found = self.current_stacks()?.clone();
        let doubt = match (found.doubts.pop(), &found.stacks[..]) {
            (Some(doubt), _) => doubt,
            (None, [stack]) => return Ok(Plan::stack(stack.clone())?),
            (None, []) => {
                let is_shared = self.long_lived.contains(current) && *current != self.trunk.name;
                let what = if is_shared { "long-lived, and so no" } else { "no" };
                let message =
                    format!("the current branch, `{current}`, is {what} layer of a stack");
                return Err(no_stack(message));
            }
            (None, several) => Doubt {
                why: format!("{} stacks hold `{current}`", several.len()),
                stacks: found.stacks,
                advice: None,
            },
        };
        let mut command = vec!["stackwright", "restack"];
        command.extend(self.remote.into_iter().flat_map(|remote| ["--remote", remote]));
        let choose =
            |stack: &Vec<_>| format!("restack one with `{}`", command_line(&command, stack));
        let hints = doubt.advice.into_iter().chain(doubt.stacks.iter().map(choose));
        let error =
            hints.fold(Error::new(Exit::BadInput, "ambiguous_stack", doubt.why), Error::hint);
        Err(error.detail("stacks", doubt.stacks))
    }

    /// The stacks that hold the current branch.
    pub(crate) fn current_stacks(&self) -> Result<&Found> {
        let found = match (self.current_stacks.get(), &self.current) {
            (Some(known), _) => return Ok(known),
            (None, Some(current)) => self.holding(current)?,
            (None, None) => Found::default(),
        };
        Ok(self.current_stacks.get_or_init(|| found))
    }

    /// The stacks that hold the current branch, or if none does, all that are not stale.
    pub(crate) fn overview(&self) -> Result<Found> {
        let current = self.current_stacks()?;
        if !current.stacks.is_empty() {
            return Ok(current.clone());
        }
        let (mut lineage, present) = (self.lineage_on(&self.trunk)?, Present::of(self)?);
        present.mark_dormant(&mut lineage);
        let layers = Rc::new(Layers::new(lineage, self.current.as_deref()));
        let (stale, live): (Vec<_>, _) =
            layers.chains().into_iter().partition(|chain| present.has_left(&layers.lineage, chain));
        // These layers are exact only for the live stacks, so no later question may use them.
        self.surveyed.borrow_mut().insert(self.trunk.full_name(), layers.clone());
        let found = self.holding_any(&layers, live);
        self.surveyed.borrow_mut().remove(&self.trunk.full_name());
        let names =
            |chain: Vec<_>| chain.into_iter().map(|at| layers.name(at).to_owned()).collect();
        Ok(Found { stale: stale.into_iter().map(names).collect(), ..found? })
    }

    /// Every stack, the stale ones too.
    pub(crate) fn everything(&self) -> Result<Found> {
        let layers = self.layers_on(&self.trunk)?;
        self.holding_any(&layers, layers.chains())
    }

    /// The stacks that hold a layer of these chains.
    fn holding_any(&self, layers: &Layers<'_>, chains: Vec<Vec<usize>>) -> Result<Found> {
        let (mut all, mut seen) = (Found::default(), BTreeSet::new());
        for layer in chains.into_iter().flat_map(|chain| chain.into_iter().rev()) {
            if seen.insert(layers.name(layer).to_owned()) {
                let Found { stacks, doubts, .. } = self.holding(layers.name(layer))?;
                seen.extend(stacks.iter().flat_map(|stack| stack[1..].to_vec()));
                let new =
                    Vec::from_iter(stacks.into_iter().filter(|new| !all.stacks.contains(new)));
                all.stacks.extend(new);
                all.doubts.extend(doubts);
            }
        }
        Ok(all)
    }

    /// Whether a stack's bottom layer is the user's work, and not merely checked out here.
    pub(crate) fn is_mine(&self, stack: &[String]) -> Result<bool> {
        let (layers, me) = (self.layers_on(&self.trunk)?, self.history.committer());
        let Some(bottom) = layers.find(&stack[1]).filter(|_| me.is_some()) else { return Ok(true) };
        let own = layers.summaries(&layers.line(bottom)[layers.height(bottom)..]);
        Ok(!Me::new(me, &[]).is_stranger_to(&own))
    }

    /// The stacks that hold a branch, on the trunk that its commits show.
    pub(crate) fn holding(&self, name: &str) -> Result<Found> {
        if self.topics().all(|(topic, _)| topic != name) {
            return Ok(Found::default());
        }
        let layers = self.layers_on(&self.trunk)?;
        let Some(layer) = layers.find(name) else { return Ok(Found::default()) };
        let shared = self.long_lived_beneath(&layers, layer)?;
        let floor = shared.choices.first().unwrap_or(&self.trunk).clone();
        let layers = self.layers_on(&floor)?;
        let stranger = layers.find(name).map(|layer| self.stranger_beneath(&layers, layer));
        let (Ground { mut choices, lost }, fallback) = match stranger.transpose()? {
            Some(stranger) if !stranger.choices.is_empty() => (stranger, &floor),
            Some(_) | None => (shared, &self.trunk),
        };
        let Some(best) = choices.first().cloned() else {
            return self.holding_on(&self.trunk, name);
        };

        let (mut found, on) = (self.holding_on(&best, name)?, best.local_name());
        let why = if lost.is_some() {
            choices.push(fallback.clone());
            format!("`{name}` was built on `{on}`, which has been rewritten since")
        } else if choices.len() > 1 {
            let names = Vec::from_iter(choices.iter().map(Branch::local_name)).join("` or `");
            format!("`{name}` may have been built on `{names}`")
        } else if self.is_trunk_given {
            format!("`{name}` was built on `{on}`, not on `{}`", self.trunk.local_name())
        } else {
            return Ok(found);
        };
        choices.extend(self.is_trunk_given.then(|| self.trunk.clone()));
        let mut stacks = Vec::new();
        for choice in &choices {
            let new = self.holding_on(choice, name)?.stacks;
            stacks.extend(Vec::from_iter(new.into_iter().filter(|new| !stacks.contains(new))));
        }
        let advice = lost.zip(found.stacks.first()).map(|(old, stack)| {
            let rebase = [best.full_name(), format!("{old:.10}"), stack[1].clone()];
            let rebase = command_line(&["git", "rebase", "--onto"], &rebase);
            format!("to leave its old commits behind, first run `{rebase}`")
        });
        found.doubts.extend((!stacks.is_empty()).then_some(Doubt { why, stacks, advice }));
        Ok(found)
    }

    /// The stacks on `trunk` that hold a branch. Each ends beneath any branch of someone else's.
    fn holding_on(&self, trunk: &Branch, name: &str) -> Result<Found> {
        let (layers, mut found) = (self.layers_on(trunk)?, Found::default());
        let Some(layer) = layers.find(name) else { return Ok(found) };
        let me = self.me(&layers, layer);
        let is_strange = |&at: &usize| {
            me.is_stranger_to(&layers.summaries(&layers.line(at)[layers.height(at)..]))
        };
        let mut chains = Vec::new();
        for mut chain in layers.chains() {
            let Some(own) = chain.iter().position(|&at| at == layer) else { continue };
            if let Some(cut) = chain[own + 1..].iter().position(is_strange) {
                let above = chain.drain(own + 1 + cut..);
                found.left_out.extend(above.map(|at| layers.name(at).to_owned()));
            }
            chains.extend((!chains.contains(&chain)).then_some(chain));
        }
        let is_whole = |chain: &&Vec<usize>| {
            !chains.iter().any(|other| other.len() > chain.len() && other.starts_with(chain))
        };
        for chain in chains.iter().filter(is_whole) {
            let names = chain.iter().map(|&at| layers.name(at).to_owned());
            found.stacks.push([self.name_of(trunk)].into_iter().chain(names).collect());
        }
        Ok(found)
    }

    fn layers_on(&self, trunk: &Branch) -> Result<Rc<Layers<'a>>> {
        if let Some(known) = self.surveyed.borrow().get(&trunk.full_name()) {
            return Ok(known.clone());
        }
        let layers = Rc::new(Layers::new(self.lineage_on(trunk)?, self.current.as_deref()));
        self.surveyed.borrow_mut().insert(trunk.full_name(), layers.clone());
        Ok(layers)
    }

    fn lineage_on(&self, trunk: &Branch) -> Result<Lineage<'a>> {
        let hidden = self.versions(trunk).chain(self.versions(&self.trunk));
        let mut hidden = Vec::from_iter(hidden.map(|branch| branch.tip));
        let topics = self.topics().filter(|&(name, _)| name != trunk.name);
        let tips = Vec::from_iter(topics.map(|(name, tip)| (name.to_owned(), tip)));
        let ids = Vec::from_iter(tips.iter().map(|tip| tip.1));
        let mut commits = self.history.outline(&hidden, &ids)?;
        let purged = self.purged(trunk, &hidden, &commits)?;
        if !purged.is_empty() {
            hidden.extend(purged);
            commits = self.history.outline(&hidden, &ids)?;
        }
        let current = self.current.as_deref();
        Ok(Lineage::new((self.history, self.refs), trunk.tip, commits, tips, current)?)
    }

    /// Those of others' `commits` that the trunk once had on a remote. A layer that still holds one
    /// would otherwise look like someone else's.
    fn purged(
        &self,
        trunk: &Branch,
        hidden: &[CommitId],
        commits: &HashMap<CommitId, Summary>,
    ) -> Result<Vec<CommitId>> {
        let me = Me::new(self.history.committer(), &[]);
        let mut others =
            Vec::from_iter(commits.iter().filter(|(_, it)| !me.wrote(it)).map(|(&id, _)| id));
        if !others.is_empty() && self.long_lived.contains(&trunk.name) {
            let mut former = self.refs.published_tips(&trunk.name)?;
            // A former tip may have been collected.
            former.retain(|&tip| matches!(self.history.contains(tip, tip), Ok(true)));
            let lost = self.history.outline(hidden, &former)?;
            others.retain(|id| lost.contains_key(id));
            return Ok(others);
        }
        Ok(Vec::new())
    }

    /// A trunk and its namesakes. The local one may lag behind what the layers were rebased on.
    pub(super) fn versions<'b>(&'b self, trunk: &'b Branch) -> impl Iterator<Item = &'b Branch> {
        let is_namesake = move |branch: &&Branch| {
            branch.name == trunk.name && branch.remote.is_some() && *branch != trunk
        };
        std::iter::once(trunk).chain(self.branches.iter().filter(is_namesake))
    }

    /// What a plan calls a trunk. On a remote, `origin/main` is its own `main`.
    fn name_of(&self, trunk: &Branch) -> String {
        if self.remote.is_some() { trunk.name.clone() } else { trunk.local_name() }
    }
}

fn no_trunk() -> Error {
    Error::new(Exit::BadInput, "no_trunk", "cannot tell which branch is the trunk")
        .hint("name it with `--trunk BRANCH`, or `git config stackwright.trunk BRANCH`")
}
