//! `console-stall`: writes to stdout or stderr block the thread that feeds the GPU.

use super::case::{Language, Loss};
use super::{Case, Finding, Severity};
use crate::trace::model::Thread;
use crate::units::{Count, Nanos};
use cuwhy_format::layout::ConsoleKind;
use cuwhy_format::ledger::Activity::Console;
use serde_json::json;

/// Console time that cannot be judged is a note from this share of the working time.
const SUSPICIOUS_SHARE: f64 = 0.25;

/// The console time that may have been lost where no one thread both prints and waits: when the
/// waits are on another thread, or the GPU is fed by threads that come and go.
fn unjudged(case: &Case) -> Option<Loss> {
    let process = case.process;
    let (_, thread) = process.lead_thread()?;
    let blocked: Nanos = process.console.iter().map(|stream| stream.blocked).sum();
    let doubt = blocked.min(thread.unjudged[Console] + process.unbooked(thread));
    let loss = case.weigh(doubt).filter(|_| doubt.share_of(case.working) >= SUSPICIOUS_SHARE)?;
    Some(Loss { severity: Severity::Note, ..loss })
}

pub fn find(case: &mut Case) -> Option<()> {
    let process = case.process;
    let rank = |(_, thread): &(u64, &Thread)| (thread.exposed[Console], thread.spent.total());
    let (_, thread) = process.feeding_threads().max_by_key(rank)?;
    let known = case.claim_in(Console, thread.exposed[Console]);
    let is_known = known.is_some();
    let loss = known.or_else(|| unjudged(case))?;
    let lost = loss.time;
    let is_certain =
        is_known && (thread.idle[Console] >= lost.times(0.5) || process.gpu_time().is_some());
    let is_its_own = |fd| thread.prefers_stderr.map(|stderr| stderr == (fd == 2));
    let stream =
        process.console.iter().max_by_key(|stream| (is_its_own(stream.fd), stream.blocked))?;
    let name = if stream.fd == 1 { "stdout" } else { "stderr" };
    let (place, mut fix) = match stream.kind {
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

    if case.language != Language::Cuda {
        fix += " With tqdm, raise mininterval, and pass refresh=False to set_postfix and set_description.";
    }

    let mut seen = format!("{} to {name} ({place})", stream.writes.of("write", "writes"));
    seen += &pace(stream.writes, process.launches.iter().map(|launches| launches.count).sum());
    let (headline, gpu) = match (is_known, is_certain) {
        (true, true) => ("blocked the launching thread for", ", while the GPU had nothing to do"),
        (true, false) => (
            "held up the launching thread, and cost up to",
            ", which outlasted the work on the GPU",
        ),
        (false, _) => (
            "may have held up the GPU for",
            "; whether the GPU was idle meanwhile was not observed",
        ),
    };
    seen += gpu;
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
    if is_known && hidden > lost.times(0.1).max(Nanos::millis(1)) {
        details.push(format!("Another {hidden} was hidden behind a busy GPU"));
    }
    case.add(Finding {
        details,
        evidence: json!({
            "fd": stream.fd,
            "kind": stream.kind,
            "writes": stream.writes,
            "bytes": stream.bytes,
            "thread": thread.id,
            "blocked_ns": thread.spent[Console],
            "behind_other_threads_ns": thread.behind_others,
            "lost_range_ns": is_known.then_some([thread.idle[Console].min(lost), lost]),
        }),
        lost: is_known.then_some(lost),
        stack,
        fix,
        ..loss.finding("console-stall", &format!("Console output {headline}"))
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
