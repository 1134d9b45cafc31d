//! A check's output, kept within a size limit.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

/// A log keeps this many bytes of the output's start, and as many of its end.
const KEPT_AT_EACH_END: usize = 512 * 1024;

/// A daemon that left the check's process group can keep the pipe open for ever.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Log {
    file: File,
    copied: mpsc::Receiver<io::Result<()>>,
}

impl Log {
    /// Starts a log of what is written to the pipe.
    pub(crate) fn create(path: &Path, heading: &str) -> io::Result<(Self, PipeWriter)> {
        let mut file = File::create_new(path)?;
        writeln!(file, "{heading}")?;
        let (reader, writer) = io::pipe()?;
        let (done, copied) = mpsc::channel();
        let destination = file.try_clone()?;
        std::thread::Builder::new().spawn(move || done.send(copy(reader, destination)))?;
        Ok((Self { file, copied }, writer))
    }

    /// Ends the log, once the pipe's writers are gone.
    pub(crate) fn finish(mut self, last_line: &str) -> io::Result<()> {
        self.copied.recv_timeout(LAST_OUTPUT_WAIT).unwrap_or(Ok(()))?;
        writeln!(self.file, "\nstackwright: {last_line}")
    }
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
