//! Generates a bare repository with a stack that needs a restack.
//!
//! Every commit edits a file of its own. The first commit of each layer, and of the trunk, also
//! edits its own line of one shared file, so there are real three-way merges and no conflict.

use std::io::{self, Write};
use std::path::Path;

const LAYERS: usize = 50;
const COMMITS_PER_LAYER: usize = 2;
const NEW_ON_TRUNK: usize = 3;
const LINES_PER_BRANCH: usize = 8;
const FILES_PER_FOLDER: usize = 40;
const FOLDERS_PER_FOLDER: usize = 25;

/// The layers' names, bottom first.
pub(crate) fn layers() -> Vec<String> {
    (1..=LAYERS).map(|number| format!("layer-{number:02}")).collect()
}

pub(crate) fn generate(path: &Path, files: usize) -> io::Result<()> {
    crate::init(path, &["--bare"])?;
    crate::import(path, |input| Importer { input, commits: 0, files }.write_history())
}

struct Importer<W> {
    input: W,
    commits: usize,
    files: usize,
}

impl<W: Write> Importer<W> {
    fn write_history(mut self) -> io::Result<()> {
        self.begin_commit("main")?;
        self.put_shared(|_| false)?;
        for number in 0..self.files {
            self.put_numbered(number, &format!("file {number}\n"))?;
        }
        let mut beneath = "main".to_owned();
        for (index, layer) in layers().into_iter().enumerate() {
            writeln!(self.input, "reset refs/heads/{layer}\nfrom refs/heads/{beneath}")?;
            self.grow(&layer, COMMITS_PER_LAYER, |part| (1..=index + 1).contains(&part))?;
            beneath = layer;
        }
        self.grow("main", NEW_ON_TRUNK, |part| part == 0)?;
        self.input.flush()
    }

    fn grow(
        &mut self,
        branch: &str,
        count: usize,
        edited: impl Fn(usize) -> bool,
    ) -> io::Result<()> {
        // The edits are spread evenly over the tree.
        let gap = self.files / (LAYERS * COMMITS_PER_LAYER + NEW_ON_TRUNK + 1);
        for nth in 0..count {
            let number = self.commits;
            self.begin_commit(branch)?;
            self.put_numbered(number * gap, &format!("edit {number}\n"))?;
            if nth == 0 {
                self.put_shared(&edited)?;
            }
        }
        Ok(())
    }

    fn begin_commit(&mut self, branch: &str) -> io::Result<()> {
        let (time, subject) = (1_700_000_000 + self.commits, format!("Commit {}\n", self.commits));
        self.commits += 1;
        writeln!(self.input, "commit refs/heads/{branch}")?;
        writeln!(self.input, "committer Benchmark <benchmark@example.com> {time} +0000")?;
        write!(self.input, "data {}\n{subject}", subject.len())
    }

    fn put_shared(&mut self, edited: impl Fn(usize) -> bool) -> io::Result<()> {
        let line = |number: usize| {
            let is_edited =
                number.is_multiple_of(LINES_PER_BRANCH) && edited(number / LINES_PER_BRANCH);
            format!("{} {number}\n", if is_edited { "edited line" } else { "line" })
        };
        self.put("shared.txt", &String::from_iter((0..(LAYERS + 1) * LINES_PER_BRANCH).map(line)))
    }

    fn put_numbered(&mut self, number: usize, text: &str) -> io::Result<()> {
        let folder = number / FILES_PER_FOLDER;
        let (outer, inner) = (folder / FOLDERS_PER_FOLDER, folder % FOLDERS_PER_FOLDER);
        self.put(&format!("src/d{outer:03}/e{inner:02}/f{number:06}.txt"), text)
    }

    fn put(&mut self, path: &str, text: &str) -> io::Result<()> {
        writeln!(self.input, "M 644 inline {path}\ndata {}\n{text}", text.len())
    }
}
