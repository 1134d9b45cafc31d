//! Random histories give the tree that `git rebase` gives, or conflict where it does.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.

use std::collections::BTreeMap;
use std::fs;

use git2::{Index, IndexEntry, IndexTime, Oid, Repository, Signature, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use stackwright_git::history::Layer;
use stackwright_git::{ToOid, commit_id};

use crate::sandbox::{NOW, Sandbox};

const FOLDERS: [&str; 6] = ["", "a/", "a/b/", "a.b/", "é/", "é/b/"];
const NAMES: [&str; 6] = ["x", "y", "z", "b", "a", "a-"];
const REGULAR: u32 = 0o100_644;
const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

/// A number picks one of the existing files, a folder, or a folder and a name.
#[derive(Clone, Debug)]
enum Edit {
    Add { place: usize, content: usize },
    Line { file: usize, line: usize, text: usize },
    Rewrite { file: usize, lines: usize },
    Delete { file: usize },
    Rename { file: usize, place: usize },
    RenameFolder { from: usize, to: usize },
    Mode { file: usize, mode: u32 },
    MakeBinary { file: usize },
}

#[derive(Clone, Default)]
struct Files(BTreeMap<String, (u32, Vec<String>)>);

impl Files {
    fn pick(&self, file: usize) -> Option<String> {
        self.0.keys().nth(file % self.0.len().max(1)).cloned()
    }

    /// Replaces any file or folder in the way.
    fn put(&mut self, path: String, file: (u32, Vec<String>)) {
        self.0.retain(|other, _| {
            !other.starts_with(&format!("{path}/")) && !path.starts_with(&format!("{other}/"))
        });
        self.0.insert(path, file);
    }

    fn apply(&mut self, edit: &Edit) -> Option<()> {
        let path = |place: usize| format!("{}{}", FOLDERS[place % 6], NAMES[place / 6]);
        match *edit {
            Edit::Add { place, content } => {
                self.put(
                    path(place),
                    (
                        REGULAR,
                        (0..12).map(|line| format!("file {content} line {line}\n")).collect(),
                    ),
                );
            }
            Edit::Line { file, line, text } => {
                self.0.get_mut(&self.pick(file)?)?.1[line] =
                    format!("{line}: {text}\n").repeat(text)
            }
            Edit::Rewrite { file, lines } => {
                for (number, line) in
                    self.0.get_mut(&self.pick(file)?)?.1.iter_mut().enumerate().take(lines)
                {
                    *line = format!("now {file} line {number}\n");
                }
            }
            Edit::Delete { file } => drop(self.0.remove(&self.pick(file)?)),
            Edit::Rename { file, place } => {
                let file = self.0.remove(&self.pick(file)?)?;
                self.put(path(place), file);
            }
            Edit::RenameFolder { from, to } => {
                let (moved, rest) = std::mem::take(&mut self.0)
                    .into_iter()
                    .partition(|(path, _)| path.starts_with(FOLDERS[from]));
                self.0 = rest;
                for (path, file) in moved {
                    self.put(path.replacen(FOLDERS[from], FOLDERS[to], 1), file);
                }
            }
            Edit::Mode { file, mode } => self.0.get_mut(&self.pick(file)?)?.0 = mode,
            Edit::MakeBinary { file } => {
                let file = self.0.get_mut(&self.pick(file)?)?;
                file.1[0] = "\0\n".to_owned();
            }
        }
        Some(())
    }

    fn write(&self, repository: &Repository) -> Oid {
        let mut index = Index::new().unwrap();
        for (path, (mode, lines)) in &self.0 {
            let content = if *mode == REGULAR || *mode == 0o100_755 {
                lines.concat()
            } else {
                lines.concat().replace('\0', "") + "."
            };
            let id = match *mode {
                SUBMODULE => {
                    Oid::hash_object(git2::ObjectType::Commit, content.as_bytes()).unwrap()
                }
                _ => repository.blob(content.as_bytes()).unwrap(),
            };
            let (never, path) = (IndexTime::new(0, 0), path.clone().into_bytes());
            let entry = IndexEntry {
                id,
                path,
                mode: *mode,
                ctime: never,
                mtime: never,
                dev: 0,
                ino: 0,
                uid: 0,
                gid: 0,
                file_size: 0,
                flags: 0,
                flags_extended: 0,
            };
            index.add(&entry).unwrap();
        }
        index.write_tree_to(repository).unwrap()
    }
}

fn addition() -> impl Strategy<Value = Edit> {
    (0..36usize, 0..12usize).prop_map(|(place, content)| Edit::Add { place, content })
}

fn edit() -> impl Strategy<Value = Edit> {
    let file = || 0..8usize;
    prop_oneof![
        4 => addition(),
        8 => (file(), 0..12usize, 0..3usize).prop_map(|(file, line, text)| Edit::Line { file, line, text }),
        1 => (file(), 3..9usize).prop_map(|(file, lines)| Edit::Rewrite { file, lines }),
        2 => file().prop_map(|file| Edit::Delete { file }),
        4 => (file(), 0..36usize).prop_map(|(file, place)| Edit::Rename { file, place }),
        2 => (1..6usize, 0..6usize).prop_map(|(from, to)| Edit::RenameFolder { from, to }),
        2 => (file(), prop::sample::select(vec![0o100_755, 0o100_755, LINK, SUBMODULE])).prop_map(|(file, mode)| Edit::Mode { file, mode }),
        1 => file().prop_map(|file| Edit::MakeBinary { file }),
    ]
}

/// Writes one commit per list of edits, and returns their ids.
fn commit_all(
    repository: &Repository,
    name: &str,
    mut parent: Option<Oid>,
    files: &mut Files,
    commits: &[Vec<Edit>],
) -> Vec<Oid> {
    let author = Signature::new("Author", "author@example.com", &Time::new(NOW, 0)).unwrap();
    let write = |(number, edits): (usize, &Vec<Edit>)| {
        for edit in edits {
            files.apply(edit);
        }
        let tree = repository.find_tree(files.write(repository)).unwrap();
        let above = parent.map(|id| repository.find_commit(id).unwrap());
        *parent.insert(
            repository
                .commit(
                    None,
                    &author,
                    &author,
                    &format!("{name} {number}\n"),
                    &tree,
                    &Vec::from_iter(&above),
                )
                .unwrap(),
        )
    };
    commits.iter().enumerate().map(write).collect()
}

#[test]
fn restack_agrees_with_git_rebase() {
    let mut config =
        Config { failure_persistence: None, max_shrink_time: 10_000, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let commits = || vec(vec(edit(), 1..4), 1..3);
    let cases = (
        vec(addition(), 3..9),
        commits(),
        commits(),
        prop::sample::select(vec!["conflict", "true", "false"]),
    );
    let repo = Sandbox::new();
    let repository = Repository::open(repo.path(".git")).unwrap();
    let tree_of = |id| repository.find_commit(id).unwrap().tree_id();
    let outcomes = std::cell::RefCell::new([0, 0]);

    let result =
        TestRunner::new(config).run(&cases, |(base, on_trunk, in_stack, folder_renames)| {
            repository.config().unwrap().set_str("merge.directoryRenames", folder_renames).unwrap();
            let mut files = Files::default();
            let root = commit_all(&repository, "root", None, &mut files, &[base]).pop();
            let trunk_commits =
                commit_all(&repository, "trunk", root, &mut files.clone(), &on_trunk);
            let trunk = trunk_commits[trunk_commits.len() - 1];
            let stack = commit_all(&repository, "stack", root, &mut files, &in_stack);

            let layers: Vec<_> = stack
                .iter()
                .map(|&tip| Layer { tip: commit_id(tip), reflog: Default::default() })
                .collect();
            let ours = repo
                .history()
                .restack(&stackwright_git::history::Trunk::at(commit_id(trunk)), &layers, NOW)
                .unwrap();
            let ours = ours.map(|tips| tree_of(tips[tips.len() - 1].oid()));

            repo.git(&format!("checkout -f --detach {}; clean -ffd", stack[stack.len() - 1]));
            let rebase = repo.run(["rebase", &trunk.to_string()]);
            let theirs = rebase
                .status
                .success()
                .then(|| tree_of(repository.head().unwrap().target().unwrap()));
            // git crashes on a few of these merges, and then leaves its lock.
            if rebase.status.code().is_none() {
                fs::remove_file(repo.path(".git/index.lock")).ok();
            }
            for litter in [".git/rebase-merge", ".git/objects/pack"] {
                fs::remove_dir_all(repo.path(litter)).ok();
            }
            // git stopped for a reason of its own, such as a failed internal check.
            prop_assume!(
                theirs.is_some() || String::from_utf8_lossy(&rebase.stdout).contains("CONFLICT")
            );
            outcomes.borrow_mut()[usize::from(theirs.is_some())] += 1;
            // The one intended difference: git conflicts on overlapping commits whose sum has landed.
            let landed_as_one = |on: &Oid| {
                let merge =
                    repo.run(["merge-tree", &on.to_string(), &stack[stack.len() - 1].to_string()]);
                merge.status.success()
                    && merge.stdout.starts_with(tree_of(*on).to_string().as_bytes())
            };
            if theirs.is_none()
                && stack.len() > 1
                && ours == Ok(tree_of(trunk))
                && trunk_commits.iter().any(landed_as_one)
            {
                return Ok(());
            }
            let story = || {
                repo.git(&format!(
                    "log --graph --raw --no-renames --format=%s {trunk} {}",
                    stack[stack.len() - 1]
                ))
            };
            prop_assert_eq!(
                ours.as_ref().ok(),
                theirs.as_ref(),
                "{:?}\n{:?}\n{}",
                ours,
                rebase,
                story()
            );
            Ok(())
        });
    if let Err(failure) = result {
        panic!("{failure}");
    }
    let [conflicted, clean] = outcomes.into_inner();
    assert!(
        clean * 5 > conflicted && conflicted * 10 > clean,
        "{clean} clean and {conflicted} conflicted cases"
    );
}
