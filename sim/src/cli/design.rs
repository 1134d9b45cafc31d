//! The flags that several commands share: which design, and how many threads.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use stackwright_model::Flaw;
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

#[derive(clap::Args)]
pub(super) struct DesignArgs {
    /// The design to start from
    #[arg(long, value_enum, default_value = "hardened")]
    design: Named,
    /// Take a safeguard out of it (repeatable; `flaws` lists them)
    #[arg(long = "flaw", value_name = "NAME", value_parser = one_of::<Flaw>(), hide_possible_values = true)]
    flaws: Vec<Flaw>,
}

impl DesignArgs {
    pub(super) fn flaws(&self) -> Vec<Flaw> {
        let mut flaws: Vec<_> = Flaw::published()
            .filter(|_| self.design == Named::Published)
            .chain(self.flaws.iter().copied())
            .collect();
        flaws.sort_unstable();
        flaws.dedup();
        flaws
    }

    /// The first flaw that was named on its own.
    pub(super) fn first_flaw(&self) -> Option<Flaw> {
        self.flaws.first().copied()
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
