//! Takes a program's output as fast as it comes, and delivers every byte in order at the
//! destination's own pace. A program that had a terminal still has one.

use crate::launch::without_signals;
use anyhow::{Context, Result, anyhow};
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{OutputFlags, tcgetattr};
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

const CHUNK_BYTES: usize = 64 << 10;
const LONGEST_SILENCE_MS: u16 = 5000;

pub struct Relay {
    /// Closing it tells the reader that the program has ended.
    running: io::PipeWriter,
    reader: JoinHandle<io::Result<Option<u64>>>,
    writer: JoinHandle<io::Result<()>>,
}

/// Our end and the program's.
fn channel_like(destination: &File) -> Result<(File, OwnedFd)> {
    let Ok(mut modes) = tcgetattr(destination) else {
        let (ours, theirs) = io::pipe()?;
        return Ok((OwnedFd::from(ours).into(), theirs.into()));
    };
    // The real terminal turns line feeds into its own line ends.
    modes.output_flags.remove(OutputFlags::OPOST);
    let size = terminal_size::terminal_size_of(destination).map(|(width, height)| Winsize {
        ws_col: width.0,
        ws_row: height.0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    });
    let terminal = openpty(size.as_ref(), &modes)?;
    // Copies are closed on exec, and the originals are not.
    Ok((terminal.master.try_clone()?.into(), terminal.slave.try_clone()?))
}

/// Returns a digest of the bytes, or `None` if there were none.
fn take(
    mut source: File,
    ended: io::PipeReader,
    mut spool: File,
    lengths: Sender<usize>,
) -> io::Result<Option<u64>> {
    let (mut bytes, mut digest) = (vec![0; CHUNK_BYTES], None);
    loop {
        let mut ends = [source.as_fd(), ended.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        poll(&mut ends, None::<u8>)?;
        // A child that outlives the program may have more to write, or may only keep its end open.
        let is_ready = ends[0].any() == Some(true) || poll(&mut ends[..1], LONGEST_SILENCE_MS)? > 0;
        // A terminal with no writer gives an error where a pipe gives nothing.
        let count = if is_ready { source.read(&mut bytes).unwrap_or(0) } else { 0 };
        if count == 0 {
            return Ok(digest.as_ref().map(DefaultHasher::finish));
        }
        digest.get_or_insert_with(DefaultHasher::new).write(&bytes[..count]);
        spool.write_all(&bytes[..count])?;
        let _writer_failed = lengths.send(count);
    }
}

impl Relay {
    /// Also returns the end for the program to write to.
    pub fn start(mut destination: File) -> Result<(Self, OwnedFd)> {
        let (source, theirs) = channel_like(&destination)?;
        let spool = tempfile::tempfile().context("cannot make a file for the program's output")?;
        let (backlog, (ended, running), (sender, lengths)) =
            (spool.try_clone()?, io::pipe()?, channel());
        let deliver = move || {
            let (mut bytes, mut offset) = (vec![0; CHUNK_BYTES], 0);
            lengths.into_iter().try_for_each(|length| {
                backlog.read_exact_at(&mut bytes[..length], offset)?;
                offset += length as u64;
                destination.write_all(&bytes[..length])
            })
        };
        let (reader, writer) = without_signals(|| {
            (
                std::thread::spawn(move || take(source, ended, spool, sender)),
                std::thread::spawn(deliver),
            )
        })?;
        Ok((Self { running, reader, writer }, theirs))
    }

    /// Waits until everything has been delivered, and returns its digest.
    pub fn finish(self) -> Result<Option<u64>> {
        drop(self.running);
        let broken = |_| anyhow!("the relay of the program's output stopped");
        let digest =
            self.reader.join().map_err(broken)?.context("cannot keep the program's output")?;
        self.writer.join().map_err(broken)?.context("cannot deliver the program's output")?;
        Ok(digest)
    }
}
