//! Keeps commits from `git gc` for as long as a reflog entry lives, without a ref that is pushed.
//!
//! gc honours every reflog, but git pushes and fetches only what is under `refs/`. The entries are
//! in the reflog of a root ref of the main git directory, so they outlast any linked work tree.
//! That ref reaches none of them, so they expire by `gc.reflogExpireUnreachable`.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use super::Transaction;
use crate::CommitId;
use crate::refs::disk::AtPath;
use crate::refs::name::KEEPER;
use crate::refs::owner::Patience;
use crate::refs::{RefError, program, reflog, reftable};

/// What the ref holds in a reftable, where a reflog needs a ref. git knows the empty tree.
const MARKER: &str = "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
author Stackwright <stackwright@localhost> 1 +0000
committer Stackwright <stackwright@localhost> 1 +0000

This ref's reflog keeps what `stackwright undo` needs.
";

impl Transaction<'_> {
    pub(in crate::refs) fn keep(
        mut self,
        commits: &[CommitId],
        reason: &str,
    ) -> Result<(), RefError> {
        let objects = self.location.objects()?;
        commits.iter().try_for_each(|&commit| objects.require_commit(KEEPER, commit))?;
        if self.location.is_reftable() {
            return self.keep_in_reftable(commits, reason);
        }
        // `git reflog expire` rewrites the file under this lock.
        self.owner.lock(&self.location.common_dir().join(KEEPER))?;
        let kept = self.keep_in_file(commits, reason);
        self.unlock().and(kept)
    }

    fn keep_in_file(&self, commits: &[CommitId], reason: &str) -> Result<(), RefError> {
        let (disk, common_dir) = (self.settings.disk, self.location.common_dir());
        let entry = reflog::entry(self.settings, reason)?;
        let line = |commit| format!("{} {commit} {entry}\n", CommitId::ZERO);
        let lines: String = commits.iter().map(line).collect();
        let path = common_dir.join("logs").join(KEEPER);
        let mut log = disk.open(&path, File::options().read(true).append(true).create(true))?;
        let whole = whole_lines(&log).at(&path)?;
        log.set_len(whole).and_then(|()| log.write_all(lines.as_bytes())).at(&path)?;
        disk.sync(&log).at(&path)?;
        if whole == 0 {
            disk.sync_folder(&common_dir.join("logs"))?;
            disk.sync_folder(common_dir)?;
        }
        Ok(())
    }

    fn keep_in_reftable(&self, commits: &[CommitId], reason: &str) -> Result<(), RefError> {
        let main = self.location.of_git_dir(self.location.common_dir());
        let run = |mut command: std::process::Command, input: &str| {
            let output = self.swap.staging.run(&mut command, input.as_bytes())?;
            match output.status.success() {
                true => Ok(String::from_utf8_lossy(output.stdout.trim_ascii()).into_owned()),
                false => Err(program::failure(&command, &output)),
            }
        };
        let write = |kind| {
            let mut command = main.git(&["hash-object", "-w", "--stdin", "-t", kind]);
            program::configure(&mut command, &[("core.fsync", "loose-object")]);
            command
        };
        run(write("tree"), "")?;
        let marker = run(write("commit"), MARKER)?;
        let mut input = String::new();
        for id in commits.iter().map(CommitId::to_string).chain([marker]) {
            let _infallible = write!(input, "start\0update {KEEPER}\0{id}\0\0commit\0");
        }
        let mut command = reftable::updater(&main, &reflog::one_line(reason));
        command.args(["--create-reflog", "--no-deref"]);
        reftable::await_lock(&main, &mut Patience::for_foreign_lock())?;
        run(command, &input).map(drop)
    }
}

/// The file's length without a last line that a crash cut short, which would spoil the next one.
fn whole_lines(log: &File) -> io::Result<u64> {
    let (mut length, mut last) = (log.metadata()?.len(), [0]);
    while length > 0 {
        log.read_exact_at(&mut last, length - 1)?;
        if last == *b"\n" {
            break;
        }
        length -= 1;
    }
    Ok(length)
}
