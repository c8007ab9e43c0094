//! Takes over the terminal, and redraws it until the user leaves.

use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use signal_hook::consts::TERM_SIGNALS;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const SIGNAL_PERIOD: Duration = Duration::from_millis(100);

/// The terminal is given back when this is dropped.
pub struct Live {
    is_signalled: Arc<AtomicBool>,
}

impl Live {
    pub fn start() -> io::Result<Self> {
        let live = Self { is_signalled: Arc::default() };
        for signal in TERM_SIGNALS {
            signal_hook::flag::register(*signal, live.is_signalled.clone())?;
        }
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide)?;
        Ok(live)
    }

    /// What does not fit is left out.
    pub fn draw(&self, text: &str) -> io::Result<()> {
        let height = terminal::size().ok().filter(|(_, rows)| *rows > 2).map_or(24, |it| it.1);
        let (room, all) = (usize::from(height) - 2, text.lines().count());
        let more = all.checked_sub(room).filter(|more| *more > 0);
        let foot = more.map(|more| format!("{more} more lines. ")).unwrap_or_default()
            + "Press q to leave.";
        let mut frame = Vec::new();
        for (line, row) in text.lines().take(room).chain(["", &foot]).zip(0..) {
            queue!(frame, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine))?;
            frame.extend(line.as_bytes());
        }
        queue!(frame, Clear(ClearType::FromCursorDown))?;
        io::stdout().write_all(&frame)?;
        io::stdout().flush()
    }

    /// Returns whether the user stays.
    pub fn wait(&self, time: Duration) -> io::Result<bool> {
        let began = Instant::now();
        while began.elapsed() < time && !self.is_signalled.load(Relaxed) {
            match event::poll(SIGNAL_PERIOD)?.then(event::read).transpose()? {
                Some(Event::Resize(..)) => break,
                Some(Event::Key(key)) => match (key.code, key.modifiers) {
                    (KeyCode::Char('q' | 'Q') | KeyCode::Esc, _)
                    | (KeyCode::Char('c' | 'd'), KeyModifiers::CONTROL) => return Ok(false),
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(!self.is_signalled.load(Relaxed))
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), cursor::Show, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
