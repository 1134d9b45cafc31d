//! A design: the protocol that workers run, with any flaws put in.

use std::fmt;
use std::sync::Arc;

use stackwright_core::{Answer, Circumstances, Commit, Hardened, Job, Protocol, Request, Step};

use crate::flaws::{Decision, Flaw, Switch};
use crate::own::{OwnProperties, View};
use crate::property::{Property, intern};

type AnyProtocol<C> = dyn Protocol<C, Row = Job<C>> + Send + Sync;

/// The protocol that workers run, over commit ids of type `C`.
#[derive(Clone)]
pub struct Design<C = crate::Commit> {
    protocol: Arc<AnyProtocol<C>>,
    flaws: Vec<Flaw>,
    switches: Vec<Switch>,
    pub(crate) own: OwnProperties,
    /// Whether its protocol is the shipped one, with nothing changed.
    pub(crate) is_shipped: bool,
}

impl<C: Commit> Design<C> {
    /// The shipped design.
    pub fn hardened() -> Self {
        Self { is_shipped: true, ..Self::new(Hardened) }
    }

    /// The shipped design with these safeguards taken out.
    pub fn flawed(flaws: impl IntoIterator<Item = Flaw>) -> Self {
        let mut flaws: Vec<_> = flaws.into_iter().collect();
        flaws.sort_unstable();
        flaws.dedup();
        Self {
            switches: crate::flaws::switches(&flaws),
            is_shipped: flaws.is_empty(),
            flaws,
            ..Self::hardened()
        }
    }

    /// A protocol of your own, which usually wraps [`Hardened`] and changes one decision.
    pub fn new(protocol: impl Protocol<C, Row = Job<C>> + Send + Sync + 'static) -> Self {
        Self {
            protocol: Arc::new(protocol),
            flaws: Vec::new(),
            switches: Vec::new(),
            own: OwnProperties::default(),
            is_shipped: false,
        }
    }

    /// Adds a property that must hold after every step. It is reported as [`Property::Own`].
    ///
    /// The name is 1 to 64 letters, digits, `-` and `_`, and not that of a built-in property.
    pub fn property(
        mut self,
        name: &str,
        holds: impl Fn(&dyn View) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.own.always.push((Property::Own(intern(name)), Arc::new(holds)));
        self
    }

    /// Adds a property without a name. All such are judged, and reported as [`Property::Custom`].
    pub fn always(mut self, holds: impl Fn(&dyn View) -> bool + Send + Sync + 'static) -> Self {
        self.own.always.push((Property::Custom, Arc::new(holds)));
        self
    }

    /// Adds something that must be true after some step. A search that never sees it is
    /// inconclusive, since the added properties may then hold only because they never came up.
    pub fn sometimes(
        mut self,
        name: &str,
        happens: impl Fn(&dyn View) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.own.sometimes.push((intern(name), Arc::new(happens)));
        self
    }

    /// Adds all that was added to another design.
    pub fn properties_of<D>(mut self, other: &Design<D>) -> Self {
        self.own.always.extend_from_slice(&other.own.always);
        self.own.sometimes.extend_from_slice(&other.own.sometimes);
        self
    }

    /// The properties that it is held to: the built-in ones, and then those that were added.
    pub fn properties(&self) -> Vec<Property> {
        let mut all = Vec::from_iter(Property::of_the_model());
        for (own, _) in &self.own.always {
            all.extend((!all.contains(own)).then_some(own));
        }
        all
    }

    /// The names of the `sometimes` properties that were added.
    pub fn own_sometimes(&self) -> impl Iterator<Item = &'static str> {
        self.own.sometimes.iter().map(|&(name, _)| name)
    }

    /// Whether any property was added.
    pub fn has_own_properties(&self) -> bool {
        !(self.own.always.is_empty() && self.own.sometimes.is_empty())
    }

    /// The flaws that it has.
    pub fn flaws(&self) -> &[Flaw] {
        &self.flaws
    }

    /// Whether a row write is a compare-and-swap.
    #[doc(hidden)]
    pub fn guards_rows(&self) -> bool {
        !self.flaws.contains(&Flaw::BlindRowWrite)
    }

    /// Whether jobs and queue entries respect each other's claims.
    #[doc(hidden)]
    pub fn excludes_across_kinds(&self) -> bool {
        !self.flaws.contains(&Flaw::NoExclusion)
    }

    /// Whether a restack is shown the former tips of its trunk, or else of its layers.
    #[doc(hidden)]
    pub fn reads_reflogs(&self, of_trunk: bool) -> bool {
        !self.flaws.contains(if of_trunk { &Flaw::CopiesPurged } else { &Flaw::IgnoresRewrites })
    }

    /// Whether a restack is told that what a reset gave up was rewritten.
    #[doc(hidden)]
    pub fn takes_resets_for_rewrites(&self) -> bool {
        self.flaws.contains(&Flaw::ResetIsRewrite)
    }

    fn alter(&self, decision: &Decision<'_, C>, step: Step<Job<C>, C>) -> Step<Job<C>, C> {
        self.switches.iter().fold(step, |step, switch| switch.alter(decision, step))
    }
}

impl<C: Commit> Protocol<C> for Design<C> {
    type Row = Job<C>;

    fn begin(&self, row: &Job<C>, now: Circumstances) -> Step<Job<C>, C> {
        self.alter(&Decision { row, heard: None, now }, self.protocol.begin(row, now))
    }

    fn resume(
        &self,
        row: &Job<C>,
        request: &Request<C>,
        answer: Answer<C>,
        now: Circumstances,
    ) -> Step<Job<C>, C> {
        if self.switches.is_empty() {
            return self.protocol.resume(row, request, answer, now);
        }
        let answer = self
            .switches
            .iter()
            .fold(answer, |answer, switch| switch.distort(row, request, answer));
        let step = self.protocol.resume(row, request, answer.clone(), now);
        self.alter(&Decision { row, heard: Some((request, &answer)), now }, step)
    }

    fn is_paced(&self, row: &Job<C>) -> bool {
        self.protocol.is_paced(row) && !self.switches.contains(&Switch::NoBackoff)
    }
}

impl<C> fmt::Debug for Design<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Design").field("flaws", &self.flaws).finish_non_exhaustive()
    }
}
