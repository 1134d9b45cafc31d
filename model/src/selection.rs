//! Which properties a search or a run judges.

use serde::{Deserialize, Serialize};

use crate::property::Property;

/// Which properties are judged. By default all are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// Unless it is empty, no other is judged.
    pub only: Vec<Property>,
    /// None of these is judged.
    pub ignored: Vec<Property>,
}

impl Selection {
    /// Whether this property is judged.
    pub fn has(&self, property: Property) -> bool {
        (self.only.is_empty() || self.only.contains(&property)) && !self.ignored.contains(&property)
    }

    /// Whether it leaves nothing out.
    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    /// Itself if it leaves anything out. Otherwise, if there is exactly one flaw, the property that
    /// it `breaks`: a flaw often breaks others first, which would hide that one.
    pub fn or_that_of_a_sole_flaw(&self, breaks: impl IntoIterator<Item = Property>) -> Self {
        match Vec::from_iter(breaks) {
            only if only.len() == 1 && self.is_all() => Self { only, ignored: Vec::new() },
            _ => self.clone(),
        }
    }

    /// The properties among `known` that are judged. It is an error to ask for any other, or for none.
    pub fn among(&self, known: &[Property]) -> Result<Vec<Property>, String> {
        if let Some(other) = self.only.iter().find(|it| !known.contains(it)) {
            let is_free = Property::of_free_runs().any(|it| it == *other);
            let why = if is_free { "only free runs judge" } else { "this design has no property" };
            return Err(format!("{why} `{other}`"));
        }
        Some(Vec::from_iter(known.iter().copied().filter(|&it| self.has(it))))
            .filter(|judged| !judged.is_empty())
            .ok_or_else(|| "no property is left to judge".into())
    }
}
