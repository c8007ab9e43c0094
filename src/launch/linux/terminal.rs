//! Stand-ins for the program's terminal.

use anyhow::{Context, Result};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{OutputFlags, Termios, tcgetattr};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

fn terminal(size: Option<Winsize>, modes: Option<Termios>) -> Result<(File, File)> {
    let terminal =
        openpty(size.as_ref(), modes.as_ref()).context("cannot open a pseudo-terminal")?;
    // Copies are closed on exec, and the originals are not.
    Ok((terminal.master.try_clone()?.into(), terminal.slave.try_clone()?.into()))
}

/// Our end and the program's.
pub fn open() -> Result<(File, File)> {
    terminal(None, None)
}

/// The same, for output that is to be passed on. A program that had a terminal still has one.
pub fn like(destination: &File) -> Result<(File, File)> {
    let Ok(mut modes) = tcgetattr(destination) else {
        let (ours, theirs) = io::pipe()?;
        return Ok((OwnedFd::from(ours).into(), OwnedFd::from(theirs).into()));
    };
    // The real terminal turns line feeds into its own line ends.
    modes.output_flags.remove(OutputFlags::OPOST);
    let size = terminal_size::terminal_size_of(destination).map(|(width, height)| Winsize {
        ws_col: width.0,
        ws_row: height.0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    });
    terminal(size, Some(modes))
}

pub fn is_same(a: &File, b: &File) -> Result<bool> {
    let identity = |file: &File| file.metadata().map(|it| (it.dev(), it.ino()));
    Ok(identity(a)? == identity(b)?)
}
