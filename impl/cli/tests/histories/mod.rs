//! Random stacks, made with everyday git commands, with a record of each branch's own work.
//!
//! The record is kept from what each command was meant to do, and shares nothing with the product.
//! Content is a map from keys to values. A key is a file of one line, or one line of a shared file.

mod deeds;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The file whose lines are keys, and how many it has.
const SHARED: &str = "shared";
const LINES: usize = 40;

pub(crate) type Content = BTreeMap<String, String>;

/// Each key's new value, or `None` if it is deleted.
pub(crate) type Edits = BTreeMap<String, Option<String>>;

/// One commit's worth of a branch's own work, whichever commit holds it by now.
#[derive(Clone, Debug)]
pub(crate) struct Work {
    pub(crate) subject: String,
    pub(crate) edits: Edits,
    /// The commit of the trunk with which it landed.
    pub(crate) landed_in: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub(crate) name: String,
    /// Oldest first.
    pub(crate) work: Vec<Work>,
    /// How many of its last commits are its last pieces of work, one for one, and may be rewritten.
    pub(crate) plain: usize,
    /// The values that its reverts have brought back.
    restored: Edits,
}

impl Branch {
    fn new(name: String, work: Vec<Work>) -> Self {
        Self { name, plain: work.len(), work, restored: Edits::new() }
    }

    /// Makes the edits of the work that `is_pending`. A key that the branch has only changed and
    /// changed back keeps whatever value it has by now.
    pub(crate) fn apply(&self, content: &mut Content, is_pending: impl Fn(&Work) -> bool) {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in self.work.iter().filter(|it| is_pending(it)).flat_map(|it| &it.edits) {
            values.entry(key).or_default().push(value);
        }
        for (key, values) in values {
            let (&last, earlier) = values.split_last().unwrap();
            let is_back = self.restored.get(key) == Some(last) && last.is_some();
            if !is_back || earlier.is_empty() || earlier.contains(&last) {
                apply(content, &Edits::from([(key.clone(), last.clone())]));
            }
        }
    }
}

/// A commit that was made on either copy of the trunk.
#[derive(Clone, Debug)]
pub(crate) struct TrunkCommit {
    pub(crate) id: String,
    pub(crate) edits: Edits,
    pub(crate) was_published: bool,
}

/// A clone `repo` with a trunk `main` and a stack, and its bare remote `origin.git`.
pub(crate) struct RandomHistory {
    /// The clone.
    pub(crate) path: PathBuf,
    /// The stack, bottom first. Each branch exists on the remote, at a tip that it once had.
    pub(crate) branches: Vec<Branch>,
    pub(crate) trunk_commits: Vec<TrunkCommit>,
    /// What was done, for a failure's message.
    pub(crate) story: Vec<String>,
    random: Cell<u64>,
    clock: Cell<u64>,
    /// The seconds between two commands. A script may run within one.
    pace: u64,
    names: usize,
    lines_used: usize,
}

/// Judges the history of each seed, and gives the outcomes if all pass. A failing history is kept.
/// `STACKWRIGHT_SEEDS=100..500` chooses other seeds than the `usual`.
pub(crate) fn for_each_seed<T>(
    usual: Range<u64>,
    judge: impl Fn(&mut RandomHistory) -> Result<T, String>,
) -> Vec<T> {
    let seeds = std::env::var("STACKWRIGHT_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("seeds are given as FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut outcomes, mut failures) = (Vec::new(), Vec::new());
    for seed in seeds {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let mut history = RandomHistory::new(folder.path(), seed);
        match judge(&mut history) {
            Ok(outcome) => outcomes.push(outcome),
            Err(why) => {
                let (story, kept) = (history.story.join(", "), folder.keep());
                failures.push(format!("seed {seed}, kept in {}: {story}\n{why}", kept.display()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    outcomes
}

pub(crate) fn apply(content: &mut Content, edits: &Edits) {
    for (key, value) in edits {
        match value {
            Some(value) => content.insert(key.clone(), value.clone()),
            None => content.remove(key),
        };
    }
}

impl RandomHistory {
    /// Makes the history of this seed in `folder`, which is empty.
    pub(crate) fn new(folder: &Path, seed: u64) -> Self {
        let mut history = Self {
            path: folder.join("repo"),
            branches: Vec::new(),
            trunk_commits: Vec::new(),
            story: Vec::new(),
            random: Cell::new(seed),
            clock: Cell::new(1_700_000_000),
            pace: u64::from(seed % 4 != 3),
            names: 0,
            lines_used: 0,
        };
        fs::create_dir(&history.path).unwrap();
        let config = "[user]\nname = Tester\nemail = tester@example.com\n[maintenance]\nauto = false\n\
            [gc]\nauto = 0\n[receive]\nautogc = false\n[core]\nfsync = none\n";
        fs::write(folder.join(".gitconfig"), config).unwrap();
        history.git("init -q --template= -b main");
        history.git("init -q --template= --bare -b main ../origin.git");
        history.git("remote add origin ../origin.git");
        history.live();
        history
    }

    /// A number below `bound`, by SplitMix64.
    pub(crate) fn below(&self, bound: usize) -> usize {
        self.random.set(self.random.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = self.random.get();
        let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        usize::try_from((mixed ^ (mixed >> 31)) >> 33).unwrap() % bound
    }

    /// A program to run in the clone, away from the user's configuration.
    pub(crate) fn command(&self, program: &str) -> Command {
        let date = format!("{} +0000", self.clock.replace(self.clock.get() + self.pace));
        let mut command = Command::new(program);
        command.current_dir(&self.path).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path.parent().unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("GIT_EDITOR", "true");
        command.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date);
        command
    }

    /// What git printed, or else its complaint.
    fn try_git(&self, words: &str) -> Result<String, String> {
        let output = self.command("git").args(words.split_whitespace()).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    #[track_caller]
    pub(crate) fn git(&self, words: &str) -> String {
        match self.try_git(words) {
            Ok(text) => text,
            Err(complaint) => panic!("git {words}: {complaint}\n{:#?}", self.story),
        }
    }

    pub(crate) fn tip(&self, revision: &str) -> String {
        self.git(&format!("rev-parse {revision}"))
    }

    pub(crate) fn reaches(&self, tip: &str, commit: &str) -> bool {
        self.try_git(&format!("merge-base --is-ancestor {commit} {tip}")).is_ok()
    }

    /// What a commit's real tree holds.
    pub(crate) fn content(&self, revision: &str) -> Content {
        let entry = |line: &str| {
            let (file, text) = line[revision.len() + 1..].split_once(':').unwrap();
            let (key, value) = if file == SHARED { text.split_once('=')? } else { (file, text) };
            Some((key.to_owned(), value.to_owned()))
        };
        self.git(&format!("grep . {revision}")).lines().filter_map(entry).collect()
    }

    /// Makes these edits in the work tree and the index.
    pub(crate) fn stage(&self, edits: &Edits) {
        let blank = || String::from_iter((0..LINES * 4).map(|number| format!("gap {number}\n")));
        let shared = fs::read_to_string(self.path.join(SHARED)).unwrap_or_else(|_| blank());
        let mut lines = Vec::from_iter(shared.lines().map(str::to_owned));
        for (key, value) in edits {
            let line = key.strip_prefix("line").map(|slot| slot.parse::<usize>().unwrap() * 4);
            match (line, value) {
                (Some(line), Some(value)) => lines[line] = format!("{key}={value}"),
                (Some(line), None) => lines[line] = format!("gap {line}"),
                (None, Some(value)) => {
                    fs::write(self.path.join(key), format!("{value}\n")).unwrap()
                }
                (None, None) => fs::remove_file(self.path.join(key)).unwrap(),
            }
        }
        fs::write(self.path.join(SHARED), lines.join("\n") + "\n").unwrap();
        self.git("add -A");
    }

    /// A word that has not been used yet.
    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// One or two new keys.
    fn additions(&mut self) -> Edits {
        let mut edits = Edits::new();
        for _ in 0..=self.below(2) {
            let key = if self.below(3) == 0 && self.lines_used < LINES {
                self.lines_used += 1;
                format!("line{}", self.lines_used - 1)
            } else {
                self.fresh("file")
            };
            edits.insert(key, Some(self.fresh("value")));
        }
        edits
    }
}
