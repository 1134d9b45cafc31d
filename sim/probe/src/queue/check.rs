//! The check program's other end. The program waits on a named pipe for each answer, so a fault can
//! strike while it runs, whatever directory and environment it is given.

use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;

use crate::director::Director;
use crate::history::Outcome;
use crate::{Error, files};

const FOLDER: &str = "check";
const PROGRAM: &str = "check";
const STOP: &str = "stop";

pub(crate) struct Check {
    folder: PathBuf,
    calls: File,
}

impl Check {
    /// Writes the program into the directory that copies are made of.
    pub(crate) fn install(template: &Path) -> Result<(), Error> {
        files::make_directory(&template.join(FOLDER))?;
        let text = include_str!("check.sh").replace("\r\n", "\n");
        files::write_program(&template.join(FOLDER).join(PROGRAM), &text)
    }

    pub(crate) fn new(copy: &Path) -> Result<Self, Error> {
        let folder = copy.join(FOLDER);
        let path = folder.join("calls");
        let calls = make_pipe(&path).and_then(|()| open_pipe(&path)).map_err(Error::at(&path))?;
        Ok(Self { folder, calls })
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.folder.join(PROGRAM)
    }

    /// Answers until `work` is done.
    pub(crate) fn during<T>(&self, director: &Director, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            scope.spawn(|| {
                let calls = BufReader::new(&self.calls).lines().map_while(Result::ok);
                calls.take_while(|it| it != STOP).for_each(|call| self.answer(&call, director));
            });
            let result = work();
            let _has_a_reader = (&self.calls).write_all(format!("\n{STOP}\n").as_bytes());
            result
        })
    }

    fn answer(&self, call: &str, director: &Director) {
        let [process, commit, tree, fitness] = Vec::from_iter(call.split(' '))[..] else { return };
        let word = match director.check(commit, tree, fitness == "red", fitness == "flaky") {
            Outcome::Passed => "passed\n",
            Outcome::Failed | Outcome::Flaked => "failed\n",
            Outcome::Died => "dies\n",
        };
        let pipe = open_pipe(&self.folder.join(format!("answer-{process}")));
        let _may_be_dead = pipe.and_then(|mut pipe| pipe.write_all(word.as_bytes()));
    }
}

fn make_pipe(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` ends with a zero and outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// With both ends open, neither opening nor reading depends on anyone else having it open.
fn open_pipe(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(path)
}
