//! How far an exhaustive search goes, and the repositories that it starts from.

use std::fmt;

use serde::{Deserialize, Serialize};
use stackwright_core::{Host, Method};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use crate::action::Action;
use crate::content::Edit;
use crate::flaws::Flaw;
use crate::property::Sometimes;
use crate::scenario::{Branch, BranchSpec, Scenario};

/// Which jobs a search runs.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Model {
    /// One restack.
    Restack,
    /// One stack merge.
    Merge,
    /// One queue, for as many batches as it takes.
    Queue,
    /// One queue with several slots, whose batches are built on each other.
    Chain,
    /// A restack, a stack merge and a queue entry, asked for at any time on the same stack.
    Combined,
    /// A restack whose local branches follow a remote, and its undo, asked for at any time.
    Undo,
    /// A stack that people rewrite, and restack, merge or queue in any order, under every method.
    Content,
}

/// How far an exhaustive search goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Bounds {
    /// Which jobs run.
    pub model: Model,
    /// The kind of host, or `None` for both.
    pub host: Option<Host>,
    /// How changes land.
    pub method: Method,
    /// Layers in the stack.
    pub layers: u8,
    /// Pull requests in the queue.
    pub prs: u8,
    /// The most batches at once. With 0 there is one, as release 0.1.0 opened them.
    #[serde(default, skip_serializing_if = "crate::action::is_default")]
    pub slots: u8,
    /// Workers.
    pub workers: u8,
    /// Crashes, losses and tears, in all.
    pub faults: u8,
    /// Refs that users move, in all.
    pub pushes: u8,
    /// Everything else that can go wrong, in all: a cancellation, revoked access, a closed or
    /// withdrawn pull request, a new rule, or a flaky, slow or repeated result. A push that
    /// is not spent may be spent on an event too.
    pub events: u8,
    /// Whether heads move ahead of the base, as on GitHub.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub heads_first: bool,
}

/// One starting point of a search.
#[derive(Clone, Debug)]
pub(crate) struct Script {
    pub(crate) scenario: Scenario,
    /// Taken before anything else.
    pub(crate) opening: Vec<Action<Branch>>,
    /// Each can be taken once, at any time.
    pub(crate) optional: Vec<Action<Branch>>,
}

const CLASH: Edit = Edit::Line(0);

impl Bounds {
    /// The most layers or pull requests in a search, which would not finish with nearly as many.
    pub const MAX_BRANCHES: u8 = 8;

    /// A model's default bounds.
    pub fn of(model: Model) -> Self {
        // What a commit contains depends on what people do, and little on what goes wrong.
        let is_content = model == Model::Content;
        Self {
            model,
            host: None,
            method: Method::Rebase,
            layers: 2,
            prs: 2,
            slots: if model == Model::Chain { 2 } else { 1 },
            workers: if is_content || model == Model::Chain { 1 } else { 2 },
            faults: u8::from(!is_content),
            pushes: match model {
                Model::Content => 2,
                Model::Chain => 0,
                _ => 1,
            },
            events: 0,
            heads_first: false,
        }
    }

    /// Bounds that between them cover those of each flaw. Flaws whose bounds differ only in counts
    /// and in the host share one search.
    pub fn covering(flaws: impl IntoIterator<Item = Flaw>) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for own in flaws.into_iter().map(Flaw::bounds) {
            let kind = |it: &Self| (it.model, it.method, it.slots, it.heads_first);
            match all.iter_mut().find(|other| kind(other) == kind(&own)) {
                None => all.push(own),
                Some(other) => *other = other.widened_to(&own),
            }
        }
        all
    }

    fn widened_to(self, other: &Self) -> Self {
        Self {
            host: self.host.filter(|_| self.host == other.host),
            layers: self.layers.max(other.layers),
            prs: self.prs.max(other.prs),
            workers: self.workers.max(other.workers),
            faults: self.faults.max(other.faults),
            pushes: self.pushes.max(other.pushes),
            events: self.events.max(other.events),
            ..self
        }
    }

    /// Why a search cannot use these bounds, if it cannot.
    pub fn validate(&self) -> Result<(), String> {
        let limits = [
            ("layers", self.layers, Self::MAX_BRANCHES),
            ("prs", self.prs, Self::MAX_BRANCHES),
            ("slots", self.slots.max(1), Self::MAX_BRANCHES),
            ("workers", self.workers, crate::scenario::MAX_WORKERS),
        ];
        match limits.into_iter().find(|&(_, value, limit)| !(1..=limit).contains(&value)) {
            Some((name, value, limit)) => {
                Err(format!("{name} must be from 1 to {limit}, not {value}"))
            }
            None => Ok(()),
        }
    }

    /// The `sometimes` properties that the hardened design must reach within these bounds.
    pub fn expected(&self) -> Vec<Sometimes> {
        use Sometimes::*;
        let (faults, pushes, events, rivals) = (
            self.faults > 0,
            self.pushes > 0,
            self.events > 0 || self.pushes > 0,
            self.workers > 1,
        );
        let tears = faults && self.host != Some(Host::Atomic);
        let twice = faults || rivals;
        let own = match self.model {
            Model::Restack => vec![
                (EndsCompleted, true),
                (EndsFailed, true),
                (EndsStaleRefs, pushes),
                (EndsCancelled, events),
                (EndsDiverged, tears && pushes),
                (TearRecovered, tears),
            ],
            Model::Undo => vec![
                (UndoCompletes, true),
                (LocalBranchesFollowed, self.host != Some(Host::Atomic)),
            ],
            Model::Merge => vec![(EndsCompleted, true), (EndsStopped, true)],
            Model::Queue => vec![
                (ReachesMerged, true),
                (ReachesEjected, true),
                (ReachesBlocked, true),
                (ReachesSuperseded, events),
                (FlakeForgiven, events),
            ],
            Model::Chain => {
                let is_chained = self.prs > 1 && self.slots > 1;
                let own = [ChainLands, PassesASuspect, ChainBreaks, GreenInherited]
                    .into_iter()
                    .filter(|_| is_chained);
                return own.chain([ReachesMerged, ReachesEjected, ReachesBlocked]).collect();
            }
            Model::Content => {
                return vec![EndsCompleted, ReachesMerged, ReachesEjected, ReachesSuperseded];
            }
            Model::Combined => {
                vec![(EndsCompleted, true), (ReachesMerged, true), (ReachesSuperseded, pushes)]
            }
        };
        let shared = [
            (ReceiptAccepted, twice),
            (SealBlocksPublish, twice && events),
            (SealLoses, twice && events),
            (ZombieRefused, rivals),
        ];
        own.into_iter()
            .chain(shared)
            .filter(|&(_, expected)| expected)
            .map(|(sometimes, _)| sometimes)
            .collect()
    }

    pub(crate) fn scripts(&self) -> Vec<Script> {
        let hosts = [Host::Atomic, Host::Unfenced]
            .into_iter()
            .filter(|&host| self.host.is_none_or(|only| only == host));
        hosts
            .flat_map(|host| match self.model {
                Model::Queue => self.queues(host),
                Model::Chain => self.chains(host),
                Model::Content => self.contents(host),
                Model::Restack | Model::Merge | Model::Combined | Model::Undo => self.stacks(host),
            })
            .collect()
    }

    /// `main`, whose newest commit makes `on_main`, and a branch for each of `edits`.
    fn scenario(&self, host: Host, on_main: Edit, edits: &[Edit]) -> Scenario {
        let mut branches = vec![BranchSpec { later: vec![on_main], ..BranchSpec::base("main") }];
        for (number, &edit) in (1..).zip(edits) {
            branches.push(match self.model {
                Model::Queue | Model::Chain => {
                    BranchSpec::pull(format!("pr-{number}"), "main", edit)
                }
                Model::Restack | Model::Merge | Model::Combined | Model::Undo | Model::Content => {
                    BranchSpec::pull(format!("layer-{number}"), &branches[number - 1].name, edit)
                }
            });
        }
        branches[1..].iter_mut().for_each(|branch| branch.leads = self.heads_first);
        Scenario {
            host,
            workers: self.workers,
            method: self.method,
            batch: edits.len() as u8,
            slots: self.slots,
            branches,
        }
    }

    fn stacks(&self, host: Host) -> Vec<Script> {
        let branches: Vec<_> = (0..=self.layers).map(Branch).collect();
        let restack = Action::Restack { branches: branches.clone() };
        let merge =
            |through| Action::Merge { branches: branches.clone(), through: Branch(through) };
        let script = |on_main, on_top, opening: &[_], optional: &[_]| {
            let edits = with(self.layers, &[(self.layers, on_top)]);
            Script {
                scenario: self.scenario(host, on_main, &edits),
                opening: opening.to_vec(),
                optional: optional.to_vec(),
            }
        };
        let plain =
            |opening: &[_], optional: &[_]| script(Edit::Plain, Edit::Plain, opening, optional);
        match self.model {
            Model::Restack => {
                let opening = [restack];
                vec![plain(&opening, &[]), script(CLASH, CLASH, &opening, &[])]
            }
            Model::Undo => {
                let local = branches[1..].iter().filter(|_| host == Host::Unfenced);
                let local = local.map(|&branch| Action::CheckOut { branch, tip: None });
                let with_local: Vec<_> = local.chain([restack]).collect();
                vec![plain(&with_local, &[Action::Undo { branches: branches.clone() }])]
            }
            Model::Merge => {
                let whole = [merge(self.layers)];
                let mut scripts = vec![
                    plain(&whole, &[]),
                    script(Edit::Plain, Edit::Broken, &whole, &[]),
                    script(CLASH, CLASH, &whole, &[]),
                ];
                scripts.extend((self.layers > 1).then(|| plain(&[merge(self.layers - 1)], &[])));
                scripts
            }
            Model::Queue | Model::Chain | Model::Combined | Model::Content => vec![plain(
                &[],
                &[restack, merge(self.layers), Action::Enqueue { branch: Branch(1) }],
            )],
        }
    }

    fn contents(&self, host: Host) -> Vec<Script> {
        let branches: Vec<_> = (0..=self.layers).map(Branch).collect();
        // The bottom layer adds two files and sets a line. The top one undoes some of that.
        let stack = |on_main, on_top: &[Edit]| {
            let mut scenario = self.scenario(host, on_main, &with(self.layers, &[]));
            scenario.branches[0].commits = vec![Edit::Plain];
            scenario.branches[self.layers as usize].commits = on_top.to_vec();
            scenario.branches[1].commits = vec![CLASH, Edit::Plain];
            scenario
        };
        let level = |on_top| {
            let mut scenario = stack(Edit::Plain, &[on_top]);
            scenario.branches[0].later.clear();
            scenario
        };
        let [undoing, conflicting] =
            [stack(Edit::Plain, &[Edit::Delete, CLASH]), stack(CLASH, &[Edit::Plain])];
        let stacks = [undoing.clone(), conflicting.clone(), level(Edit::Plain)];
        let script = |scenario, optional| Script { scenario, opening: Vec::new(), optional };
        let queued = Vec::from_iter(branches[1..].iter().map(|&branch| Action::Enqueue { branch }));
        let merge = Action::Merge { branches: branches.clone(), through: Branch(self.layers) };
        let restack = Action::Restack { branches: branches.clone() };
        let mut scripts =
            Vec::from_iter(stacks.iter().map(|it| script(it.clone(), vec![restack.clone()])));
        for method in [Method::Rebase, Method::Merge, Method::Squash] {
            let by_method = |scenario: &Scenario| Scenario { method, ..scenario.clone() };
            for scenario in [&undoing, &conflicting, &level(Edit::Delete)].map(by_method) {
                scripts.push(script(scenario.clone(), vec![merge.clone()]));
                scripts.push(script(scenario, queued.clone()));
            }
            // Two changes that conflict, of which the first fails its checks.
            let mut rivals = by_method(&stack(Edit::Plain, &[CLASH]));
            rivals.branches[1].commits = vec![CLASH, Edit::Broken];
            rivals.branches[self.layers as usize].on = Some("main".into());
            scripts.push(Script {
                scenario: rivals,
                opening: queued.clone(),
                optional: Vec::new(),
            });
            let mut twice = by_method(&undoing);
            twice.branches.truncate(2);
            scripts.push(Script {
                scenario: twice,
                opening: queued[..1].to_vec(),
                optional: queued[..1].to_vec(),
            });
        }
        scripts
    }

    fn queues(&self, host: Host) -> Vec<Script> {
        let last = self.prs;
        let script = |on_main, edits: &[_]| Script {
            scenario: self.scenario(host, on_main, &with(last, edits)),
            opening: (1..=last).map(|number| Action::Enqueue { branch: Branch(number) }).collect(),
            optional: Vec::new(),
        };
        let mut scripts = vec![script(Edit::Plain, &[])];
        scripts.extend((1..=last).map(|culprit| script(Edit::Plain, &[(culprit, Edit::Broken)])));
        scripts.extend([
            script(Edit::Broken, &[]),
            script(CLASH, &[(last, CLASH)]),
            script(Edit::Plain, &[(1, Edit::Hangs)]),
        ]);
        let mut landed_already = script(Edit::Plain, &[]);
        landed_already.scenario.branches[1].commits.clear();
        scripts.push(landed_already);
        if last > 1 {
            let mut fixed_later = script(Edit::Broken, &[(last, Edit::Fix)]);
            fixed_later.optional.extend(fixed_later.opening.pop());
            let mut two_batches = script(Edit::Plain, &[]);
            two_batches.scenario.batch = last - 1;
            scripts.extend([
                script(Edit::Plain, &[(1, Edit::Half), (last, Edit::Half)]),
                fixed_later,
                two_batches,
            ]);
            // The fix does not mend the entry before it.
            scripts.extend(
                (self.slots > 0)
                    .then(|| script(Edit::Broken, &[(1, Edit::Hangs), (last, Edit::Fix)])),
            );
        }
        scripts
    }

    /// A queue's scripts, and those in which what is ahead decides what becomes of the last entry.
    fn chains(&self, host: Host) -> Vec<Script> {
        let (mut scripts, last) = (self.queues(host), usize::from(self.prs));
        let plain = scripts[0].clone();
        let mut add = |first, edit, change: &dyn Fn(&mut BranchSpec)| {
            let mut script = plain.clone();
            let branches = &mut script.scenario.branches;
            (branches[1].commits, branches[last].commits) = (first, vec![edit]);
            change(&mut branches[last]);
            scripts.push(script);
        };
        if last > 1 {
            add(vec![Edit::Broken], Edit::Fix, &|_| {});
            add(vec![CLASH], CLASH, &|_| {});
            add(vec![CLASH, Edit::Broken], CLASH, &|_| {});
            add(vec![Edit::Plain], Edit::Plain, &|it| it.priority = 1);
            for beneath in [Edit::Plain, Edit::Broken] {
                add(vec![beneath], Edit::Plain, &|it| it.on = Some("pr-1".into()));
            }
        }
        scripts
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = if matches!(self.model, Model::Queue | Model::Chain) {
            (self.prs, "pull request", "s")
        } else {
            (self.layers, "layer", "s")
        };
        let counts = [
            size,
            (if self.slots > 1 { self.slots } else { 0 }, "slot", "s"),
            (self.workers, "worker", "s"),
            (self.faults, "fault", "s"),
            (self.pushes, "push", "es"),
            (self.events, "event", "s"),
        ];
        write!(f, "{}:", self.model)?;
        for (count, noun, plural) in counts.into_iter().filter(|&(count, ..)| count > 0) {
            write!(f, " {count} {noun}{},", if count == 1 { "" } else { plural })?;
        }
        f.write_str(match self.host {
            None => " both hosts",
            Some(Host::Atomic) => " atomic host",
            Some(Host::Unfenced) => " unfenced host",
        })
    }
}

/// `count` plain edits, but for the given ones, which are numbered from 1.
fn with(count: u8, exceptions: &[(u8, Edit)]) -> Vec<Edit> {
    let edit = |number| {
        exceptions.iter().find(|(at, _)| *at == number).map_or(Edit::Plain, |&(_, edit)| edit)
    };
    (1..=count).map(edit).collect()
}
