//! One look of `cuwhy top`.

use super::Page;
use super::screen::Screen;
use super::words::{COMMAND_WIDTH, SIMULATED, UNKNOWN, shares, time, whereabouts};
use crate::names::cut;
use crate::top::{Gpu, Rates, Snapshot, Thread};
use crate::trace::model::State;
use crate::units::{Bytes, Count};

const MOST_GPUS: usize = 8;
const MOST_FINDINGS: usize = 4;

fn rate(per_second: f64) -> String {
    match per_second {
        0.0 => "0".into(),
        ..10.0 => format!("{per_second:.1}"),
        _ => Count(per_second.round() as u64).to_string(),
    }
}

fn rates(rates: &Rates) -> String {
    let parts = [
        Some(format!("{} launches", rate(rates.launches))),
        Some(format!("{} copies ({})", rate(rates.copies), Bytes(rates.copied_bytes as u64))),
        Some(format!("{} waits", rate(rates.waits))),
        Some(format!("{} failures", rate(rates.failures))),
        rates.frames.map(|frames| format!("{} frames", rate(frames))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" | ")
}

fn gpu(gpu: &Gpu) -> String {
    let name = gpu.name.as_deref().unwrap_or("GPU");
    let Some(reading) = &gpu.reading else { return format!("{name}: its use is not observed") };
    let neighbours = gpu.neighbours.iter().map(|it| {
        format!("shared with {} ({})", it.name.as_deref().unwrap_or("another process"), it.pid)
    });
    let parts = [
        reading.use_percent.map(|it| format!("{it}% busy")),
        reading.clock_mhz.map(|it| format!("{it} MHz")),
        reading.throttled_by_power_percent.filter(|it| *it > 0).map(|_| "held by power".into()),
        reading.throttled_by_heat_percent.filter(|it| *it > 0).map(|_| "held by heat".into()),
    ];
    format!("{name}: {}", Vec::from_iter(parts.into_iter().flatten().chain(neighbours)).join(", "))
}

fn thread(thread: &Thread) -> [String; 6] {
    let doing = match (thread.state, &thread.call) {
        (State::Running, Some(call)) => call.clone(),
        (State::Running, None) => "(between calls)".into(),
        (_, Some(call)) => format!("(ended in {call})"),
        (_, None) => "(ended)".into(),
    };
    [
        doing,
        time(thread.elapsed_ns, false),
        thread.rank.map_or(UNKNOWN.into(), |rank| rank.to_string()),
        thread.pid.to_string(),
        thread.thread.to_string(),
        rate(thread.submissions_per_second),
    ]
}

pub fn render(snapshot: &Snapshot, page: &Page) -> String {
    let mut screen = Screen::new(page);
    let command = cut(&snapshot.command.join(" "), COMMAND_WIDTH);
    let verb = if snapshot.running { "has run" } else { "has ended after" };
    let (wall, window) = (time(snapshot.wall_ns, false), snapshot.window_ns);
    screen.say("cuwhy: ", &format!("{command} {verb} {wall}. This is the last {window}."));
    if snapshot.simulated {
        screen.say("       ", SIMULATED);
    }
    screen.skip();
    if snapshot.threads.is_empty() {
        screen.say("", "No CUDA call has been seen.");
    } else {
        screen.say("Each second           ", &rates(&snapshot.per_second));
    }
    shares(&snapshot.time_ns).inspect(|it| screen.say("Where the time went   ", it));
    snapshot.frame_p50_ns.inspect(|it| screen.say("Median frame          ", &it.to_string()));
    for each in snapshot.gpus.iter().take(MOST_GPUS) {
        screen.say("GPU                   ", &gpu(each));
    }
    snapshot.unreadable.first().inspect(|why| screen.say("Not observed          ", why));
    for (finding, number) in snapshot.findings.iter().take(MOST_FINDINGS).zip(1..) {
        screen.skip();
        super::text::show_summary(&mut screen, number, finding);
        whereabouts(finding, snapshot.processes).inspect(|it| screen.say("   ", it));
    }
    let header = ["In call", "for", "rank", "process", "thread", "submissions/s"];
    screen.table(header, snapshot.threads.iter().map(thread));
    screen.lines.join("\n")
}
