//! What makes a record one that cannot be run.

use stackwright_core::Millis;
use stackwright_model::{Flaw, Property};

use super::{Command, Deed, FreeTrace, Reshaping, Setting, TRUNK};

const MAX_NODES: u8 = 4;
const MAX_BRANCHES: usize = 50;
const MAX_ITEMS: usize = 10_000;
const MAX_TIME: Millis = 3_600_000;

impl FreeTrace {
    /// What keeps it from being run.
    pub(in crate::free) fn fault(&self) -> Option<String> {
        let Setting { nodes, survivors, .. } = &self.setting;
        let names: Vec<_> =
            self.setting.branches().map(|it| it.name.as_str()).chain([TRUNK]).collect();
        let is_plain = |name: &str| {
            name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-./".contains(&it))
                && git2::Reference::is_valid_name(&stackwright_node::branch_ref(name))
        };
        let mut named = self.violates.iter().chain(&self.judged.only).chain(&self.judged.ignored);
        if let Some(other) = named.find(|&&it| Property::of_free_runs().all(|own| own != it)) {
            return Some(format!("free runs judge no property `{other}`"));
        }
        let is_repeated = |(at, name): &(usize, &&str)| names[..*at].contains(name);
        if nodes.len() > MAX_NODES.into() || !(1..=nodes.len()).contains(&(*survivors).into()) {
            return Some(format!(
                "there must be 1 to {MAX_NODES} nodes, and a survivor among them"
            ));
        } else if names.len() > MAX_BRANCHES || self.acts.len().max(self.faults.len()) > MAX_ITEMS {
            return Some(format!(
                "the limits are {MAX_BRANCHES} branches, and {MAX_ITEMS} acts or faults"
            ));
        } else if let Some((_, name)) =
            names.iter().enumerate().find(|it| !is_plain(it.1) || is_repeated(it))
        {
            return Some(format!(
                "`{}` is repeated, or is no plain name for a branch",
                name.escape_debug()
            ));
        } else if self.setting.github && !self.setting.hosted {
            return Some("`github` needs `hosted`".into());
        } else if self.setting.tracks && self.setting.hosted {
            return Some("`tracks` needs a clone, which `hosted` rules out".into());
        } else if self.flaws.contains(&Flaw::NoExclusion) {
            return Some("the shipped store's own keys rule out `no-exclusion`".into());
        }
        self.acts.iter().enumerate().find_map(|(index, act)| {
            let earlier = &self.acts[..index];
            let why = if act.at > MAX_TIME || earlier.last().is_some_and(|last| last.at > act.at) {
                "is out of order, or later than an hour".to_owned()
            } else if earlier.iter().any(|other| other.id == act.id) {
                "has the id of an earlier one".to_owned()
            } else if act.deed.node().is_some_and(|node| usize::from(node) >= nodes.len()) {
                "names a node that there is not".to_owned()
            } else if matches!(act.deed, Deed::Run(Command::Reshape { .. })) && !self.setting.tracks
            {
                "needs `tracks`".to_owned()
            } else if !act.deed.is_possible() {
                "restacks or merges no layer, or the trunk".to_owned()
            } else {
                let unknown =
                    act.deed.branches().into_iter().find(|it| !names.contains(&it.as_str()))?;
                format!("names the unknown branch `{}`", unknown.escape_debug())
            };
            Some(format!("act {} {why}", act.id))
        })
    }
}

impl Deed {
    fn branches(&self) -> Vec<&String> {
        match self {
            Self::Push { branch, .. }
            | Self::Amend { branch, .. }
            | Self::Squash { branch, .. }
            | Self::Split { branch, .. }
            | Self::MergeTrunk { branch, .. }
            | Self::Reset { branch, .. }
            | Self::Delete { branch, .. }
            | Self::Land { branch, .. }
            | Self::LeaveOut { branch, .. }
            | Self::Label { branch, .. }
            | Self::Review { branch, .. }
            | Self::Protect { branch, .. }
            | Self::Run(Command::Withdraw(branch) | Command::Prioritize(branch, _)) => vec![branch],
            Self::Run(
                Command::Restack { layers, .. }
                | Command::Merge { layers, .. }
                | Command::Queue(layers),
            ) => layers.iter().collect(),
            Self::Run(Command::Reshape { how: Reshaping::Move { branch, onto }, .. }) => {
                vec![branch, onto]
            }
            Self::Run(
                Command::Reshape { .. }
                | Command::Resume
                | Command::Undo
                | Command::Cancel
                | Command::RunQueue
                | Command::Pause(_)
                | Command::Retry,
            )
            | Self::Interrupt
            | Self::Purge { .. }
            | Self::ChangeCheck
            | Self::Stop { .. }
            | Self::Pull
            | Self::Fetch
            | Self::RebaseRemote
            | Self::Restart { .. }
            | Self::StepClock { .. } => Vec::new(),
        }
    }

    fn is_possible(&self) -> bool {
        let Self::Run(Command::Restack { layers, .. } | Command::Merge { layers, .. }) = self
        else {
            return true;
        };
        !layers.is_empty() && !layers.iter().any(|layer| layer == TRUNK)
    }

    fn node(&self) -> Option<u8> {
        if let Self::Restart { node } | Self::Stop { node } | Self::StepClock { node, .. } = self {
            Some(*node)
        } else {
            None
        }
    }
}
