//! Whether a real request, answer or row is the model's, under other names.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Serialize;
use serde_json::{Value, json};
use stackwright_core::batch::Link;
use stackwright_core::{Answer, Facts, PullState, PullTarget, Raced, Request};

use super::format::Id;
use super::journal::Moment;
use crate::graph::Commit;

/// Fields that the model does not follow. Whatever a worker decides from them is still compared.
pub(super) const UNFOLLOWED: [&str; 10] = [
    "check_deadline",
    "given",
    "grown_from",
    "job",
    "local",
    "number",
    "range",
    "ranges",
    "red_attempt",
    "staging",
];

/// Fields whose numbers are names: all that matters is which are equal.
pub(super) const NUMBERED: [&str; 2] = ["rules", "newest_entry"];

/// What stands for a commit of the model that has not come up in the report.
pub(super) const UNNAMED: &str = "a new commit";

/// The model's name for each real one that has come up. No two share one, aliases aside.
#[derive(Clone, Default, Hash)]
pub(super) struct Names(Rc<Table>);

#[derive(Clone, Default, Hash)]
struct Table {
    model: BTreeMap<String, String>,
    taken: BTreeSet<String>,
}

impl Names {
    pub(super) fn alias(&mut self, real: Id, model: Commit) {
        Rc::make_mut(&mut self.0).model.entry(real.into()).or_insert(format!("{model:?}"));
    }

    pub(super) fn commit(&self, real: Id) -> Option<Commit> {
        Commit::from_token(self.0.model.get(&String::from(real))?)
    }

    fn bind(&mut self, real: &str, model: &str) -> bool {
        let (known, taken) = (self.0.model.get(real), self.0.taken.contains(model));
        let fits = known.map_or(!taken, |known| known == model);
        if fits && !taken {
            let table = Rc::make_mut(&mut self.0);
            table.model.insert(real.into(), model.into());
            table.taken.insert(model.into());
        }
        fits
    }

    /// Whether two values are alike. Names that are new are bound on the way.
    pub(super) fn alike(&mut self, real: &impl Serialize, model: &impl Serialize) -> bool {
        self.values("", &json!(real), &json!(model))
    }

    /// The same for the value of one field.
    pub(super) fn values(&mut self, field: &str, real: &Value, model: &Value) -> bool {
        match (real, model) {
            (Value::Object(real), Value::Object(model)) => {
                // Of a conflict, the model follows only the branch.
                let is_conflict = real.contains_key("files");
                let mut followed = real.iter().filter(|(field, _)| {
                    !UNFOLLOWED.contains(&field.as_str()) && (!is_conflict || *field == "position")
                });
                followed.all(|(field, real)| {
                    model.get(field).is_some_and(|model| self.values(field, real, model))
                })
            }
            (Value::Array(real), Value::Array(model)) => {
                real.len() == model.len()
                    && real.iter().zip(model).all(|(real, model)| self.values("", real, model))
            }
            (Value::String(real), Value::String(model)) if real.starts_with('#') => {
                self.bind(real, model)
            }
            // A report blanks every text.
            (Value::String(real), Value::String(_)) if real.is_empty() => true,
            _ if NUMBERED.contains(&field) => {
                self.bind(&format!("{field} {real}"), &format!("{field} {model}"))
            }
            // An earlier job may have used up some attempts at the same commit.
            _ if field == "attempt" && real.is_number() => (*real == 1) == (*model == 1),
            _ => real == model,
        }
    }

    pub(super) fn requests(&mut self, real: &Request<Id>, model: &Request<Commit>) -> bool {
        match (real, model) {
            // Which local branches have somewhere to go depends on commits that were never pushed.
            (Request::Follow { ticket: real, .. }, Request::Follow { ticket: model, .. }) => {
                self.alike(real, model)
            }
            _ => self.alike(real, model),
        }
    }

    pub(super) fn answers(&mut self, moment: &Moment<'_>, model: &Answer<Commit>) -> bool {
        match (moment.answer(), model) {
            (Some(Answer::Checks(_)), Answer::Checks(model)) => {
                model.iter().map(|checks| checks.verdict(1)).eq(moment.verdicts.iter().copied())
            }
            (Some(Answer::Facts(real)), Answer::Facts(model)) => {
                let (mut model, is_broken) = (model.clone(), real.link == Link::Broken);
                for (real, model) in real.heads.iter().zip(&mut model.heads) {
                    // A forge may show a layer that landed in any state, and a plain branch has none.
                    let landed = model.state == PullState::Merged;
                    model.orphaned |= real.orphaned && is_broken;
                    if landed || real.target == PullTarget::Untracked {
                        model.target = real.target;
                    }
                    if landed || (real.state, model.state) == (PullState::Merged, PullState::Closed)
                    {
                        model.state = real.state;
                    }
                }
                // The batches ahead move the base, and this one does not look at it meanwhile.
                match real.link {
                    Link::First => self.alike(real, &model),
                    _ => self.alike(
                        &Facts { base: None, ..real.clone() },
                        &Facts { base: None, ..model },
                    ),
                }
            }
            // A real local branch may hold commits that were never pushed, and the model's does not.
            (Some(Answer::Stale(real)), Answer::Stale(model))
                if matches!(moment.request, Some(Request::Follow { .. })) =>
            {
                let sign = |raced: &Raced<_>| (raced.position, raced.actual.is_some());
                let real =
                    real.branches.iter().map(|raced| (raced.position, raced.actual.is_some()));
                model.branches.iter().map(sign).eq(real)
            }
            (real, _) => self.alike(&real, model),
        }
    }

    /// One of the model's values, with commits under the report's names where they have one.
    pub(super) fn in_real_terms(&self, model: &impl Serialize) -> Value {
        let text = json!(model).to_string();
        let real = |piece: &str| self.0.model.iter().find(|(_, model)| *model == piece);
        let pieces = text.split('"').map(|piece| match piece.starts_with('#') {
            true => real(piece).map_or(UNNAMED, |(real, _)| real),
            false => piece,
        });
        serde_json::from_str(&pieces.collect::<Vec<_>>().join("\"")).unwrap_or_default()
    }
}
