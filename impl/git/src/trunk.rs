//! Which branches a repository's people share: its trunk, and the others that are long-lived.

use stackwright_node::{InvalidPattern, LongLived, USUAL_TRUNKS, branch_ref};

use crate::refs::{LocalRefs, RefError, Refs};

const TRACKING: &str = "refs/remotes/";

/// The branch that work lands on unless a person names another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trunk {
    /// Its own name, such as `main`. It is never an alias.
    pub branch: String,
    /// The remote whose tracking ref stands for it, where no local branch has its name or
    /// `stackwright.trunk` names that ref.
    pub only_on: Option<String>,
}

impl Trunk {
    /// What git calls it here: `main`, or `origin/main`.
    pub fn local_name(&self) -> String {
        match &self.only_on {
            Some(remote) => format!("{remote}/{}", self.branch),
            None => self.branch.clone(),
        }
    }
}

/// Why the shared branches are not known.
#[derive(Debug, thiserror::Error)]
pub enum TrunkError {
    /// The configured trunk does not exist.
    #[error("`stackwright.trunk` is `{}`, but there is no such branch", .0.escape_debug())]
    NoSuchTrunk(String),
    /// A configured pattern is no glob.
    #[error("in `stackwright.protected`, {0}")]
    Pattern(#[from] InvalidPattern),
    /// The refs or the configuration could not be read.
    #[error(transparent)]
    Refs(#[from] RefError),
}

/// The trunk: `stackwright.trunk`, or else the branch that the remote's `HEAD` names, that of a bare
/// repository's own `HEAD`, or `main`, `master` or `trunk`.
///
/// `remote` is asked first, if given. Then comes `origin`, or the only remote.
pub fn find_trunk(refs: &LocalRefs, remote: Option<&str>) -> Result<Option<Trunk>, TrunkError> {
    let mut remotes = Vec::from_iter(remote.map(str::to_owned));
    remotes.extend(usual_remote(refs)?);
    let configured = refs.location().config()?.text("stackwright.trunk");
    // An empty value takes back one from a wider scope.
    if let Some(name) = configured.filter(|name| !name.is_empty()) {
        let found = match existing(refs, name, &remotes)? {
            None => tracked(refs, name.strip_prefix(TRACKING).unwrap_or(name))?,
            found => found,
        };
        return found.map(Some).ok_or_else(|| TrunkError::NoSuchTrunk(name.to_owned()));
    }
    let defaults = default_branches(refs, &remotes)?;
    for name in defaults.iter().map(String::as_str).chain(USUAL_TRUNKS) {
        if let Some(trunk) = existing(refs, name, &remotes)? {
            return Ok(Some(trunk));
        }
    }
    Ok(None)
}

/// The usual long-lived branches, those of `stackwright.protected`, the trunk, the remote's default
/// branch, and the branches that aliases among all these lead to.
pub fn long_lived(refs: &LocalRefs) -> Result<LongLived, TrunkError> {
    let values = refs.location().config()?.all("stackwright.protected");
    let set = LongLived::usual()
        .with_patterns(values.iter().flat_map(|value| patterns(value)))?
        .with_names(find_trunk(refs, None)?.map(|trunk| trunk.branch))
        .with_names(default_branches(refs, usual_remote(refs)?.as_slice())?);
    let mut targets = Vec::new();
    for (name, _) in refs.list("refs/heads/")?.iter().filter(|(name, _)| set.contains(name)) {
        targets.push(canonical_branch(refs, name)?);
    }
    Ok(set.with_names(targets))
}

/// A branch's own name: without `refs/heads/`, and where an alias or `HEAD` leads. An alias of a
/// remote-tracking branch gives a name such as `origin/main`. Text that names no branch is kept.
pub fn canonical_branch(refs: &LocalRefs, name: &str) -> Result<String, RefError> {
    let name = name.strip_prefix("refs/heads/").unwrap_or(name);
    let target = match name {
        "HEAD" => refs.location().current_branch()?,
        _ => follow(refs, &branch_ref(name))?,
    };
    let short = target.as_deref().and_then(|target| {
        target.strip_prefix("refs/heads/").or_else(|| target.strip_prefix(TRACKING))
    });
    Ok(short.unwrap_or(name).to_owned())
}

/// Splits at spaces and commas, but for the commas of `{a,b}`.
fn patterns(value: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let separates = move |letter: char| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter.is_whitespace() || letter == ',' && depth <= 0
    };
    value.split(separates).filter(|pattern| !pattern.is_empty())
}

/// `origin`, or else the only remote that has been fetched.
fn usual_remote(refs: &LocalRefs) -> Result<Option<String>, RefError> {
    if exists(refs, "refs/remotes/origin/HEAD")? {
        return Ok(Some("origin".to_owned()));
    }
    let tracking = refs.list(TRACKING)?;
    let mut remotes = Vec::from_iter(tracking.iter().flat_map(|(name, _)| name.split('/').nth(2)));
    remotes.dedup();
    Ok(match remotes[..] {
        [only] => Some(only.to_owned()),
        _ => remotes.contains(&"origin").then(|| "origin".to_owned()),
    })
}

/// What each remote's `HEAD` names, and then a bare repository's own.
fn default_branches(refs: &LocalRefs, remotes: &[String]) -> Result<Vec<String>, RefError> {
    let mut names = Vec::new();
    for remote in remotes {
        let prefix = format!("{TRACKING}{remote}/");
        let target = follow(refs, &format!("{prefix}HEAD"))?;
        let name = target.as_deref().and_then(|target| target.strip_prefix(&prefix));
        names.extend(name.filter(|&name| name != "HEAD").map(str::to_owned));
    }
    // A linked work tree has a `HEAD` of its own, which says nothing about the trunk.
    let main = refs.location().main()?;
    // A git directory that is kept apart from its work tree does not know where that is.
    if main.work_tree().is_none() && main.config()?.flag("core.bare")? != Some(false) {
        names.extend(main.current_branch()?);
    }
    Ok(names)
}

/// The branch of this name here, or else on the first of `remotes` that has one.
fn existing(refs: &LocalRefs, name: &str, remotes: &[String]) -> Result<Option<Trunk>, RefError> {
    let branch = canonical_branch(refs, name)?;
    if exists(refs, &branch_ref(&branch))? {
        return Ok(Some(Trunk { branch, only_on: None }));
    }
    if exists(refs, &branch_ref(name))? {
        return tracked(refs, &branch);
    }
    for remote in remotes {
        if exists(refs, &format!("{TRACKING}{remote}/{branch}"))? {
            return tracked(refs, &format!("{remote}/{branch}"));
        }
    }
    Ok(None)
}

/// The remote-tracking branch with a name such as `origin/main`.
fn tracked(refs: &LocalRefs, name: &str) -> Result<Option<Trunk>, RefError> {
    let Some(target) = follow(refs, &format!("{TRACKING}{name}"))? else { return Ok(None) };
    let parts = target.strip_prefix(TRACKING).and_then(|name| name.split_once('/'));
    let trunk = |(remote, branch): (&str, &str)| Trunk {
        branch: branch.to_owned(),
        only_on: Some(remote.to_owned()),
    };
    Ok(if exists(refs, &target)? { parts.map(trunk) } else { None })
}

fn exists(refs: &LocalRefs, name: &str) -> Result<bool, RefError> {
    Ok(if_valid(refs.read(&[name.to_owned()]))?.is_some_and(|tips| tips != [None]))
}

/// The ref that a name leads to, if it is a ref's name.
fn follow(refs: &LocalRefs, name: &str) -> Result<Option<String>, RefError> {
    if_valid(refs.resolve(name))
}

/// A remote may be given as a URL, and a setting may hold any text. Neither then names a ref.
fn if_valid<T>(answer: Result<T, RefError>) -> Result<Option<T>, RefError> {
    match answer {
        Err(RefError::InvalidName(_)) => Ok(None),
        answer => answer.map(Some),
    }
}
