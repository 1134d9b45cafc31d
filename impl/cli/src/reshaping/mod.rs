//! The commands that do more than a plain restack, from their request to their job.

mod flags;
mod pulls;
mod request;
mod resolving;
mod work_tree;

use serde_json::{Value, json};
use stackwright_git::refs::Refs;
use stackwright_node::{
    Clash, ConflictKind, Prepared, Refusal, Reshape, Reshaping, Resolution, Verb, branch_refs,
};
use stackwright_service::RealNode;

pub(crate) use flags::{Flags, Options};
pub(crate) use pulls::check_pulls;
pub(crate) use request::{Request, Tree, tracked};
pub(crate) use work_tree::folder as resolving_folder;

use crate::arguments::Globals;
use crate::error::{Error, Exit, Result};
use crate::git_program;
use crate::output::Output;
use crate::progress::show;
use crate::repository::Repository;
use crate::restacking::{self, Outcome, UNTOUCHED, finish, name_dropped};
use crate::style::printable;

/// One command's work on a request.
struct Attempt<'a> {
    repository: &'a Repository,
    node: &'a mut RealNode,
    ask: &'a Reshape,
    options: Options,
}

/// Does what is asked, or says why not.
pub(crate) async fn run(
    repository: &Repository,
    node: &mut RealNode,
    ask: &Reshape,
    options: Options,
) -> Result<Outcome> {
    let mut attempt = Attempt { repository, node, ask, options };
    if options.resolves {
        return resolving::start(attempt).await;
    }
    match attempt.prepare(&[]).await? {
        Ok(reshaping) => attempt.carry_out(reshaping).await,
        Err(clash) => Err(attempt.conflict(&clash)?.hint(match clash.kind {
            ConflictKind::Content | ConflictKind::MergeCommit => "to resolve it, add `--resolve`",
            ConflictKind::Unclear => {
                "`stackwright restack` gives the commands that keep it or leave it out"
            }
            ConflictKind::Unrelated => "leave that branch out",
        })),
    }
}

impl Attempt<'_> {
    async fn prepare(&self, resolutions: &[Resolution]) -> Result<Result<Reshaping, Clash>> {
        show(if self.ask.source.is_some() { "Fetching and rebasing" } else { "Rebasing" });
        match self.node.reshape(self.ask, resolutions, !self.options.is_dry).await {
            Ok(reshaping) => Ok(Ok(reshaping)),
            Err(Refusal::Clash(clash)) => Ok(Err(clash)),
            Err(refusal) => Err(self.stopped(refusal.into())),
        }
    }

    async fn carry_out(
        &mut self,
        Reshaping { onto, has_trunk_diverged, job }: Reshaping,
    ) -> Result<Outcome> {
        let (trunk, mut note) = (&self.ask.trunk, String::new());
        if let Some(source) = self.ask.source.as_ref().filter(|_| has_trunk_diverged) {
            let source = source.short_name();
            note = printable(&format!(
                "{trunk} has commits that {source} lacks, so it stays where it is.\n"
            ));
        }
        let Some(prepared) = job else {
            let text = printable(&format!("Everything is up to date with {trunk}.\n")) + &note;
            let state = if self.options.is_dry { "planned" } else { "completed" };
            let mut json = self.document(state)?;
            json["dropped"] = json!([]);
            return Ok(Outcome::Unchanged(Output { text, json }));
        };
        if !self.options.is_retargeted {
            check_pulls(self.node, &prepared).await.map_err(|error| self.stopped(error))?;
        }
        if self.options.is_dry {
            return Ok(Outcome::Unchanged(self.planned(&prepared, &note)?));
        }
        let approved = self.node.approve(&prepared, self.options.verifies).await;
        approved.map_err(|refusal| self.stopped(refusal.into()))?;
        if self.node.ports.store.is_in_memory() {
            self.node.ports.store = self.repository.store()?;
        }
        let spec = &prepared.spec;
        for (index, branch) in spec.plan.branches().iter().enumerate() {
            if spec.name_on_host(index) != branch {
                note += &printable(&format!(
                    "{branch} is published as {}.\n",
                    spec.name_on_host(index)
                ));
            }
        }
        let location = self.repository.location();
        let before = git_program::current_branch(location)?;
        let id = self.node.admit_restack(prepared).await;
        let job = finish(self.node, id.map_err(|refusal| self.stopped(refusal.into()))?).await?;
        let now = git_program::current_branch(location)?;
        if now != before {
            let now = now.unwrap_or_else(|| format!("{:.10}", onto.to_string()));
            note += &printable(&format!("Switched to {now}.\n"));
        }
        Ok(Outcome::Ended(Box::new(job), note))
    }

    fn planned(&self, Prepared { spec, row, .. }: &Prepared, note: &str) -> Result<Output> {
        let (given, reshaped) =
            row.given.as_ref().zip(spec.reshaped.as_ref()).expect("it is given its tips");
        let place = spec.remote.as_ref().map(|it| format!(" on {it}")).unwrap_or_default();
        let text = printable(&(restacking::heading(spec, "Would restack") + &place)) + ".\n";
        let mut output = Output {
            text: text + &restacking::job_table(spec, row, given),
            json: self.document("planned")?,
        };
        output.json["branches"] = restacking::branches(spec, Some((row, given)), true);
        name_dropped(&mut output, "Would drop", &spec.plan, &reshaped.dropped);
        output.text += &format!("{note}{UNTOUCHED}\n");
        Ok(output)
    }

    /// The keys of a job's document, where there is no job.
    fn document(&self, state: &str) -> Result<Value> {
        let names = Vec::from_iter(
            self.ask.layers.iter().filter(|it| !it.place.stays).map(|it| it.branch.clone()),
        );
        let tips = self.node.ports.git.refs.read(&branch_refs(&names))?;
        let is_done = matches!(state, "completed" | "planned");
        let branch = |(name, old): (&String, Option<_>)| json!({ "name": name, "old": old, "new": old.filter(|_| is_done) });
        let branches = Vec::from_iter(names.iter().zip(tips).map(branch));
        Ok(restacking::jobless(state, &self.ask.trunk, self.ask.remote.as_deref(), branches.into()))
    }

    fn stopped(&self, error: Error) -> Error {
        let state = if error.code() == "stale_refs" { "stale_refs" } else { "failed" };
        match self.document(state) {
            Ok(document) if error.exit() == Exit::Stopped => error.within(document),
            Ok(_) | Err(_) => error,
        }
    }

    fn conflict(&self, Clash { index, commit, files, kind, .. }: &Clash) -> Result<Error> {
        let (history, _) = self.node.ports.git.local();
        let named = restacking::named(history, *commit)?;
        let problem = restacking::problem(*kind, &named, self.ask.parent(*index), &self.ask.trunk);
        Ok(self.stopped(restacking::conflict(
            &self.ask.layers[*index].branch,
            *commit,
            files,
            &problem,
        )))
    }
}

/// The whole of `sync` or `move`, whose request is made once any earlier run's job is finished.
pub(crate) async fn command(
    globals: &Globals,
    (verb, flags): (Verb, &Flags),
    request: impl AsyncFn(&RealNode) -> Result<Reshape>,
) -> Result<Output> {
    if let Some(result) = flags.follow_up(globals).await {
        return result;
    }
    let (repository, options) = (Repository::open(globals)?, flags.options());
    repository.location().read_ahead(false);
    restacking::run(
        &repository,
        options.is_dry,
        async |node| Ok(node.unfinished_reshape(verb).await?),
        async |node| {
            let ask = request(node).await?;
            run(&repository, node, &ask, options).await
        },
    )
    .await
}
