//! The searches that `check` and `explore` make, from the flags that they share.

use clap::ValueEnum;
use stackwright_core::{Host, Method};
use stackwright_model::{Bounds, Design, Flaw, Model, Search};
use strum::IntoEnumIterator;

use super::design::{DesignArgs, PropertyArgs, Threads, one_of};
use super::output::BadInput;

const MAX_STATES: usize = 200_000_000;
/// About a second's work, and enough for a verdict on every property at most flaws' own bounds.
const FURTHER_STATES: usize = 300_000;

#[derive(Clone, Copy, ValueEnum)]
enum HostArg {
    Atomic,
    Unfenced,
    Both,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodArg {
    Rebase,
    Merge,
    Squash,
}

#[derive(clap::Args)]
pub(super) struct SearchArgs {
    /// Which jobs to run [default: the flaws' models, or else each in turn]
    #[arg(value_parser = one_of::<Model>())]
    model: Option<Model>,
    #[command(flatten)]
    pub(super) design: DesignArgs,
    #[command(flatten)]
    pub(super) properties: PropertyArgs,
    /// Layers in the stack [default: 2]
    #[arg(long, value_name = "N")]
    layers: Option<u8>,
    /// Pull requests in the queue [default: 2]
    #[arg(long, value_name = "N")]
    prs: Option<u8>,
    /// Batches at once [default: 2 for chain, and otherwise 1]
    #[arg(long, value_name = "N")]
    slots: Option<u8>,
    /// Workers [default: 1 for chain and content, and otherwise 2]
    #[arg(long, value_name = "N")]
    workers: Option<u8>,
    /// Crashes, losses and tears, in all [default: 1]
    #[arg(long, value_name = "N")]
    faults: Option<u8>,
    /// Refs that users move, in all. Each may be spent on an event instead [default: 0 for chain, 2 for content, and otherwise 1]
    #[arg(long, value_name = "N")]
    pushes: Option<u8>,
    /// Further cancellations, revocations, withdrawals, rule changes and flakes [default: 0]
    #[arg(long, value_name = "N")]
    events: Option<u8>,
    /// What holds the public refs [default: both]
    #[arg(long, value_enum)]
    host: Option<HostArg>,
    /// How changes land [default: rebase]
    #[arg(long, value_enum)]
    method: Option<MethodArg>,
    /// Move heads ahead of the base, as on GitHub
    #[arg(long)]
    heads_first: bool,
    /// Stop, as inconclusive, after this many states [default: 200 million, and 300,000 more after a counterexample]
    #[arg(long, value_name = "N")]
    max_states: Option<usize>,
    /// Also try the timings that cannot matter to the hardened design
    #[arg(long)]
    no_shortcuts: bool,
    #[command(flatten)]
    threads: Threads,
}

impl SearchArgs {
    /// The bounds of each search to run.
    pub(super) fn bounds(&self) -> Result<Vec<Bounds>, BadInput> {
        self.design.require_a_model()?;
        let mut defaults = Bounds::covering(self.design.named());
        defaults.retain(|bounds| self.model.is_none_or(|model| model == bounds.model));
        if defaults.is_empty() {
            let models = Model::iter().filter(|&model| self.model.is_none_or(|only| only == model));
            defaults.extend(models.map(Bounds::of));
        }
        defaults.into_iter().map(|bounds| self.apply(bounds)).collect()
    }

    /// The search within these bounds, after others have used `spent` states.
    pub(super) fn search<'a>(&self, bounds: Bounds, spent: usize) -> Search<'a> {
        let (flaws, selection) = (self.design.flaws(), self.properties.selection());
        // One thread finds a shortest counterexample, and the same one every time.
        let threads = if flaws.is_empty() { self.threads.count() } else { self.threads.or(1) };
        // What a flaw breaks shows in its own model, and the search for it elsewhere may be long.
        let is_at_home = |flaw: &Flaw| self.model.is_some() || flaw.bounds().model == bounds.model;
        let preferred = self.design.named().filter(is_at_home).map(Flaw::property);
        let search = preferred
            .chain(selection.only.iter().copied())
            .fold(Search::new(bounds, Design::flawed(flaws)), Search::prefer)
            .judging(selection)
            .threads(threads)
            .max_states(self.max_states.unwrap_or(MAX_STATES).saturating_sub(spent))
            .keep_going(self.max_states.unwrap_or(FURTHER_STATES));
        if self.no_shortcuts { search.without_shortcuts() } else { search }
    }

    fn apply(&self, mut bounds: Bounds) -> Result<Bounds, BadInput> {
        let counts = [
            (&mut bounds.layers, self.layers),
            (&mut bounds.prs, self.prs),
            (&mut bounds.slots, self.slots),
            (&mut bounds.workers, self.workers),
            (&mut bounds.faults, self.faults),
            (&mut bounds.pushes, self.pushes),
            (&mut bounds.events, self.events),
        ];
        counts.into_iter().for_each(|(bound, given)| *bound = given.unwrap_or(*bound));
        bounds.host = self.host.map_or(bounds.host, |host| match host {
            HostArg::Atomic => Some(Host::Atomic),
            HostArg::Unfenced => Some(Host::Unfenced),
            HostArg::Both => None,
        });
        bounds.method = self.method.map_or(bounds.method, |method| match method {
            MethodArg::Rebase => Method::Rebase,
            MethodArg::Merge => Method::Merge,
            MethodArg::Squash => Method::Squash,
        });
        bounds.heads_first |= self.heads_first;
        bounds.validate().map_err(|problem| BadInput(format!("--{problem}")))?;
        Ok(bounds)
    }
}
