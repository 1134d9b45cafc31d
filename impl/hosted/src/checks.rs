//! What a commit has to show for the required checks.

use std::collections::{BTreeMap, BTreeSet};

use stackwright_core::{Checks, Report, Status};
use stackwright_node::{CommitId, PortError, Staging};

use crate::api::Api;
use crate::api::reports::{CheckRun, CommitStatus, OWN_CONTEXTS, status_description};
use crate::attempts::Attempts;
use crate::lfs;
use crate::required::{Check, Required, on_push};

/// A status of ours whose description is a context that a pattern must wait for.
const AWAITS: &str = "stackwright/v1/awaits";
/// One whose description is such a context, of a workflow that has since proved not to run on a push.
const EXCUSES: &str = "stackwright/v1/excuses";

/// A report, with what a person needs to look it up.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// What it said.
    pub report: Report,
    /// The check's name.
    pub name: String,
    /// The page that CI gave for it.
    pub url: Option<String>,
}

/// All that has been reported on a commit, oldest first.
pub(crate) struct Reported<'a> {
    api: &'a Api,
    statuses: Vec<CommitStatus>,
    runs: Vec<CheckRun>,
}

/// Translates a status's state or a run's conclusion. A skip is `None`, and a word that is not
/// known never passes.
fn status_of(word: &str) -> Option<Status> {
    Some(match word {
        "success" => Status::Passed,
        "skipped" | "neutral" | "warning" => return None,
        "pending" => Status::Running,
        "cancelled" | "timed_out" | "stale" => Status::Cancelled,
        _ => Status::Failed,
    })
}

/// Gitea Actions puts a workflow's name before each job's. Any other context stands alone.
fn workflow(context: &str) -> &str {
    context.split_once(" / ").map_or(context, |(name, _)| name)
}

fn status_of_run(run: &CheckRun) -> Option<Status> {
    let conclusion = run.conclusion.as_deref().filter(|_| run.status == "completed");
    status_of(conclusion.unwrap_or("pending"))
}

/// Whether the last of these that came to a result did not pass.
fn ends_badly(said: impl DoubleEndedIterator<Item = Option<Status>>) -> bool {
    said.flatten().rfind(|it| *it != Status::Running).is_some_and(|it| it != Status::Passed)
}

impl<'a> Reported<'a> {
    pub(crate) async fn on(api: &'a Api, commit: CommitId) -> Result<Self, PortError> {
        Ok(Self { api, statuses: api.statuses(commit).await?, runs: api.check_runs(commit).await? })
    }

    /// Whether the queue has asked for checks of its own on the commit.
    pub(crate) fn was_staged(&self) -> bool {
        Attempts::among(&self.statuses).latest() > 1
    }

    fn skip(&self, hides_a_failure: bool) -> Status {
        if hides_a_failure || self.api.config.skipped_fails {
            Status::Failed
        } else {
            Status::Passed
        }
    }

    /// A skip stands neither for the same check's failure, nor for that of a job which it needs.
    fn judge_status(&self, status: &CommitStatus) -> Status {
        status_of(&status.state).unwrap_or_else(|| {
            let mut kin = BTreeMap::<_, Vec<_>>::new();
            for other in self.statuses.iter().filter(|it| !it.context.starts_with(OWN_CONTEXTS)) {
                if workflow(&status.context) == workflow(&other.context) {
                    kin.entry(&other.context).or_default().push(status_of(&other.state));
                }
            }
            self.skip(kin.into_values().any(|said| ends_badly(said.into_iter())))
        })
    }

    fn judge_run(&self, run: &CheckRun) -> Status {
        status_of_run(run).unwrap_or_else(|| {
            let namesakes =
                self.runs.iter().filter(|it| it.name == run.name && it.app_id() == run.app_id());
            let mut suite = self.runs.iter().filter(|it| it.suite() == run.suite());
            self.skip(
                ends_badly(namesakes.map(status_of_run))
                    || suite.any(|it| status_of_run(it) == Some(Status::Failed)),
            )
        })
    }

    /// The statuses that count for a check, by context.
    async fn statuses_for(
        &self,
        check: &Check,
    ) -> Result<BTreeMap<&str, Vec<&CommitStatus>>, PortError> {
        let (mut contexts, app) = (BTreeMap::<_, Vec<_>>::new(), check.requirement.app);
        for status in self.statuses.iter().filter(|status| check.is_named(&status.context)) {
            if app.is_none() || app == self.api.app_behind(status).await? {
                let name = if check.ignores_case { "" } else { status.context.as_str() };
                contexts.entry(name).or_default().push(status);
            }
        }
        Ok(contexts)
    }

    /// CI cancels a run when the same commit is pushed again. Its successor speaks.
    fn runs_for(&self, check: &Check) -> Vec<&CheckRun> {
        let runs = || self.runs.iter().filter(|run| check.is_met_by(run));
        let is_replaced = |run: &CheckRun| {
            status_of_run(run) == Some(Status::Cancelled)
                && runs().any(|later| later.id > run.id && later.app_id() == run.app_id())
        };
        runs().filter(|run| !is_replaced(run)).collect()
    }

    /// Why the forge would not merge this head, as far as this check goes. Where it `is_staged`,
    /// only what no push can start is looked at, since the rest is the batch's to judge.
    pub(crate) async fn lack(
        &self,
        check: &Check,
        is_staged: bool,
    ) -> Result<Option<String>, PortError> {
        let mut statuses = self.statuses_for(check).await?;
        statuses.retain(|context, _| !is_staged || on_push(context).is_some());
        let last = statuses.values().filter_map(|it| it.last());
        let mut said = Vec::from_iter(last.map(|it| (&it.context, self.judge_status(it))));
        // Of one App's runs under one name, GitHub goes by the newest.
        let runs = self.runs_for(check).into_iter().filter(|_| !is_staged);
        let runs = BTreeMap::from_iter(runs.map(|it| (it.app_id(), it)));
        said.extend(runs.values().map(|run| (&run.name, self.judge_run(run))));
        let with =
            |wanted: &[Status]| said.iter().find(|(_, it)| wanted.contains(it)).map(|it| it.0);
        let name = &check.requirement.name;
        Ok(match (with(&[Status::Failed, Status::Cancelled]), with(&[Status::Running])) {
            (Some(name), _) => Some(format!("the check {name} has failed")),
            _ if !check.is_awaited_on_heads => None,
            (None, Some(name)) => Some(format!("the check {name} is running")),
            (None, None) if is_staged || !said.is_empty() => None,
            (None, None) => Some(match self.unknown_app(check).await? {
                Some(app) => {
                    format!("{name} is from the private App {app}, whose id `app_ids` lacks")
                }
                None => format!("the check {name} has not reported"),
            }),
        })
    }

    async fn unknown_app(&self, check: &Check) -> Result<Option<&str>, PortError> {
        for status in self.statuses.iter().filter(|status| check.is_named(&status.context)) {
            if status.app().is_some() && self.api.app_behind(status).await?.is_none() {
                return Ok(status.app());
            }
        }
        Ok(None)
    }

    /// The last word of each required check in each attempt.
    pub(crate) async fn evidence(&self, required: &Required) -> Result<Vec<Evidence>, PortError> {
        let attempts = Attempts::among(&self.statuses);
        let (first, latest, mut all) = (attempts.first_of_job(), attempts.latest(), Vec::new());
        let evidence = |check, attempt, status, name: &str, url: &Option<String>| Evidence {
            report: Report { check, attempt, status },
            name: name.to_owned(),
            url: url.clone(),
        };
        for (index, check) in (0..).zip(required.on_staging()) {
            let (named, excused) =
                (described(&self.statuses, AWAITS), described(&self.statuses, EXCUSES));
            let mut awaited = &named - &excused;
            awaited.retain(|it| check.is_pattern() && check.is_named(it));
            let (mut own, mut answered) = (Vec::new(), BTreeSet::new());
            for (context, statuses) in self.statuses_for(check).await? {
                if required.is_head_only(context) || latest > 1 && on_push(context).is_some() {
                    continue;
                }
                let last_words =
                    BTreeMap::from_iter(attempts.of_statuses(&statuses).into_iter().zip(&statuses));
                for (&attempt, status) in last_words.range(first..) {
                    own.push(evidence(
                        index,
                        attempt,
                        self.judge_status(status),
                        &status.context,
                        &status.target_url,
                    ));
                    // What has reported in one of the job's attempts must report in the latest too.
                    let name = status_description(&statuses[0].context);
                    if attempt == latest {
                        answered.insert(name)
                    } else {
                        awaited.insert(name)
                    };
                }
            }
            let mut runs = Vec::from_iter(
                self.runs_for(check).into_iter().map(|run| (attempts.of_run(run, &self.runs), run)),
            );
            runs.retain(|&(attempt, _)| attempt >= first);
            for &(attempt, run) in &runs {
                own.push(evidence(index, attempt, self.judge_run(run), &run.name, &run.html_url));
            }
            let mut missing = Vec::from_iter(awaited.difference(&answered));
            // An attempt that nothing has answered still counts, so that the next gets a new number.
            if (!runs.is_empty() || own.is_empty()) && runs.iter().all(|it| it.0 != latest) {
                missing.push(&check.requirement.name);
            }
            own.extend(
                missing
                    .into_iter()
                    .map(|name| evidence(index, latest, Status::Running, name, &None)),
            );
            all.append(&mut own);
        }
        let missing_content = lfs::complaint(&self.statuses);
        all.extend(missing_content.map(|words| evidence(0, latest, Status::Failed, words, &None)));
        Ok(all)
    }
}

fn described(statuses: &[CommitStatus], context: &str) -> BTreeSet<String> {
    statuses
        .iter()
        .filter(|it| it.context == context)
        .filter_map(|it| it.description.clone())
        .collect()
}

/// Names on a staged commit the contexts that each pattern has matched on its members' heads, so that
/// the first to pass does not meet the pattern by itself.
pub(crate) async fn name_awaited(
    api: &Api,
    required: &Required,
    base_tip: CommitId,
    staging: Staging<'_>,
) -> Result<(), PortError> {
    let is_matched = |context: &str| {
        !required.is_head_only(context)
            && required.on_staging().any(|it| it.is_pattern() && it.is_named(context))
    };
    if !required.on_staging().any(Check::is_pattern) {
        return Ok(());
    }
    // Not the commit that it is built on, whose checks may have only begun.
    let on_base = api.statuses(base_tip).await?;
    let pushed = on_base.iter().map(|it| it.context.as_str()).filter(|it| it.ends_with(" (push)"));
    let run_on_pushes = BTreeSet::from_iter(pushed.map(workflow));
    let (mut awaited, mut idle) = (BTreeSet::new(), BTreeSet::new());
    for &(_, head) in staging.members {
        for CommitStatus { context, .. } in api.statuses(head).await? {
            let twin = on_push(&context);
            let name = twin.as_ref().unwrap_or(&context);
            // The base shows which workflows run on pushes too, once anything has run on it.
            let is_idle = twin.is_some()
                && !run_on_pushes.is_empty()
                && !run_on_pushes.contains(workflow(name));
            if is_matched(&context) && is_matched(name) {
                if is_idle { &mut idle } else { &mut awaited }.insert(status_description(name));
            }
        }
    }
    let statuses = api.statuses(staging.commit).await?;
    let named = described(&statuses, AWAITS);
    let excused = &(&(&idle - &awaited) & &named) - &described(&statuses, EXCUSES);
    for (ours, contexts) in [(AWAITS, &awaited - &named), (EXCUSES, excused)] {
        for context in contexts {
            api.post_status(staging.commit, ours, "success", &context).await?;
        }
    }
    Ok(())
}

/// What the checks that a base requires have said of a commit.
pub(crate) async fn evidence_on(
    api: &Api,
    base: &str,
    commit: CommitId,
) -> Result<Vec<Evidence>, PortError> {
    match Required::read(api, base).await? {
        Some(required) => Reported::on(api, commit).await?.evidence(&required).await,
        None => Ok(Vec::new()),
    }
}

pub(crate) async fn read(api: &Api, base: &str, commit: CommitId) -> Result<Checks, PortError> {
    let required = Required::read(api, base).await?.filter(|it| it.flaw(api, base).is_none());
    // Never green. An error here would keep a restack waiting past its deadline.
    let Some(required) = required else { return Ok(Checks { required: 1, reports: Vec::new() }) };
    let evidence = Reported::on(api, commit).await?.evidence(&required).await?;
    let count = required.on_staging().count().max(usize::from(!evidence.is_empty()));
    Ok(Checks {
        required: count.try_into()?,
        reports: evidence.iter().map(|one| one.report).collect(),
    })
}
