//! A power cut keeps only what was synced, so each write must be synced before the next relies on it.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use nix::libc;
use nix::unistd::Pid;

use crate::project::Project;
use crate::system_calls::{Call, follow, open_file};

const STAGING: &str = ".git/stackwright/staging";

/// What a command does to files, in order, with paths from the top of the work tree. A sync is
/// listed once it has returned, and anything else as it begins.
fn deeds(project: &Project, words: &str) -> Vec<String> {
    let (mut deeds, mut syncing) = (Vec::new(), BTreeMap::new());
    let exit = follow(project.stackwright(words).stdout(Stdio::null()), |pid, call| {
        match call.map(|call| deed(pid, call)) {
            Some(Some(sync)) if sync.starts_with("sync") => drop(syncing.insert(pid, sync)),
            Some(other) => deeds.extend(other),
            None => deeds.extend(syncing.remove(&pid)),
        }
        false
    });
    assert_eq!(exit, Some(0));
    let top = format!("{}/", project.path.display());
    deeds.iter().map(|deed| deed.replace(&top, "")).collect()
}

fn deed(pid: Pid, (number, args): Call) -> Option<String> {
    let open = |at: usize| Some(open_file(pid, args[at]).read_link().ok()?.display().to_string());
    let named = |at: usize| {
        let mut text = [0; 1024];
        File::open(format!("/proc/{pid}/mem")).ok()?.read_at(&mut text, args[at]).ok()?;
        Some(String::from_utf8_lossy(text.split(|byte| *byte == 0).next()?).into_owned())
    };
    let waits = args[3] & u64::from(libc::SYNC_FILE_RANGE_WAIT_AFTER) != 0;
    Some(match number {
        libc::SYS_fsync | libc::SYS_fdatasync => format!("sync {}", open(0)?),
        libc::SYS_sync_file_range if waits => format!("sync-data {}", open(0)?),
        libc::SYS_write | libc::SYS_pwrite64 => format!("write {}", open(0)?),
        libc::SYS_renameat | libc::SYS_renameat2 => {
            format!("rename {} to {}", named(1)?, named(3)?)
        }
        libc::SYS_unlinkat => format!("remove {}", named(1)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => format!("rename {} to {}", named(0)?, named(1)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink => format!("remove {}", named(0)?),
        _ => return None,
    })
}

/// A topic that is checked out, on a trunk that has edited `base.txt`. Unless `is_drafted`, there
/// are so many tags that each transaction writes its own files.
fn restack_topic(commits: usize, is_drafted: bool) -> Vec<String> {
    let project = Project::init("");
    project.git("switch -qc topic");
    (0..commits).for_each(|number| project.commit("topic.txt", &number.to_string()));
    project.commit_on("main", "base.txt", "edited");
    project.git("switch -q topic");
    if !is_drafted {
        let tags = r#"seq -f "$(git rev-parse main) refs/tags/%05g" 20000 > .git/packed-refs"#;
        project.sh(tags).exits(0);
    }
    deeds(&project, "restack main topic")
}

/// The staged file and the place of a rename that puts one in its place.
fn installation(deed: &str) -> Option<(&str, &str)> {
    deed.strip_prefix("rename ")?.split_once(" to ").filter(|(_, to)| !to.starts_with(STAGING))
}

#[test]
fn each_step_of_a_restack_is_on_disk_before_the_next() {
    let (row, transaction) = ("sync .git/stackwright/jobs.sqlite-wal", "install .git/packed-refs");
    // Admitted, pinned, armed, rewritten, and about to publish.
    let preparation = [row, transaction, transaction, row, transaction, row];
    let expected = [
        &preparation[..],
        &["write .git/stackwright/refs.owner", transaction, "sync .git"],
        &["remove .git/refs/heads/topic", "sync .git/refs/heads"],
        &[transaction, "sync .git"],
        &["install .git/refs/heads/topic", "remove base.txt"],
        &["install .git/index", "sync .git"],
        // With no intent, nothing would mend an index that went back to the old commit.
        &["write .git/stackwright/refs.owner", "sync .git/stackwright/refs.owner"],
        &["remove .git/index.lock"],
        &["sync .git/logs/STACKWRIGHT_HEAD", row, transaction, row],
    ];
    // The intent is synced beside the steps that change no value, and before the commit point.
    let intent = ["write .git/stackwright/refs.owner", "sync .git/stackwright/refs.owner"];
    let commit = [transaction, "sync .git", "install .git/refs/heads/topic"];
    let intended = [&preparation[..], &intent, &commit].concat();
    for is_drafted in [true, false] {
        let plainly = |deed: &String| installation(deed).map(|(_, to)| format!("install {to}"));
        let deeds = restack_topic(1, is_drafted);
        for steps in [&expected.concat(), &intended] {
            let mut rest = deeds.iter().map(|deed| plainly(deed).unwrap_or(deed.clone()));
            for step in steps {
                assert!(
                    rest.any(|deed| deed == *step),
                    "`{step}` is missing or early:\n{}",
                    deeds.join("\n")
                );
            }
        }
    }
}

#[test]
fn every_transaction_of_an_undisturbed_restack_finds_its_files_drafted() {
    for is_drafted in [true, false] {
        let deeds = restack_topic(1, is_drafted);
        let of_refs =
            |(_, to): &(_, &str)| *to == ".git/packed-refs" || to.starts_with(".git/refs/");
        let staged = deeds.iter().filter_map(|deed| installation(deed)).filter(of_refs);
        let drafted = Vec::from_iter(staged.map(|(from, _)| from.contains("/draft-")));
        assert_eq!(drafted, [is_drafted; 8], "{}", deeds.join("\n"));
    }
}

#[test]
fn nothing_gets_its_name_before_its_content_is_on_disk() {
    // The new commits are stored loose, and as a pack.
    for (commits, packs, is_drafted) in [(1, 0, true), (6, 1, true), (1, 0, false)] {
        let deeds = restack_topic(commits, is_drafted);
        let last = |before: usize, wanted: &[String]| {
            deeds[..before].iter().rposition(|it| wanted.contains(it))
        };
        let renames = Vec::from_iter(
            deeds
                .iter()
                .enumerate()
                .filter_map(|(at, deed)| installation(deed).map(|(from, to)| (at, from, to))),
        );
        for &(at, from, to) in &renames {
            let mut syncs = vec![format!("sync {from}")];
            // These share the flush of another file.
            if to.starts_with(".git/objects/") || to.starts_with(".git/refs/") {
                syncs.push(format!("sync-data {from}"));
            }
            let written = last(at, &[format!("write {from}"), format!("write {from}.lock")]);
            assert!(written.is_some() && last(at, &syncs) > written, "{to}:\n{}", deeds.join("\n"));
        }

        // The third transaction points the pins at the new commits.
        let (rewrite, ..) = renames.iter().filter(|it| it.2 == ".git/packed-refs").nth(2).unwrap();
        let objects = Vec::from_iter(renames.iter().filter(|it| it.2.starts_with(".git/objects/")));
        let (stored, _, name) = objects.last().unwrap();
        let folder = name.rsplit_once('/').unwrap().0;
        assert!(last(*rewrite, &[format!("sync {folder}")]) > Some(*stored), "{name}");
        assert_eq!(objects.iter().filter(|it| it.2.ends_with(".pack")).count(), packs);
    }
}
