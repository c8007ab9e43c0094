//! Real pseudo-terminals.

use nix::pty::openpty;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

/// The terminal's screen side, and the side that a program holds.
fn open() -> (File, File) {
    let terminal = openpty(None, None).unwrap();
    (terminal.master.try_clone().unwrap().into(), terminal.slave.try_clone().unwrap().into())
}

/// Runs the command with its stdout on a terminal that is read at about 200 kB/s.
pub fn read_slowly(mut command: Command) -> Output {
    let (mut screen, line) = open();
    let child = command.stdout(line).stderr(Stdio::piped()).spawn().unwrap();
    drop(command);
    std::thread::spawn(move || {
        while screen.read(&mut [0; 200]).is_ok_and(|count| count > 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output
}

/// A command that controls a terminal, as a login shell does.
pub struct Keyboard {
    screen: File,
    pub seen: String,
    pub child: Child,
}

impl Keyboard {
    pub fn start(mut command: Command) -> Self {
        let (screen, line) = open();
        command.stdin(line.try_clone().unwrap()).stdout(line.try_clone().unwrap()).stderr(line);
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
        }
        Self { screen, seen: String::new(), child: command.spawn().unwrap() }
    }

    pub fn press(&mut self, keys: &str) {
        self.screen.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        use nix::poll::{PollFd, PollFlags, poll};
        let start = self.seen.len();
        while !self.seen[start..].contains(text) {
            let screen = std::os::fd::AsFd::as_fd(&self.screen);
            let mut byte = [0];
            let is_read = poll(&mut [PollFd::new(screen, PollFlags::POLLIN)], 60_000u16) == Ok(1)
                && self.screen.read_exact(&mut byte).is_ok();
            assert!(is_read, "{text:?} never came after:\n{}", self.seen);
            self.seen.push(byte[0].into());
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
