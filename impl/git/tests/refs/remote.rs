//! Pushes to local bare repositories that refuse, hide, tear and hang.

use std::time::Duration;

use stackwright_git::refs::{Location, RefError, Refs, RemoteRefs};
use stackwright_node::{CommitId, Lease, RefUpdate, Target, Transacted};

use crate::repository::{Repository, creating, moving, named, refusal, update};

const A: &str = "refs/heads/a";
const B: &str = "refs/heads/b";
const OUTCOME: &str = "refs/stackwright/1/outcome";

/// A server with `a` and `b` at `old`. It also has the commit `other`.
struct Scene {
    local: Repository,
    server: Repository,
    old: CommitId,
    new: CommitId,
    other: CommitId,
}

impl Scene {
    fn new() -> Self {
        let (local, server) = (Repository::init(&[]), Repository::bare());
        let [old, new, other] = local.commits();
        local.git(&["remote", "add", "origin", server.path.to_str().unwrap()]);
        local.git(&[
            "push",
            "-q",
            "origin",
            &format!("{old}:{A}"),
            &format!("{old}:{B}"),
            &format!("{other}:refs/keep/other"),
        ]);
        Self { local, server, old, new, other }
    }

    fn open(&self, remote: &str) -> Result<RemoteRefs, RefError> {
        let remote = RemoteRefs::new(&Location::discover(&self.local.path)?, remote)?;
        Ok(remote.with_env("GIT_CONFIG_GLOBAL", "/dev/null"))
    }

    fn origin(&self) -> RemoteRefs {
        self.open("origin").unwrap()
    }

    fn updates(&self) -> [RefUpdate; 2] {
        [A, B].map(|name| moving(name, self.old, self.new))
    }

    fn publish(&self) -> Result<Transacted, RefError> {
        self.origin().transact(&self.updates(), "restack")
    }

    fn tips(&self) -> [CommitId; 2] {
        [A, B].map(|name| self.server.git(&["rev-parse", name]).parse().unwrap())
    }

    /// Runs `script` on the server after our check of the leases, before it lists its refs.
    fn just_before_the_push(&self, script: &str) {
        let server = self.server.path.display();
        let command = format!("cd {server} && unset GIT_DIR && {script} && git receive-pack");
        self.local.git(&["config", "remote.origin.receivepack", &command]);
    }
}

#[test]
fn one_push_creates_rewrites_and_deletes() {
    let scene = Scene::new();
    let Scene { old, new, .. } = scene;
    let updates = [
        moving(A, old, new),
        update(B, Lease::At(old), Target::Delete),
        creating(OUTCOME, new),
        update("refs/keep/other", Lease::Any, Target::Set(old)),
        update("refs/heads/never", Lease::Absent, Target::Delete),
    ];
    let remote = scene.open(scene.server.path.to_str().unwrap()).unwrap();
    assert_eq!(remote.transact(&updates, "test").unwrap(), Transacted::Applied);
    let expected = named(&[(A, new), ("refs/keep/other", old), (OUTCOME, new)]);
    assert_eq!(scene.server.seen(), expected);
    assert_eq!(remote.list("refs/").unwrap(), expected);
    assert_eq!(remote.list("refs/heads/").unwrap(), expected[..1]);
}

#[test]
fn repeating_a_push_gives_a_receipt() {
    let scene = Scene::new();
    assert_eq!(scene.publish().unwrap(), Transacted::Applied);
    assert_eq!(
        scene.publish().unwrap(),
        Transacted::Stale(vec![(0, Some(scene.new)), (1, Some(scene.new))])
    );
}

#[test]
fn a_fetch_does_not_renew_a_lease() {
    let scene = Scene::new();
    scene.server.set(B, scene.other);
    scene.local.git(&["fetch", "-q", "origin"]);
    let stale = Transacted::Stale(vec![(1, Some(scene.other))]);
    assert_eq!(scene.publish().unwrap(), stale);
    let verifying =
        [moving(A, scene.old, scene.new), update(B, Lease::At(scene.old), Target::Keep)];
    assert_eq!(scene.origin().transact(&verifying, "test").unwrap(), stale);
    assert_eq!(scene.tips(), [scene.old, scene.other]);
}

#[test]
fn a_push_that_slips_in_at_any_moment_makes_ours_stale() {
    for during in [false, true] {
        let scene = Scene::new();
        let rival = format!("env -u GIT_QUARANTINE_PATH git update-ref {B} {}", scene.other);
        if during {
            scene.server.hook("pre-receive", &rival)
        } else {
            scene.just_before_the_push(&rival)
        }
        assert_eq!(scene.publish().unwrap(), Transacted::Stale(vec![(1, Some(scene.other))]));
        assert_eq!(scene.tips(), [scene.old, scene.other]);
    }
}

#[test]
fn each_refusal_is_given_in_its_own_words_and_moves_nothing() {
    type Setup = fn(&Scene);
    let cases: [(Setup, &str); 5] = [
        (
            |s| s.server.hook("pre-receive", "printf 'frozen\\033 today'; exit 1"),
            r"frozen\u{1b} today",
        ),
        (
            |s| s.server.hook("update", "test $1 != refs/heads/b"),
            "refs/heads/b [remote rejected] (hook declined)",
        ),
        (|s| s.server.configure("[receive]\ndenyNonFastForwards"), "non-fast-forward"),
        (
            |s| s.server.configure("[receive]\nadvertiseAtomic = false"),
            "does not support atomic pushes",
        ),
        (
            |s| s.local.hook("pre-push", "echo lint failed >&2; exit 1"),
            "pre-push hook refused the push:\nlint failed",
        ),
    ];
    for (setup, words) in cases {
        let scene = Scene::new();
        setup(&scene);
        let why = refusal(scene.publish().unwrap());
        assert!(why.contains(words), "{why}");
        assert_eq!(scene.tips(), [scene.old; 2]);
    }
}

#[test]
fn a_ref_that_the_server_hides_is_refused_and_not_left_behind() {
    for section in ["transfer", "receive", "uploadpack"] {
        let scene = Scene::new();
        scene.server.configure(&format!("[{section}]\nhideRefs = refs/stackwright"));
        let before = scene.server.seen();
        let why = refusal(scene.origin().transact(&[creating(OUTCOME, scene.new)], "arm").unwrap());
        assert!(why.contains(OUTCOME) && why.contains("hid"), "{why}");
        assert_eq!(scene.server.seen(), before);
    }
}

#[test]
fn a_lost_reply_is_settled_by_reading_the_refs() {
    let scene = Scene::new();
    scene.server.hook("reference-transaction", "test $1 != committed || kill -9 $PPID");
    assert_eq!(scene.publish().unwrap(), Transacted::Applied);
    assert_eq!(scene.tips(), [scene.new; 2]);
}

#[test]
fn a_server_that_dies_before_moving_anything_leaves_the_outcome_unknown() {
    let scene = Scene::new();
    scene.local.hook("pre-push", "true");
    scene.server.hook("pre-receive", "kill -9 $PPID");
    assert!(matches!(scene.publish(), Err(RefError::Unconfirmed(_))));
}

#[test]
fn a_torn_push_is_never_called_stale_and_its_lock_is_named() {
    let scene = Scene::new();
    let tear = format!("test $1 = prepared && mv {A}.lock {A} && kill -9 $PPID");
    scene.server.hook("reference-transaction", &tear);
    let error = scene.publish().unwrap_err();
    assert!(error.to_string().contains("1 of 2 refs are at their new values"), "{error}");
    assert_eq!(scene.tips(), [scene.new, scene.old]);

    scene.server.hook("reference-transaction", "true");
    let repair = || scene.origin().transact(&scene.updates()[1..], "repair");
    let Err(RefError::Locked(lock)) = repair() else { panic!("the lock was not named") };
    std::fs::remove_file(lock).unwrap();
    assert_eq!(repair().unwrap(), Transacted::Applied);
    assert_eq!(scene.tips(), [scene.new; 2]);
}

#[test]
fn a_remote_that_hangs_times_out() {
    let scene = Scene::new();
    scene.local.git(&["config", "remote.origin.uploadpack", "cat >/dev/null; :"]);
    let remote = scene.origin().with_timeout(Duration::from_millis(200));
    assert!(matches!(remote.read(&[A.into()]), Err(RefError::TimedOut(_))));
}

#[test]
fn a_secret_reaches_git_but_no_message() {
    let scene = Scene::new();
    scene.server.hook("pre-receive", "echo \"bad token ${TOKEN#Bearer }!\"; exit 1");
    let remote = scene.origin().with_env("TOKEN", "Bearer s3cret-t0ken");
    let why = refusal(remote.transact(&scene.updates(), "test").unwrap());
    assert!(why.contains("bad token ***!") && !why.contains("s3cret"), "{why}");
}

#[test]
fn fetch_brings_commits_and_moves_no_ref() {
    let scene = Scene::new();
    let tree = scene.server.git(&["mktree"]);
    let theirs = scene.server.git(&["commit-tree", "-m", "theirs", &tree]).parse().unwrap();
    scene.server.set(B, theirs);
    scene.server.set("refs/tags/v1", theirs);
    let before = scene.local.seen();
    let fetched = scene.origin().fetch(&[A, B, "refs/heads/none"].map(String::from)).unwrap();
    assert_eq!(fetched, [Some(scene.old), Some(theirs), None]);
    assert_eq!(scene.local.git(&["cat-file", "-t", &theirs.to_string()]), "commit");
    assert_eq!(scene.local.seen(), before);
    assert!(!scene.local.git_dir().join("FETCH_HEAD").exists());
}

#[test]
fn refs_are_read_where_pushes_arrive() {
    let (scene, mirror) = (Scene::new(), Repository::bare());
    scene.local.git(&[
        "remote",
        "set-url",
        "--push",
        "origin",
        scene.server.path.to_str().unwrap(),
    ]);
    scene.local.git(&["remote", "set-url", "origin", mirror.path.to_str().unwrap()]);
    assert_eq!(scene.publish().unwrap(), Transacted::Applied);
    assert_eq!(scene.tips(), [scene.new; 2]);

    scene.local.git(&[
        "remote",
        "set-url",
        "--push",
        "--add",
        "origin",
        mirror.path.to_str().unwrap(),
    ]);
    assert!(matches!(scene.open("origin"), Err(RefError::Unsupported(_))));
    for unknown in ["orign", "", "--all"] {
        assert!(matches!(scene.open(unknown), Err(RefError::UnknownRemote(_))));
    }
}
