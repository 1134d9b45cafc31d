//! Makes each recorded pass again. The shipped core is given the recorded row and answers, and must
//! decide as the worker did. The judge sees each decision too, whether or not they agree.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};
use stackwright_core::{
    Answer, Backoff, Call, Facts, Hardened, Job, Millis, Pass, Record, Request,
};

use super::Divergence;
use super::format::{Event, Id, What};
use super::journal::Journal;
use crate::judge::{Decision, Heard, Next, Preconditions};
use crate::property::{Findings, Property};

/// How much of a value a divergence quotes, in characters.
const QUOTED: usize = 600;

/// The judge takes clocks to be exact and a head's permissions to be constant, and knows only the
/// causes that the model has. So these count only against a decision that the core would not make.
const ONLY_IF_DIVERGED: [Property; 3] =
    [Property::RetriesArePaced, Property::HeadsFollowLanding, Property::EndingHasCause];

/// What making the passes again has shown.
#[derive(Default)]
pub(super) struct Passes {
    pub(super) divergence: Option<Divergence>,
    /// The first event at which a decision breaks each property.
    pub(super) broken: BTreeMap<Property, usize>,
    /// The last events of passes in which the core would have gone on.
    pub(super) cut_short: HashSet<usize>,
}

/// A job's row, as the store had it.
struct Row<'a> {
    versions: BTreeMap<u64, &'a Record<Job<Id>>>,
    /// Whether reservations may have been left out, so that versions skip.
    is_thinned: bool,
}

impl<'a> Row<'a> {
    fn at(&self, version: u64) -> (u64, &'a Record<Job<Id>>) {
        let (&known, &record) = self.versions.range(..=version).next_back().expect("0 is there");
        (known, record)
    }

    fn current(&self) -> (u64, &'a Record<Job<Id>>) {
        self.at(u64::MAX)
    }
}

struct OpenPass<'a> {
    record: &'a Record<Job<Id>>,
    version: u64,
    cancelled: bool,
    /// What it is to decide on. `None` while it awaits an answer, and once it has written the row.
    heard: Option<Heard<'a, Id>>,
    /// The core's side of it.
    core: Option<Pass<Job<Id>, Id>>,
    known: Preconditions,
}

impl OpenPass<'_> {
    fn is_to_clean_up(&self) -> bool {
        matches!(self.heard, Some(Heard::Row { .. })) && self.record.row.phase() == "cleaning_up"
    }

    /// Has the core take the step that follows what the pass has heard.
    fn advance(&mut self, heard: Heard<'_, Id>, now: Millis) {
        let core = self.core.take();
        self.core = match heard {
            // A person who waits for a job does not wait for its backoff.
            Heard::Row { cancelled } => {
                let record = Record { backoff: Backoff::default(), ..self.record.clone() };
                Pass::begin(&Hardened, record, cancelled, now)
            }
            Heard::Reserved { .. } => core.and_then(|core| core.reserved(&Hardened, now)),
            Heard::Answer(_, answer) => {
                core.and_then(|core| core.answered(&Hardened, answer.clone(), now))
            }
        };
    }

    /// The worker's clock as it made a decision. Only a new row records that, and only a new row
    /// can come of a deadline.
    fn clock(&self, next: Next<'_, Id>, written: Option<Millis>) -> Millis {
        match (next, written) {
            // A clock that was behind the admission's is cut off at 0, so any time may have passed.
            (Next::Write(..), _) if self.record.since == 0 && self.version > 0 => 1 << 62,
            (Next::Write(..), Some(since)) => since,
            _ => self.record.since,
        }
    }

    /// How a decision differs from the core's.
    fn difference(&self, next: Next<'_, Id>) -> Option<String> {
        let (deed, core) = match (self.core.as_ref().map(|it| (&it.call, &it.record.row)), next) {
            (Some((Call::Send(core), _)), Next::Send(sent)) if core == sent => return None,
            (Some((Call::Write, core)), Next::Write(row, _)) if core == row => return None,
            (Some((Call::Reserve, _)), Next::Reserve(_)) => return None,
            (Some((Call::Send(core), _)), _) => ("sends", json!(core)),
            (Some((Call::Write, core)), _) => ("writes", json!(core)),
            (Some((Call::Reserve, _)), _) => return Some("the core reserves the backoff".into()),
            (None, _) => return Some("the core ends its pass".into()),
        };
        let recorded = match next {
            Next::Send(request) => json!(request),
            Next::Write(row, _) => json!(row),
            Next::Wait | Next::Reserve(_) => Value::Null,
        };
        let field = first_difference(String::new(), &recorded, &core).filter(|it| !it.0.is_empty());
        let field = field.map(|(path, recorded, core)| {
            format!("\nat {path} the report has {}, and the core {}", quote(recorded), quote(core))
        });
        Some(format!("the core {deed} {}{}", quote(&core), field.unwrap_or_default()))
    }
}

impl Passes {
    pub(super) fn of<'a>(journal: &Journal<'a>) -> Self {
        let mut this = Self::default();
        let (mut rows, mut open) = (HashMap::default(), HashMap::default());
        for (index, event) in journal.events() {
            if let What::Admitted(record) = &event.what {
                rows.insert(event.of, Row { versions: [(0, record)].into(), is_thinned: false });
            }
            let row = rows.get_mut(&event.of).expect("its admission comes first");
            let pass = event.pass.and_then(|pass| open.remove(&(event.of, pass)));
            let pass = this.take(journal, index, row, pass).unwrap_or_else(|rule| {
                this.diverge(index, event, &rule);
                None
            });
            if let What::Wrote { version, record, won: true } = &event.what {
                row.versions.insert(row.current().0.max(*version) + 1, record);
            }
            match (pass, event.pass) {
                (Some(pass), Some(id)) if journal.links[index].next.is_some() => {
                    open.insert((event.of, id), pass);
                }
                (Some(mut pass @ OpenPass { heard: Some(heard), .. }), _) => {
                    pass.advance(heard, pass.record.since);
                    this.cut_short.extend(pass.core.map(|_| index));
                }
                _ => {}
            }
        }
        this
    }

    fn diverge(&mut self, index: usize, event: &Event, instead: &str) {
        self.divergence.get_or_insert_with(|| Divergence {
            event: index + 1,
            difference: format!("the report has {}\n{instead}", quote(&json!(event.what))),
        });
    }

    /// The pass after one more event. An error is the rule by which no store could have had that.
    fn take<'a>(
        &mut self,
        journal: &Journal<'a>,
        index: usize,
        row: &mut Row<'a>,
        pass: Option<OpenPass<'a>>,
    ) -> Result<Option<OpenPass<'a>>, String> {
        let (event, (current, latest)) = (&journal.file.events[index], row.current());
        let pass = match (&event.what, pass) {
            (What::Admitted(_) | What::Cancelled | What::Withdrawn(_), None) => return Ok(None),
            (What::Upgraded(record), None) => {
                row.versions.insert(current, record);
                return Ok(None);
            }
            (What::Thinned(_), None) => {
                row.is_thinned = true;
                return Ok(None);
            }
            (&What::Read { version, .. }, None) if version > current && !row.is_thinned => {
                return Err(format!("but the row is at version {current}"));
            }
            (&What::Read { version, cancelled }, None) => {
                let (record, heard) = (row.at(version).1, Some(Heard::Row { cancelled }));
                OpenPass { record, version, cancelled, heard, core: None, known: <_>::default() }
            }
            // A sweep is no decision. It joins whatever pass its worker last made over the job.
            (What::Sent(request @ Request::CleanUp { .. }), Some(pass))
                if latest.row.clean_up_again().as_ref() == Some(request)
                    && !pass.is_to_clean_up() =>
            {
                OpenPass { heard: None, core: None, ..pass }
            }
            (What::Sent(request), Some(mut pass @ OpenPass { heard: Some(_), .. })) => {
                self.decide(index, event, &mut pass, Next::Send(request), None);
                pass
            }
            (What::Answered(answer), Some(pass)) if journal.exchange(index).is_some() => {
                let heard = journal.exchange(index).map(|it| Heard::Answer(it.request, answer));
                OpenPass { heard, ..pass }
            }
            (
                What::Wrote { version, record, won },
                Some(mut pass @ OpenPass { heard: Some(_), .. }),
            ) => {
                let reserves = matches!(pass.heard, Some(Heard::Row { .. }))
                    && (&record.row, record.since) == (&pass.record.row, pass.record.since);
                let next = match reserves {
                    true => Next::Reserve(record.backoff),
                    false => Next::Write(&record.row, record.backoff),
                };
                self.decide(index, event, &mut pass, next, Some(record.since));
                let is_possible = match row.is_thinned {
                    true => *version >= current || !won,
                    false => (*version == current) == *won,
                };
                if *version != pass.version || !is_possible {
                    let read = pass.version;
                    return Err(format!(
                        "but the row is at version {current}, and the pass read {read}"
                    ));
                }
                let heard =
                    (reserves && *won).then_some(Heard::Reserved { cancelled: pass.cancelled });
                OpenPass { version: version + 1, heard, ..pass }
            }
            _ => {
                return Err(
                    "but a pass reads the row first, and awaits each request's answer".into()
                );
            }
        };
        Ok(Some(pass))
    }

    fn decide(
        &mut self,
        index: usize,
        event: &Event,
        pass: &mut OpenPass<'_>,
        next: Next<'_, Id>,
        written: Option<Millis>,
    ) {
        let Some(heard) = pass.heard.take() else { return };
        let now = pass.clock(next, written);
        pass.advance(heard, now);
        let difference = pass.difference(next);

        let (mut findings, Record { row, since, .. }) = (Findings::default(), pass.record);
        Decision { row, since: *since, backoff: Backoff::default(), now, heard, next }
            .judge(&mut pass.known, &mut findings);
        let is_first = difference.is_some() && self.divergence.is_none();
        // Nor does it know what is owed once the base is deleted.
        let has_base = !matches!(heard, Heard::Answer(_, Answer::Facts(Facts { base: None, .. })));
        let counts = |it: &Property| is_first || has_base && !ONLY_IF_DIVERGED.contains(it);
        for property in findings.broken().filter(counts) {
            self.broken.entry(property).or_insert(index);
        }
        if let Some(difference) = difference {
            self.diverge(index, event, &difference);
        }
    }
}

fn quote(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn first_difference<'a>(
    path: String,
    one: &'a Value,
    other: &'a Value,
) -> Option<(String, &'a Value, &'a Value)> {
    match (one, other) {
        (Value::Object(ours), Value::Object(theirs)) if ours.keys().eq(theirs.keys()) => {
            ours.iter().find_map(|(field, one)| {
                first_difference(format!("{path}/{field}"), one, &other[field])
            })
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            let mut pairs = ours.iter().zip(theirs).enumerate();
            pairs
                .find_map(|(at, (one, other))| first_difference(format!("{path}/{at}"), one, other))
        }
        _ => (one != other).then_some((path, one, other)),
    }
}
