//! The flags that several commands share: which design, and how many threads.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use stackwright_model::{Flaw, Property};
use stackwright_sim::NodeFlaw;
use strum::IntoEnumIterator;

/// Parses one of an enum's names, and lists them all in help and in errors.
pub(super) fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: IntoEnumIterator
        + Into<&'static str>
        + std::str::FromStr<Err = strum::ParseError>
        + Clone
        + Send
        + Sync
        + 'static,
{
    PossibleValuesParser::new(T::iter().map(Into::<&'static str>::into))
        .try_map(|name| name.parse())
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Named {
    /// The design that ships
    Hardened,
    /// The published designs that it hardens
    Published,
}

/// A flaw of the protocols, or of the node around them.
#[derive(Clone, Copy, PartialEq, strum::Display)]
enum AnyFlaw {
    #[strum(transparent)]
    Protocol(Flaw),
    #[strum(transparent)]
    Node(NodeFlaw),
}

fn any_flaw() -> impl TypedValueParser<Value = AnyFlaw> {
    let names = Flaw::iter().map(<&str>::from).chain(NodeFlaw::iter().map(<&str>::from));
    PossibleValuesParser::new(names).try_map(|name| {
        name.parse().map(AnyFlaw::Protocol).or_else(|_| name.parse().map(AnyFlaw::Node))
    })
}

#[derive(clap::Args)]
pub(super) struct DesignArgs {
    /// The design to start from
    #[arg(long, value_enum, default_value = "hardened")]
    design: Named,
    /// Take a safeguard out of it (repeatable; `flaws` lists them)
    #[arg(long = "flaw", value_name = "NAME", value_parser = any_flaw(), hide_possible_values = true)]
    flaws: Vec<AnyFlaw>,
}

impl DesignArgs {
    pub(super) fn flaws(&self) -> Vec<Flaw> {
        let mut flaws: Vec<_> = Flaw::published()
            .filter(|_| self.design == Named::Published)
            .chain(self.named())
            .collect();
        flaws.sort_unstable();
        flaws.dedup();
        flaws
    }

    fn named(&self) -> impl Iterator<Item = Flaw> {
        self.flaws
            .iter()
            .filter_map(|&flaw| if let AnyFlaw::Protocol(flaw) = flaw { Some(flaw) } else { None })
    }

    pub(super) fn node_flaws(&self) -> Vec<NodeFlaw> {
        NodeFlaw::iter().filter(|&flaw| self.flaws.contains(&AnyFlaw::Node(flaw))).collect()
    }

    /// With exactly one flaw, the property that it breaks. No other counts then.
    pub(super) fn watched(&self) -> Option<Property> {
        match (&self.flaws()[..], &self.node_flaws()[..]) {
            ([flaw], []) => Some(flaw.property()),
            ([], [flaw]) => Some(flaw.property()),
            _ => None,
        }
    }

    /// The first flaw that was named on its own.
    pub(super) fn first_flaw(&self) -> Option<Flaw> {
        self.named().next()
    }

    /// The design's name in messages and file names.
    pub(super) fn name(&self) -> String {
        match (&self.flaws[..], self.design) {
            ([], Named::Hardened) => "hardened".into(),
            (_, Named::Published) => "published".into(),
            ([first, rest @ ..], Named::Hardened) if rest.iter().all(|flaw| flaw == first) => {
                first.to_string()
            }
            ([first, ..], Named::Hardened) => format!("{first}-and-others"),
        }
    }
}

#[derive(clap::Args)]
pub(super) struct Threads {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    threads: Option<usize>,
}

impl Threads {
    pub(super) fn count(&self) -> usize {
        self.or(std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub(super) fn or(&self, default: usize) -> usize {
        self.threads.unwrap_or(default)
    }
}
