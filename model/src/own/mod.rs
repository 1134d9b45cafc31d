//! Properties of your own: what they can see, and how they are judged.
//!
//! A property is a function of a [`View`], and is added with [`Design::property`](crate::Design::property).

mod events;
mod observer;
mod sight;
mod view;

use std::sync::Arc;

pub use events::{Decision, Event, Heard, Move, Next};
pub(crate) use events::{check, entry_state};
pub(crate) use observer::{Observed, Observer, Reads};
pub use view::{Check, Entry, EntryState, File, JobFacts, Pull, Tree, View};

use crate::property::{Property, Sometimes, is_plain_name};

type Condition = Arc<dyn Fn(&dyn View) -> bool + Send + Sync>;

/// What has been added to a design.
#[derive(Clone, Default)]
pub(crate) struct OwnProperties {
    pub(crate) always: Vec<(Property, Condition)>,
    pub(crate) sometimes: Vec<(&'static str, Condition)>,
}

impl OwnProperties {
    /// Refuses a name that could not be told from a built-in one, or be written to a trace.
    pub(crate) fn validate(&self) -> Result<(), String> {
        let named = self.always.iter().filter(|(property, _)| *property != Property::Custom);
        let names = named.map(|&(property, _)| property.into());
        names.chain(self.sometimes.iter().map(|&(name, _)| name)).try_for_each(|name: &str| {
            if name.parse::<Property>().is_ok() || name.parse::<Sometimes>().is_ok() {
                Err(format!("`{name}` is the name of a built-in property"))
            } else if !is_plain_name(name) {
                Err(format!("a property's name is 1 to 64 letters, digits, - and _, not {name:?}"))
            } else {
                Ok(())
            }
        })
    }
}

/// A property asked about a branch that is not there, so its answer means nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("the property `{property}` names the branch {branch:?}, and there is no such branch")]
#[non_exhaustive]
pub struct UnknownBranch {
    /// The property's name.
    pub property: &'static str,
    /// The branch's.
    pub branch: String,
}
