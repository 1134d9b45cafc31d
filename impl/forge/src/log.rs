//! A check's output, kept within a size limit.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::mpsc;
use std::time::Duration;

use stackwright_git::refs::Sharing;
use stackwright_node::printable;

/// A log keeps this many bytes of the output's start, and as many of its end.
const KEPT_AT_EACH_END: usize = 512 * 1024;

/// A daemon that left the check's process group can keep the pipe open for ever.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);

/// How much of a program's output an error repeats, in bytes.
const LAST_WORDS: u64 = 2000;

pub(crate) struct Log {
    file: File,
    copied: mpsc::Receiver<io::Result<()>>,
}

impl Log {
    /// Starts a log of what is written to the pipe.
    pub(crate) fn create(path: &Path, sharing: Sharing) -> io::Result<(Self, PipeWriter)> {
        let file = File::create_new(path)?;
        sharing.apply(path)?;
        let (reader, writer) = io::pipe()?;
        let (done, copied) = mpsc::channel();
        let destination = file.try_clone()?;
        std::thread::Builder::new().spawn(move || done.send(copy(reader, destination)))?;
        Ok((Self { file, copied }, writer))
    }

    /// Gives the file with all the output in it, once the pipe's writers are gone.
    pub(crate) fn close(self) -> io::Result<File> {
        self.copied.recv_timeout(LAST_OUTPUT_WAIT).unwrap_or(Ok(()))?;
        Ok(self.file)
    }
}

/// The end of a program's output, fit for a terminal. If it said nothing, how it ended.
pub(crate) fn last_words(output: &File, status: ExitStatus) -> String {
    let length = output.metadata().map_or(0, |file| file.len());
    let mut end = [0; LAST_WORDS as usize];
    let read = output.read_at(&mut end, length.saturating_sub(LAST_WORDS)).unwrap_or(0);
    let words = printable(&String::from_utf8_lossy(&end[..read]).trim().replace('\r', ""));
    if words.is_empty() { status.to_string() } else { words }
}

fn copy(mut output: PipeReader, mut file: File) -> io::Result<()> {
    io::copy(&mut (&mut output).take(KEPT_AT_EACH_END as u64), &mut file)?;
    let (mut end, mut skipped) = (VecDeque::<u8>::new(), 0);
    let mut chunk = Vec::new();
    while (&mut output).take(64 * 1024).read_to_end(&mut chunk)? > 0 {
        end.extend(&chunk);
        chunk.clear();
        let excess = end.len().saturating_sub(KEPT_AT_EACH_END);
        end.drain(..excess);
        skipped += excess as u64;
    }
    if skipped > 0 {
        writeln!(file, "\nstackwright: {skipped} bytes of output are left out here")?;
    }
    file.write_all(end.make_contiguous())
}
