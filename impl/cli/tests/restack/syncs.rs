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

/// A topic that is checked out, on a trunk that has edited `base.txt`.
fn restack_topic(commits: usize) -> Vec<String> {
    let project = Project::init("");
    project.git("switch -qc topic");
    (0..commits).for_each(|number| project.commit("topic.txt", &number.to_string()));
    project.commit_on("main", "base.txt", "edited");
    project.git("switch -q topic");
    deeds(&project, "restack main topic")
}

#[test]
fn each_step_of_a_restack_is_on_disk_before_the_next() {
    let row = "sync .git/stackwright/jobs.sqlite-wal";
    let transaction = &*format!("rename {STAGING}/packed-refs to .git/packed-refs");
    let expected = [
        // Admitted, pinned, armed, rewritten, and about to publish.
        &[row, transaction, transaction, row, transaction, row][..],
        &["sync .git/stackwright/refs.owner"],
        &[&format!("rename {STAGING}/old-packed-refs to .git/packed-refs"), "sync .git"],
        &["remove .git/refs/heads/topic", "sync .git/refs/heads"],
        &[transaction, "sync .git"],
        &[&format!("rename {STAGING}/0 to .git/refs/heads/topic"), "remove base.txt"],
        &[&format!("rename {STAGING}/index-0 to .git/index"), "sync .git"],
        // With no intent, nothing would mend an index that went back to the old commit.
        &["write .git/stackwright/refs.owner", "sync .git/stackwright/refs.owner"],
        &["remove .git/index.lock"],
        &["sync .git/logs/STACKWRIGHT_HEAD", row, transaction, row],
    ];
    let deeds = restack_topic(1);
    let mut rest = deeds.iter();
    for step in expected.concat() {
        assert!(
            rest.any(|deed| deed == step),
            "`{step}` is missing or early:\n{}",
            deeds.join("\n")
        );
    }
}

#[test]
fn nothing_gets_its_name_before_its_content_is_on_disk() {
    // The new commits are stored loose, and as a pack.
    for (commits, packs) in [(1, 0), (6, 1)] {
        let deeds = restack_topic(commits);
        let last = |before: usize, wanted: &[String]| {
            deeds[..before].iter().rposition(|it| wanted.contains(it))
        };
        let renames = Vec::from_iter(deeds.iter().enumerate().filter_map(|(at, deed)| {
            let (from, to) = deed.strip_prefix("rename ")?.split_once(" to ")?;
            (!to.starts_with(STAGING)).then_some((at, from, to))
        }));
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
