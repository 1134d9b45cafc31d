//! The refs of a remote, through the `git` program, so that the user's credentials and SSH set-up
//! apply.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Output};
use std::time::Duration;

use super::listing::Listing;
use super::program;
use super::push_report::{PushReport, Status};
use super::{Config, Lease, Location, RefError, RefUpdate, Refs, Target, Transacted, name};
use crate::CommitId;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// How often a request is made while the remote's refs change under it.
const ATTEMPTS: usize = 3;

/// A shorter word in the environment is a setting, such as a count, and no secret.
const SHORTEST_SECRET: usize = 8;

/// The refs of a remote. A transaction is one atomic, leased push.
///
/// A server that dies during a push can leave some refs moved, which gives
/// [`RefError::Unconfirmed`]. git enforces no lease on a ref that is only verified or is at its
/// target already, so those are checked just before the push.
pub struct RemoteRefs {
    location: Location,
    remote: String,
    /// What pushes go to instead of the remote, if they must not go by its name.
    push_url: Option<String>,
    /// Where pushes arrive, which is not where a remote with a `pushurl` fetches from.
    source: OsString,
    environment: Vec<(OsString, OsString)>,
    timeout: Duration,
}

impl RemoteRefs {
    /// `remote` is the name of one of the repository's remotes, a URL or a path. Nothing is sent.
    pub fn new(location: &Location, remote: &str) -> Result<Self, RefError> {
        let urls = |flags: &[&str]| {
            let mut command = location.git(&["remote", "get-url"]);
            let output = program::output(command.args(flags).args(["--", remote]))?;
            match output.status.code() {
                Some(0) => Ok(Some(output.stdout.trim_ascii_end().to_vec())),
                Some(2) => Ok(None),
                _ => Err(program::failure(&command, &output)),
            }
        };
        let top = location.top();
        let is_address = remote.contains(':') || top.join(remote).is_dir();
        let source = match urls(&["--push", "--all"])? {
            None if remote.is_empty() || !is_address => {
                return Err(RefError::UnknownRemote(remote.to_owned()));
            }
            Some(push) if push.contains(&b'\n') => {
                let why = format!("`{remote}` pushes to several URLs, which cannot be atomic");
                return Err(RefError::Unsupported(why));
            }
            Some(push) if urls(&[])?.as_ref() != Some(&push) => OsStr::from_bytes(&push).into(),
            Some(_) | None => remote.into(),
        };
        let push_url = push_url(location.config()?, remote)?;
        let (location, remote) = (location.clone(), remote.to_owned());
        Ok(Self {
            location,
            remote,
            push_url,
            source,
            environment: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
        })
    }

    /// Sets a variable for git. This is the way to pass credentials: unlike a URL, the value is in
    /// no command line, and it is blanked out of whatever git says.
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Limits each run of git. The default is five minutes.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Reads these refs and brings their commits into the local repository. It moves no local ref,
    /// no remote-tracking ref and not `FETCH_HEAD`.
    pub fn fetch(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        let mut values = self.read(names)?;
        let mut attempts = ATTEMPTS;
        while values.iter().any(Option::is_some) {
            // git does not call the remote if it has these commits and all their history.
            let mut command = self.location.git(&["fetch", "--quiet", "--refmap=", "--no-tags"]);
            command.args(["--no-write-fetch-head", "--no-prune", "--no-recurse-submodules"]);
            command.args(["--no-auto-gc", "--"]).arg(&self.source);
            let output =
                self.run(command.args(values.iter().flatten().map(ToString::to_string)))?;
            if output.status.success() {
                break;
            }
            // A server need not give out a commit that a push has just made unreachable.
            let earlier = std::mem::replace(&mut values, self.read(names)?);
            attempts -= 1;
            if earlier == values || attempts == 0 {
                return Err(program::failure(&command, &output));
            }
        }
        Ok(values)
    }

    fn run(&self, command: &mut Command) -> Result<Output, RefError> {
        command.envs(self.environment.iter().cloned());
        let output = program::output_within(command, self.timeout);
        let output = output.map_err(RefError::GitUnavailable)?;
        let output = output.ok_or(RefError::TimedOut(self.timeout))?;
        Ok(Output { stderr: self.blank_secrets(&output.stderr), ..output })
    }

    fn blank_secrets(&self, text: &[u8]) -> Vec<u8> {
        let mut text = String::from_utf8_lossy(text).into_owned();
        for (_, value) in &self.environment {
            for word in value.to_string_lossy().split_whitespace() {
                if word.len() >= SHORTEST_SECRET {
                    text = text.replace(word, "***");
                }
            }
        }
        let source = self.source.to_string_lossy();
        let authority = source.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        if let Some((user, _)) = authority.and_then(|authority| authority.rsplit_once('@')) {
            text = text.replace(&format!("{user}@"), "***@");
        }
        text.into_bytes()
    }

    fn listing(&self, only_branches: bool) -> Result<Listing, RefError> {
        // git filters by any other pattern only after the server has sent every ref.
        let mut command = self.location.git(&["ls-remote", "--refs"]);
        command.args(only_branches.then_some("--heads")).arg("--").arg(&self.source);
        let output = self.run(&mut command)?;
        if !output.status.success() {
            return Err(program::failure(&command, &output));
        }
        Listing::parse(&output.stdout)
    }

    fn push(&self, updates: &[&RefUpdate]) -> Result<PushReport, RefError> {
        let mut command = self.location.git(&["push", "--atomic", "--porcelain"]);
        command.args(["--no-follow-tags", "--recurse-submodules=no"]);
        let mut refspecs = Vec::new();
        for RefUpdate { name, lease, target } in updates {
            // A `+` would override a lease. Without a value, the lease would be the last fetch.
            let (force, expected) = match lease {
                Lease::Any => ("+", None),
                Lease::Absent => ("", Some(String::new())),
                Lease::At(old) => ("", Some(old.to_string())),
            };
            command.args(expected.map(|old| format!("--force-with-lease={name}:{old}")));
            match target {
                Target::Set(new) => refspecs.push(format!("{force}{new}:{name}")),
                Target::Delete => refspecs.push(format!(":{name}")),
                Target::Keep => {}
            }
        }
        if self.push_url.is_some() {
            let config = self.location.config()?;
            let setting = |name| config.text(&format!("remote.{}.{name}", self.remote));
            command.args(setting("receivepack").map(|path| format!("--receive-pack={path}")));
            if let Some(proxy) = setting("proxy") {
                program::configure(&mut command, &[("http.proxy", proxy)]);
            }
        }
        command.arg("--").arg(self.push_url.as_ref().unwrap_or(&self.remote)).args(refspecs);
        Ok(PushReport::parse(&self.run(&mut command)?))
    }

    /// Judges a push by what the refs held before and after it. `None` means that git found a lease
    /// stale which holds again.
    fn judge(
        &self,
        updates: &[RefUpdate],
        before: &[Option<CommitId>],
        report: &PushReport,
    ) -> Result<Option<Transacted>, RefError> {
        let refused =
            |why: &str| Ok(Some(Transacted::Refused(format!("{why}:\n{}", report.words))));
        if report.lacks_atomic_support() {
            return refused("the remote does not support atomic pushes");
        }
        let after = self.read(&name::of(updates))?;
        let stale = Transacted::if_stale(updates, &after);
        if report.is_all(&[Status::NotSent, Status::Skipped]) {
            return Ok(stale);
        }
        let (mut arrived, mut unmoved, mut elsewhere) = (Vec::new(), Vec::new(), 0);
        for ((update, &old), &now) in updates.iter().zip(before).zip(&after) {
            match update.target.applied_to(old) {
                new if new == old => {}
                new if new == now => arrived.push(update),
                _ if now == old => unmoved.push(update),
                _ => elsewhere += 1,
            }
        }
        let accepted = report.is_all(&[Status::Moved, Status::Skipped]);
        let rejected = report.is_all(&[Status::Rejected, Status::NotSent, Status::Skipped]);
        let is_hidden = |u: &&RefUpdate| !name::is_branch(&u.name) && u.lease == Lease::Absent;
        if unmoved.is_empty() && (accepted || elsewhere == 0) {
            // If ours was turned down, an identical push got there first.
            return Ok(Some(stale.filter(|_| rejected).unwrap_or(Transacted::Applied)));
        }
        if arrived.is_empty() {
            if accepted && elsewhere == 0 && unmoved.iter().all(is_hidden) {
                return self.withdraw(&unmoved).map(Some);
            }
            if rejected || report.stopped_early() && self.location.hook("pre-push")?.is_some() {
                return match (stale, report.lock()) {
                    (Some(stale), _) => Ok(Some(stale)),
                    (None, Some(lock)) => Err(RefError::Locked(lock.into())),
                    (None, None) if rejected => refused("the remote refused the push"),
                    (None, None) => refused("the pre-push hook refused the push"),
                };
            }
        }
        let (moved, total) = (arrived.len(), arrived.len() + unmoved.len() + elsewhere);
        let seen = format!("{moved} of {total} refs are at their new values");
        Err(RefError::Unconfirmed(format!("{seen}\n{}", report.words)))
    }

    /// Deletes refs that the server created but does not list, and that are therefore of no use.
    fn withdraw(&self, hidden: &[&RefUpdate]) -> Result<Transacted, RefError> {
        let undo = |update: &&RefUpdate| RefUpdate {
            name: update.name.clone(),
            lease: update.target.applied_to(None).map_or(Lease::Absent, Lease::At),
            target: Target::Delete,
        };
        let deletions: Vec<_> = hidden.iter().map(undo).collect();
        let _invisible_either_way = self.push(&Vec::from_iter(&deletions))?;
        let names = name::of(&deletions).join(", ");
        Ok(Transacted::Refused(format!("the remote accepts but hides {names}")))
    }
}

/// The remote's URL, if pushing to its name would go wrong. git takes no refspecs for a mirror, and
/// after a push it moves whatever the fetch refspecs map to, even a branch that is checked out.
fn push_url(config: &Config, remote: &str) -> Result<Option<String>, RefError> {
    let key = |name| format!("remote.{remote}.{name}");
    let mut mapped = config.all(&key("fetch")).iter().filter_map(|spec| spec.split_once(':'));
    let by_url = config.flag(&key("mirror"))? == Some(true)
        || mapped.any(|(_, local)| {
            let fixed = local.split('*').next().unwrap_or_default();
            let is_pattern_over_branches = fixed != local && "refs/heads/".starts_with(fixed);
            // git takes a short name for a branch's.
            is_pattern_over_branches || name::is_branch(local) || !local.starts_with("refs/")
        });
    // As it is written, because git applies `insteadOf` to it.
    let url = config.text(&key("pushurl")).or(config.text(&key("url")));
    Ok(url.filter(|_| by_url).map(str::to_owned))
}

impl Refs for RemoteRefs {
    fn read(&self, names: &[String]) -> Result<Vec<Option<CommitId>>, RefError> {
        names.iter().try_for_each(|name| name::check(name))?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.listing(names.iter().all(|name| name::is_branch(name)))?.values(names))
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, CommitId)>, RefError> {
        name::check_prefix(prefix)?;
        Ok(self.listing(name::is_branch(prefix))?.under(prefix))
    }

    /// The server writes its own reflogs, so `reason` is not used.
    fn transact(&self, updates: &[RefUpdate], _reason: &str) -> Result<Transacted, RefError> {
        name::check_updates(updates)?;
        let mut words = String::new();
        for _ in 0..ATTEMPTS {
            // This reading can only fail the transaction. The leases sent are the caller's.
            let before = self.read(&name::of(updates))?;
            if let Some(stale) = Transacted::if_stale(updates, &before) {
                return Ok(stale);
            }
            let changing =
                updates.iter().zip(&before).filter(|(u, old)| u.target.applied_to(**old) != **old);
            let changing: Vec<_> = changing.map(|(update, _)| update).collect();
            if changing.is_empty() {
                return Ok(Transacted::Applied);
            }
            self.location.objects()?.require_targets(updates)?;
            let report = self.push(&changing)?;
            match self.judge(updates, &before, &report)? {
                Some(outcome) => return Ok(outcome),
                None => words = report.words,
            }
        }
        Ok(Transacted::Refused(format!(
            "the remote does not let these refs be pushed to:\n{words}"
        )))
    }

    /// A remote has no locks of ours, and only the caller knows how to mend a torn push.
    fn recover(&self) -> Result<(), RefError> {
        Ok(())
    }
}
