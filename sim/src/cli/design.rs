//! The flags that several commands share: which design, which properties, and how many threads.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use stackwright_model::{Flaw, Property, Selection};
use stackwright_sim::NodeFlaw;
use strum::IntoEnumIterator;

use super::output::BadInput;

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
    /// The design to start from [default: hardened]
    #[arg(long, value_enum)]
    design: Option<Named>,
    /// Take a safeguard out of it (repeatable; `flaws` lists them)
    #[arg(long = "flaw", value_name = "NAME", value_parser = any_flaw(), hide_possible_values = true)]
    flaws: Vec<AnyFlaw>,
}

impl DesignArgs {
    /// Whether either flag was given.
    pub(super) fn is_given(&self) -> bool {
        self.design.is_some() || !self.flaws.is_empty()
    }

    pub(super) fn flaws(&self) -> Vec<Flaw> {
        let mut flaws: Vec<_> = Flaw::published()
            .filter(|_| self.design == Some(Named::Published))
            .chain(self.named())
            .collect();
        flaws.sort_unstable();
        flaws.dedup();
        flaws
    }

    /// The flaws that were named on their own, in that order.
    pub(super) fn named(&self) -> impl Iterator<Item = Flaw> {
        self.flaws
            .iter()
            .filter_map(|&flaw| if let AnyFlaw::Protocol(flaw) = flaw { Some(flaw) } else { None })
    }

    pub(super) fn node_flaws(&self) -> Vec<NodeFlaw> {
        NodeFlaw::iter().filter(|&flaw| self.flaws.contains(&AnyFlaw::Node(flaw))).collect()
    }

    /// Refuses a flaw of the node, for a command that has only the model.
    pub(super) fn require_a_model(&self) -> Result<(), BadInput> {
        self.node_flaws().first().map_or(Ok(()), |flaw| {
            let why = "is a flaw of the node, which no model has. Try";
            Err(BadInput(format!("`{flaw}` {why}: stackwright-sim run --free --flaw {flaw}")))
        })
    }

    /// The design's name in messages and file names.
    pub(super) fn name(&self) -> String {
        match (&self.flaws[..], self.design.unwrap_or(Named::Hardened)) {
            ([], Named::Hardened) => "hardened".into(),
            (_, Named::Published) => "published".into(),
            ([first, rest @ ..], Named::Hardened) if rest.iter().all(|flaw| flaw == first) => {
                first.to_string()
            }
            ([first, ..], Named::Hardened) => format!("{first}-and-others"),
        }
    }
}

fn built_in() -> impl TypedValueParser<Value = Property> {
    PossibleValuesParser::new(Property::of_free_runs().map(<&str>::from))
        .try_map(|name| name.parse())
}

#[derive(clap::Args)]
pub(super) struct PropertyArgs {
    /// Judge only this property (repeatable)
    #[arg(long = "property", value_name = "NAME", value_parser = built_in(), hide_possible_values = true)]
    only: Vec<Property>,
    /// Do not judge this property (repeatable)
    #[arg(long = "ignore", value_name = "NAME", value_parser = built_in(), hide_possible_values = true)]
    ignored: Vec<Property>,
}

impl PropertyArgs {
    pub(super) fn selection(&self) -> Selection {
        Selection { only: self.only.clone(), ignored: self.ignored.clone() }
    }
}

/// What was judged, as the subject of "holds".
pub(super) fn judged(selection: &Selection) -> String {
    let names = |properties: Vec<&Property>| {
        Vec::from_iter(properties.into_iter().map(ToString::to_string)).join(", ")
    };
    match selection {
        _ if selection.is_all() => "Every property".into(),
        Selection { only, ignored } if only.is_empty() => {
            format!("Every property but {}", names(ignored.iter().collect()))
        }
        Selection { only, .. } => format!(
            "Each property that was judged ({})",
            names(only.iter().filter(|&&it| selection.has(it)).collect())
        ),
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
