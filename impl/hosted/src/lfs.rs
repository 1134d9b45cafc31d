//! Brings the LFS content of a fork's pull request into the repository, before its commits get there.
//!
//! Gitea keeps each repository's content apart, and copies it only when it merges by itself.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use git2::{Odb, Repository};
use serde::{Deserialize, Serialize};
use serde_json::json;
use stackwright_git::ToOid;
use stackwright_git::refs::Location;
use stackwright_node::{PortError, Staging};
use ureq::Agent;

use crate::api::Api;
use crate::api::reports::CommitStatus;
use crate::refs::fork_number;
use crate::transport;

/// A status of ours that fails a staged commit whose content is not to be had.
const CONTEXT: &str = "stackwright/v1/lfs";
const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
/// These come from git-lfs's specification of pointers, and its default size of a batch.
const MAX_POINTER: usize = 1024;
const BATCH: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Pointer {
    oid: String,
    size: u64,
}

#[derive(Deserialize)]
struct Object {
    oid: String,
    #[serde(default)]
    actions: BTreeMap<String, Action>,
    error: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Action {
    href: String,
    #[serde(default)]
    header: BTreeMap<String, String>,
}

/// What the last try at a commit's content had to complain of.
pub(crate) fn complaint(statuses: &[CommitStatus]) -> Option<&str> {
    let last = statuses.iter().rfind(|status| status.context == CONTEXT)?;
    last.description.as_deref().filter(|_| last.state == "failure")
}

fn parse(blob: &[u8]) -> Option<Pointer> {
    let text = str::from_utf8(blob).ok().filter(|it| it.starts_with("version https://git-lfs."))?;
    let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
    Some(Pointer { oid: value("oid sha256:")?.to_owned(), size: value("size ")?.parse().ok()? })
}

/// The pointers that the staged commits bring, each with a path. None count in a project that keeps
/// its content on another server, or that sends no file through LFS.
fn pointers(
    mirror: &Location,
    staging: Staging<'_>,
) -> Result<BTreeMap<Pointer, String>, PortError> {
    let commit = staging.commit.to_string();
    let holds = |words, files| {
        Ok::<_, io::Error>(
            mirror.git(&["grep", "--quiet", "-E", words, &commit, "--", files]).status()?.success(),
        )
    };
    let mut pointers = BTreeMap::new();
    if !holds("filter=lfs", "*.gitattributes")? || holds("url *=", ".lfsconfig")? {
        return Ok(pointers);
    }
    let (odb, objects) = (Odb::new()?, mirror.common_dir().join("objects"));
    odb.add_disk_alternate(&objects.to_string_lossy())?;
    let repository = Repository::from_odb(odb)?;
    let (odb, mut walk) = (repository.odb()?, repository.revwalk()?);
    walk.push(staging.commit.oid()).and_then(|()| walk.hide(staging.base.oid()))?;
    for id in walk {
        let commit = repository.find_commit(id?)?;
        let before = commit.parents().next().map(|parent| parent.tree()).transpose()?;
        let diff = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
        for file in diff.deltas().map(|delta| delta.new_file()) {
            if odb.read_header(file.id()).is_ok_and(|(size, _)| size < MAX_POINTER) {
                let path = String::from_utf8_lossy(file.path_bytes().unwrap_or_default());
                pointers
                    .extend(parse(odb.read(file.id())?.data()).map(|it| (it, path.into_owned())));
            }
        }
    }
    Ok(pointers)
}

struct Server<'a> {
    api: &'a Api,
    agent: Agent,
}

impl Server<'_> {
    /// `None` if the repository has no LFS, or none that we may see.
    async fn batch(
        &self,
        repository: &str,
        operation: &str,
        objects: &[Pointer],
    ) -> Result<Option<Vec<Object>>, PortError> {
        #[derive(Deserialize)]
        struct Reply {
            objects: Vec<Object>,
        }
        let url = format!("{}/{repository}.git/info/lfs/objects/batch", self.api.addresses.home);
        let login = self.api.git_login().await?;
        let request = self.agent.post(&url).header("accept", MEDIA_TYPE).content_type(MEDIA_TYPE);
        let request = request.header("authorization", login.expose());
        let body = json!({"operation": operation, "transfers": ["basic"], "objects": objects});
        let mut reply = request.send(body.to_string())?;
        match reply.status().as_u16() {
            200 => {
                Ok(Some(serde_json::from_slice::<Reply>(&reply.body_mut().read_to_vec()?)?.objects))
            }
            401 | 403 | 404 => Ok(None),
            status => Err(PortError::new(format!("POST {url} was answered with {status}"))),
        }
    }

    /// The address may hold a secret, so it is in no message.
    fn run(
        &self,
        method: &str,
        action: &Action,
        body: impl ureq::AsSendBody,
    ) -> Result<ureq::Body, PortError> {
        let mut request = ureq::http::Request::builder().method(method).uri(&action.href);
        for (name, value) in
            action.header.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("transfer-encoding"))
        {
            request = request.header(name, value);
        }
        if method == "POST" {
            request = request.header("content-type", MEDIA_TYPE);
        }
        let reply = self.agent.run(request.body(body)?)?;
        match reply.status() {
            status if status.is_success() => Ok(reply.into_body()),
            status => {
                Err(PortError::new(format!("the LFS server answered a {method} with {status}")))
            }
        }
    }

    /// Says whether the fork had the content.
    async fn copy(&self, fork: &str, pointer: &Pointer, to: &Object) -> Result<bool, PortError> {
        let found = self.batch(fork, "download", std::slice::from_ref(pointer)).await?;
        let mut found = found.into_iter().flatten();
        let download = found.find_map(|mut object| object.actions.remove("download"));
        let (Some(download), Some(upload)) = (download, to.actions.get("upload")) else {
            return Ok(false);
        };
        let mut content: File = tempfile::tempfile()?;
        io::copy(
            &mut io::Read::take(self.run("GET", &download, ())?.into_reader(), pointer.size),
            &mut content,
        )?;
        content.rewind()?;
        self.run("PUT", upload, content)?;
        if let Some(verify) = to.actions.get("verify") {
            self.run("POST", verify, json!(pointer).to_string())?;
        }
        Ok(true)
    }

    /// The first pointer whose content neither the repository nor any of the forks has.
    async fn fill(
        &self,
        forks: &[String],
        wanted: &[Pointer],
    ) -> Result<Option<Pointer>, PortError> {
        for pointers in wanted.chunks(BATCH) {
            // With LFS turned off there, the base's other pointers lead nowhere either.
            let offered = self.batch(&self.api.config.repository, "upload", pointers).await?;
            'objects: for object in
                offered.iter().flatten().filter(|it| !it.actions.is_empty() || it.error.is_some())
            {
                let Some(pointer) = pointers.iter().find(|it| it.oid == object.oid) else {
                    continue;
                };
                for fork in forks {
                    if self.copy(fork, pointer, object).await? {
                        continue 'objects;
                    }
                }
                return Ok(Some(pointer.clone()));
            }
        }
        Ok(None)
    }
}

/// Copies the content that the repository lacks. Gives the path of a file whose content is not to be had.
pub(crate) async fn bring(
    api: &Api,
    mirror: &Location,
    staging: Staging<'_>,
) -> Result<Option<String>, PortError> {
    let numbers =
        Vec::from_iter(staging.members.iter().filter_map(|(branch, _)| fork_number(branch)));
    let mut paths = if numbers.is_empty() { BTreeMap::new() } else { pointers(mirror, staging)? };
    if paths.is_empty() {
        return Ok(None);
    }
    let mut forks = Vec::new();
    for number in numbers {
        forks.extend(api.pull(number).await?.and_then(|pull| pull.fork));
    }
    let server = Server { api, agent: transport::agent(api.addresses.is_loopback, TIMEOUT) };
    let missing = server.fill(&forks, &Vec::from_iter(paths.keys().cloned())).await?;
    Ok(missing.and_then(|pointer| paths.remove(&pointer)))
}

/// Fails the checks of a commit that lacks content, so that the queue finds whose it is and goes on.
/// A forge takes a status only once it has the commit.
pub(crate) async fn report(
    api: &Api,
    mirror: &Location,
    staging: Staging<'_>,
) -> Result<(), PortError> {
    let (state, words) = match bring(api, mirror, staging).await? {
        Some(path) => {
            ("failure", format!("the queue cannot read the LFS content of {path} from its fork"))
        }
        None if staging.attempt > 1
            && complaint(&api.statuses(staging.commit).await?).is_some() =>
        {
            ("success", "The repository has the LFS content".into())
        }
        None => return Ok(()),
    };
    api.post_status(staging.commit, CONTEXT, state, &words).await
}
