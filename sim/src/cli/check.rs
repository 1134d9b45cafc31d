//! `check` and `explore`: the exhaustive search.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Instant;

use clap::ValueEnum;
use serde_json::json;
use stackwright_core::{Host, Method};
use stackwright_model::{Bounds, Design, Model, Outcome, Property, Search};
use strum::IntoEnumIterator;

use super::design::{DesignArgs, Threads, one_of};
use super::output::{BadInput, Output, Traces, Verdict, count};
use super::progress::Progress;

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
struct BoundsArgs {
    /// Which jobs to run [default: the flaw's model, or else each in turn for `check` and restack for `explore`]
    #[arg(value_parser = one_of::<Model>())]
    model: Option<Model>,
    #[command(flatten)]
    design: DesignArgs,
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
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    bounds: BoundsArgs,
    /// Look for a violation of this property before any other [default: the flaw's]
    #[arg(long, value_name = "NAME", value_parser = one_of::<Property>(), hide_possible_values = true)]
    property: Option<Property>,
    /// Stop, as inconclusive, after this many states
    #[arg(long, value_name = "N", default_value_t = 200_000_000)]
    max_states: usize,
    /// Also try the timings that cannot matter to the hardened design
    #[arg(long)]
    no_shortcuts: bool,
    #[command(flatten)]
    threads: Threads,
}

#[derive(clap::Args)]
pub(super) struct ExploreArgs {
    #[command(flatten)]
    bounds: BoundsArgs,
    /// The port on localhost
    #[arg(long, default_value_t = 3000)]
    port: u16,
}

impl BoundsArgs {
    /// The bounds of each search to run.
    fn all(&self) -> Result<Vec<Bounds>, BadInput> {
        if let Some(flaw) = self.design.node_flaws().first() {
            let why = "is a flaw of the node, which no model has. Try";
            return Err(BadInput(format!(
                "`{flaw}` {why}: stackwright-sim run --free --flaw {flaw}"
            )));
        }
        let exposing = self.design.first_flaw().map(|flaw| flaw.bounds());
        let defaults = match (self.model, exposing) {
            (Some(model), Some(exposing)) if model == exposing.model => vec![exposing],
            (Some(model), _) => vec![Bounds::of(model)],
            (None, Some(exposing)) => vec![exposing],
            (None, None) => Model::iter().map(Bounds::of).collect(),
        };
        defaults.into_iter().map(|bounds| self.apply(bounds)).collect()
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

/// Runs a search, showing its progress.
pub(super) fn search(search: Search<'_>, bounds: &Bounds) -> Outcome {
    let (progress, start) = (Progress::new(), Instant::now());
    let show = |states| {
        progress.show(format_args!(
            "{}: {} states after {} s",
            bounds.model,
            count(states),
            start.elapsed().as_secs()
        ))
    };
    search.progress(&show).run()
}

pub(super) fn run(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    let (start, design) = (Instant::now(), &args.bounds.design);
    let (mut verdict, mut violations, mut text, mut states, mut reached) =
        (Verdict::Holds, Vec::new(), String::new(), 0, Vec::new());
    let mut reason = None;
    for bounds in args.bounds.all()? {
        // One thread finds a shortest counterexample, and the same one every time.
        let threads =
            if design.flaws().is_empty() { args.threads.count() } else { args.threads.or(1) };
        let mut one = Search::new(bounds, Design::flawed(design.flaws()))
            .threads(threads)
            .max_states(args.max_states.saturating_sub(states));
        if let Some(property) = args.property.or(design.first_flaw().map(|flaw| flaw.property())) {
            one = one.prefer(property);
        }
        let outcome =
            search(if args.no_shortcuts { one.without_shortcuts() } else { one }, &bounds);
        states += outcome.states;
        text += &format!(
            "{}Design {}, {bounds}\n",
            if text.is_empty() { "" } else { "\n" },
            design.name()
        );
        let seen = count(outcome.states);
        match outcome.verdict {
            stackwright_model::Verdict::Holds => {
                let names: Vec<_> = outcome.reached.iter().map(ToString::to_string).collect();
                text += &format!(
                    "Every property holds in all {seen} states.\nReached: {}\n",
                    names.join(", ")
                );
                reached.extend(names);
                if let Some(flaw) = design.first_flaw() {
                    text += &format!(
                        "This search does not expose {flaw}. `check --flaw {flaw}` alone does.\n"
                    );
                }
            }
            stackwright_model::Verdict::Violated(trace) => {
                let name = if design.flaws().len() == 1 {
                    design.name()
                } else {
                    format!("{}-{}", design.name(), trace.violates.unwrap_or(Property::Custom))
                };
                let saved = traces.save(&name, &trace)?;
                text += &format!("Found a counterexample after {seen} states.\n\n{}", saved.text);
                violations.push(saved.violation);
                verdict = Verdict::Violated;
            }
            stackwright_model::Verdict::Inconclusive(why) => {
                text += &format!("Inconclusive: {why}.\n");
                (verdict, reason) = (verdict.max(Verdict::Inconclusive), Some(why));
                break;
            }
        }
    }
    reached.sort_unstable();
    reached.dedup();
    let keys = json!({ "states": states, "seconds": start.elapsed().as_secs_f64(), "reached": reached, "reason": reason });
    Ok(Output::new(verdict, violations, keys, text))
}

pub(super) fn explore(args: &ExploreArgs) -> Result<Output, BadInput> {
    let bounds = args.bounds.all()?[0];
    // stateright panics on a port that is taken, so it is tried first.
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port))
        .and_then(|listener| listener.local_addr());
    let address = free.map_err(|error| {
        BadInput(format!(
            "cannot listen on port {}: {error}. Choose another with --port",
            args.port
        ))
    })?;
    eprintln!("Exploring {bounds}\nOpen http://{address}/ and press Ctrl-C here to stop.");
    Search::new(bounds, Design::flawed(args.bounds.design.flaws()))
        .explore(address)
        .map_err(BadInput)?;
    Ok(Output::new(Verdict::Inconclusive, Vec::new(), json!({}), String::new()))
}
