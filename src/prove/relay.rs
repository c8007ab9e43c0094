//! Takes a program's output as fast as it comes, and delivers every byte in order at the
//! destination's own pace.

use crate::files::read_at;
use crate::launch::{terminal, without_signals};
use anyhow::{Context, Result, anyhow};
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

const CHUNK_BYTES: usize = 64 << 10;
/// A child that outlives the program may have more to write, or may only keep its end open.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

enum News {
    /// How many more bytes are in the spool. 0 is the end.
    Spooled(io::Result<usize>),
    ProgramEnded,
}

pub struct Relay {
    news: Sender<News>,
    writer: JoinHandle<io::Result<Option<u64>>>,
}

fn take(mut source: File, mut spool: impl Write, news: Sender<News>) {
    let mut bytes = vec![0; CHUNK_BYTES];
    loop {
        // A terminal with no writer gives an error where a pipe gives nothing.
        let count = source.read(&mut bytes).unwrap_or(0);
        if news.send(News::Spooled(spool.write_all(&bytes[..count]).map(|()| count))).is_err()
            || count == 0
        {
            return;
        }
    }
}

/// Returns a digest of the bytes, or `None` if there were none.
fn deliver(spool: File, mut destination: File, news: Receiver<News>) -> io::Result<Option<u64>> {
    let (mut bytes, mut offset, mut patience, mut digest) =
        (vec![0; CHUNK_BYTES], 0, Duration::MAX, None);
    loop {
        let count = match news.recv_timeout(patience) {
            Ok(News::ProgramEnded) => {
                patience = LONGEST_SILENCE;
                continue;
            }
            Ok(News::Spooled(Ok(0))) | Err(_) => {
                return Ok(digest.as_ref().map(DefaultHasher::finish));
            }
            Ok(News::Spooled(count)) => read_at(&spool, &mut bytes[..count?], offset)?,
        };
        offset += count as u64;
        digest.get_or_insert_with(DefaultHasher::new).write(&bytes[..count]);
        destination.write_all(&bytes[..count])?;
    }
}

impl Relay {
    /// Also returns the end for the program to write to.
    pub fn start(destination: File) -> Result<(Self, File)> {
        let (source, theirs) = terminal::like(&destination)?;
        let spool = tempfile::NamedTempFile::new()
            .context("cannot make a file for the program's output")?;
        let (backlog, (news, listener)) = (spool.reopen()?, channel());
        let (sender, spool) = (news.clone(), spool.into_file());
        let writer = without_signals(|| {
            std::thread::spawn(move || take(source, spool, sender));
            std::thread::spawn(move || deliver(backlog, destination, listener))
        })?;
        Ok((Self { news, writer }, theirs))
    }

    /// Waits until everything has been delivered, and returns its digest.
    pub fn finish(self) -> Result<Option<u64>> {
        let _finished_already = self.news.send(News::ProgramEnded);
        let delivered =
            self.writer.join().map_err(|_| anyhow!("the relay of the program's output stopped"))?;
        delivered.context("cannot deliver the program's output")
    }
}
