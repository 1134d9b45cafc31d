//! Whatever the model does to one job, the journal of it must be explained again.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stackwright_core::{Call, Host, Method};

use super::explain;
use super::search::JOB;
use crate::shared::digest;
use crate::world::{Setting, World};
use crate::{
    Action, Branch, BranchSpec, Conclusion, Design, Edit, Fault, InjectedFault, JobKind, Reply,
    Scenario,
};

struct Dice(u64);

impl Dice {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        self.0 = digest(self.0);
        items[(self.0 % items.len() as u64) as usize].clone()
    }
}

fn scenario(kind: JobKind, dice: &mut Dice) -> Scenario {
    let mut branches = vec![BranchSpec::base("b0")];
    for number in 1..=3 {
        let on = format!("b{}", if kind == JobKind::Batch { 0 } else { number - 1 });
        let edit = dice.pick(&[Edit::Plain, Edit::Plain, Edit::Plain, Edit::Broken]);
        branches.push(BranchSpec::pull(format!("b{number}"), &on, edit));
    }
    let host = dice.pick(&[Host::Atomic, Host::Unfenced]);
    let method = dice.pick(&[Method::Rebase, Method::Merge, Method::Squash]);
    Scenario {
        host,
        workers: dice.pick(&[1, 2]),
        method,
        batch: 3,
        slots: (dice.0 % 2) as u8,
        branches,
    }
}

fn mishaps(world: &World, setting: &Setting, dice: &mut Dice) -> Vec<Action<Branch>> {
    let (job, of) = world.job(JOB).name();
    let branch = Branch(dice.pick(&[0, 1, 2, 3]));
    let mut all = vec![dice.pick(&[
        Action::Push { branch, edit: Edit::Plain },
        Action::Push { branch, edit: Edit::Plain },
        Action::Cancel { job, of },
        Action::Close { branch },
    ])];
    // Later, it would let a result change within one attempt, which no explanation supposes.
    let none_concluded =
        world.reports(setting, Conclusion::Deserved).count() == world.forge.runs.len();
    all.extend((none_concluded && branch == Branch(0)).then_some(Action::RequireCheck {}));
    all.extend(world.reports(setting, Conclusion::Flake).map(|(_, report)| report));
    all.extend((0..world.late.len()).map(|index| world.late_step(index, None)));
    for (worker, state) in (1..).zip(&world.workers) {
        let Some(request) = state.pending() else { continue };
        let serve = |reply, hitch| Action::Serve { worker, request, reply, hitch };
        all.extend([Action::Crash { worker, request }, Action::TimeOut { worker, request }]);
        if !request.writes_row() {
            all.push(Action::LoseRequest { worker, request, partition: false });
            all.extend([serve(Reply::Lost, None), serve(Reply::Held, None)]);
        }
        if request == crate::Label::Follow {
            all.extend(
                [
                    Action::CommitLocally { branch },
                    Action::DeleteLocal { branch },
                    Action::CheckOut { branch, tip: None },
                ]
                .into_iter()
                .chain([serve(Reply::Delivered, Some(InjectedFault::Refused))])
                .cycle()
                .take(24),
            );
        }
        if request.moves_branches() {
            let tear =
                InjectedFault::Tear { moved: vec![branch], outcome: dice.pick(&[false, true]) };
            all.extend(vec![serve(Reply::Lost, Some(tear)); 12]);
        }
    }
    all
}

/// The report of a random run, and the state that it ends in.
fn report(seed: u64) -> (String, &'static str) {
    let dice = &mut Dice(seed);
    let kind = dice.pick(&[JobKind::Restack, JobKind::Merge, JobKind::Batch]);
    let setting = Setting::new(scenario(kind, dice), Design::hardened());
    let mut world = World::new(&setting).unwrap();
    let branches: Vec<_> = setting.scenario.all().collect();
    let admission = match kind {
        JobKind::Restack => {
            let local = branches[1..].iter().filter(|_| setting.scenario.host == Host::Unfenced);
            let local: Vec<_> =
                local.map(|&branch| Action::CheckOut { branch, tip: None }).collect();
            [local, vec![Action::Restack { branches }]].concat()
        }
        JobKind::Merge => vec![Action::Merge { branches, through: Branch(2) }],
        JobKind::Batch => (1..=3)
            .map(|number| Action::Enqueue { branch: Branch(number) })
            .chain([Action::OpenBatch { base: Branch(0) }])
            .collect(),
    };
    for step in admission {
        world.apply(&setting, &step).unwrap();
    }
    let record = &world.job(JOB).record;
    let record = json!({ "row": *record.row, "since": record.since, "backoff": record.backoff });
    let mut events = vec![json!({ "at": world.now, "what": { "admitted": record } })];
    // For each worker: its process, its pass, and the version that it would replace.
    let (mut own, mut version) = ([(1, 0, 0), (2, 0, 0)], 0);

    for number in 3..300 {
        let mut steps = Vec::new();
        world.system_steps(&setting, |step| steps.push(step));
        if steps.is_empty() || world.job(JOB).record.row.has_ended() {
            break;
        }
        let troubled = dice.pick(&[true, false, false, false, false, false]);
        let steps = if troubled { mishaps(&world, &setting, dice) } else { steps };
        let (step, before) = (dice.pick(&steps), world.clone());
        let Ok(effect) = world.apply(&setting, &step) else { continue };
        if matches!(step, Action::Cancel { .. }) {
            events.push(json!({ "at": world.now, "what": "cancelled" }));
        }
        let Some(id) = step.worker() else { continue };
        let activity = |world: &World| world.worker(id).unwrap().activity.clone();
        let (process, pass, read) = &mut own[usize::from(id) - 1];
        let what: Value = match step {
            Action::Read { .. } => {
                (*pass, *read) = (number, version);
                json!({ "read": { "version": version, "cancelled": world.job(JOB).cancelled } })
            }
            Action::Serve { request, .. } if request.writes_row() => {
                let (record, won) = (&activity(&before).unwrap().pass.record, !effect.refused);
                let wrote = json!({ "wrote": { "version": read, "record": record, "won": won } });
                version += u64::from(won);
                *read = version;
                wrote
            }
            Action::Serve { reply: Reply::Delivered, .. } => json!({ "answered": effect.answer }),
            Action::Deliver { .. } => json!({ "answered": activity(&before).unwrap().reply }),
            Action::Serve { reply: Reply::Held, .. } | Action::ServeLate { .. } => continue,
            Action::Crash { .. } => {
                *process = number;
                continue;
            }
            _ => json!({ "answered": "silence" }),
        };
        let sent = activity(&world).and_then(|activity| match &activity.pass.call {
            Call::Send(request) => Some(json!({ "sent": request })),
            Call::Reserve | Call::Write => None,
        });
        for what in [what].into_iter().chain(sent) {
            events.push(json!({ "at": world.now, "worker": process, "pass": pass, "what": what }));
        }
    }
    let report = json!({ "stackwright-report": 1, "branches": 4, "events": events });
    (report.to_string(), world.job(JOB).record.row.state().name())
}

#[test]
fn the_report_of_a_run_with_faults_is_explained_by_a_trace_with_the_same_ending() {
    let (mut states, mut faults) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..400 {
        let (report, state) = report(seed);
        let trace =
            explain(&report).unwrap_or_else(|error| panic!("seed {seed}: {error}")).unwrap();
        let rehearsal = trace.rehearse(&trace.design()).unwrap();
        let mut world = rehearsal.start;
        for step in &rehearsal.steps {
            world.apply(&rehearsal.setting, step).unwrap();
        }
        let ending = (world.job(JOB).record.row.state().name(), rehearsal.violates);
        assert_eq!(ending, (state, None), "seed {seed}");
        states.insert(state);
        faults.extend(trace.steps.iter().filter_map(Action::fault));
    }
    for state in ["completed", "stale_refs", "cancelled", "stopped", "merged", "ejected"] {
        assert!(states.contains(state), "no run ends as {state}");
    }
    for fault in [
        Fault::Crash,
        Fault::LostReply,
        Fault::LostRequest,
        Fault::LateRequest,
        Fault::Tear,
        Fault::FlakyCheck,
        Fault::Refusal,
    ] {
        assert!(faults.contains(&fault), "no explanation has {fault:?}");
    }
}
