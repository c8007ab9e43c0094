//! `console-stall`: writes to stdout or stderr block the thread that feeds the GPU.

use super::{Finding, weigh};
use crate::trace::model::{Process, Trace};
use crate::units::{Count, Nanos};
use cuwhy_format::layout::ConsoleKind;
use cuwhy_format::ledger::Activity::Console;
use serde_json::json;

pub fn find(trace: &Trace) -> Vec<Finding> {
    trace.processes.iter().filter_map(find_in).collect()
}

fn find_in(process: &Process) -> Option<Finding> {
    let (_, thread) =
        process.feeding_threads().max_by_key(|(_, thread)| thread.exposed[Console])?;
    let lost = thread.exposed[Console];
    let loss = weigh(lost, process)?;
    let stream = process.console.iter().max_by_key(|stream| stream.blocked)?;
    let name = if stream.fd == 1 { "stdout" } else { "stderr" };
    let (place, fix) = match stream.kind {
        ConsoleKind::Terminal => {
            ("a terminal", format!("Print less often, or redirect {name} to a file."))
        }
        ConsoleKind::Pipe => (
            "a pipe",
            format!(
                "Print less often, speed up the program that reads {name}, or redirect it to a file."
            ),
        ),
        ConsoleKind::Socket => {
            ("a socket", format!("Print less often, or redirect {name} to a local file."))
        }
        ConsoleKind::File => (
            "a file",
            "Print less often, and do not flush each line ('\\n' in place of std::endl).".into(),
        ),
        ConsoleKind::Null => {
            ("the null device", "Print less often: each write is still a system call.".into())
        }
    };

    let mut seen = format!("{} to {name} ({place})", stream.writes.of("write", "writes"));
    seen += &pace(stream.writes, process.launches.iter().map(|launches| launches.count).sum());
    seen += ", while the GPU had nothing to do";
    let mut details = vec![seen];
    let mut stack = thread.console_site.clone();
    if thread.behind_others > thread.spent[Console].times(0.5) {
        details.push(
            "Most of it was spent waiting for the stream's lock, held by another thread's write"
                .into(),
        );
        stack = stack
            .or_else(|| process.threads.values().find_map(|thread| thread.console_site.clone()));
    }
    let hidden = thread.spent[Console] - lost;
    if hidden > lost.times(0.1).max(Nanos::millis(1)) {
        details.push(format!("Another {hidden} was hidden behind a busy GPU"));
    }
    Some(Finding {
        id: "console-stall",
        severity: loss.severity,
        summary: format!("Console output blocked the launching thread for {}", loss.text),
        details,
        evidence: json!({
            "fd": stream.fd,
            "kind": stream.kind,
            "writes": stream.writes,
            "bytes": stream.bytes,
            "thread": thread.id,
            "blocked_ns": thread.spent[Console],
            "behind_other_threads_ns": thread.behind_others,
            "lost_range_ns": [thread.idle[Console], lost],
        }),
        lost: Some(lost),
        stack,
        fix,
        subject: String::new(),
        pids: vec![process.pid],
    })
}

fn pace(writes: Count, launches: Count) -> String {
    match writes.share_of(launches) {
        0.0 => String::new(),
        ratio @ ..0.67 => format!(", one per {} launches", Count((1.0 / ratio).round() as u64)),
        ..1.5 => ", one per launch".into(),
        ratio => format!(", {} per launch", Count(ratio.round() as u64)),
    }
}
