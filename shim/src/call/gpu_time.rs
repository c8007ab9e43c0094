//! Chooses the work to time on the GPU.
//!
//! A gate counts down the launches until its next sample. The express hooks do that themselves, and
//! hand a launch that is due to the general path.

use super::arguments::{self, Launched};
use super::decoder::remember;
use super::frame::Frame;
use super::gates::{self, GATE_BITS, Gates};
use super::sampling::Random;
use super::thread::Thread;
use super::work::{Work, actual_stream};
use crate::cpu::clock;
use crate::gpu::bracket::{BRACKET_NS, Open, Target};
use crate::{cold, driver, hooks};
use cuwhy_format::api::{Kind, LaunchForm, Size, Variant};
use cuwhy_format::event::Detail;
use cuwhy_format::timing::{SHORT_NS, Sums, Timed, Timing};
use rustc_hash::FxHashMap;

/// Sampling may take one part in this many of the time, and this much to start with.
const BUDGET: u64 = 200;
const FIRST_CREDIT_US: u64 = 5000;
/// Only work that has had few brackets may use this, so that earlier work cannot leave it with none.
const RESERVE_US: u64 = 3000;
/// A gap is at most this part of the launches so far, so that a short run has samples too.
const RAMP: u64 = 4;
/// More samples than these tell little more of a short kernel, or of a steady one.
const FEW_SAMPLES: f64 = 6.0;
const MOST_EASING: f64 = 8.0;
const SETTLED_SAMPLES: f64 = 16.0;
const STEADY_DEVIATION: f64 = 0.1;
const LONGEST_MEAN_GAP: u64 = i16::MAX as u64 / 2;
/// After a launch that fails, is captured or cannot be bracketed.
const GAP_AFTER_MISS: i16 = 8;

#[derive(Clone, Copy)]
struct Plan {
    timing: Option<&'static Timing>,
    /// About how many have been launched, and how many the next sample stands for.
    launched: u64,
    weight: u64,
    brackets: u64,
}

struct Due {
    depth: usize,
    gate: usize,
    /// `None` when the budget is spent.
    bracket: Option<Open>,
}

pub struct GpuSampler {
    pub gates: &'static Gates,
    due: Option<Due>,
    /// A bit for each gate: whether its last work had had its first few brackets.
    is_familiar: [u64; 1 << GATE_BITS >> 6],
    plans: FxHashMap<Timed, Plan>,
    random: Random,
}

impl GpuSampler {
    pub fn new(gates: &'static Gates, seed: u64) -> Self {
        let (plans, random) = (FxHashMap::default(), Random::new(seed));
        Self { gates, due: None, is_familiar: [0; _], plans, random }
    }

    fn credit_us(&self, gate: usize) -> u64 {
        let is_familiar = self.is_familiar[gate / 64] >> (gate % 64) & 1 != 0;
        FIRST_CREDIT_US + if is_familiar { 0 } else { RESERVE_US }
    }

    fn set_gate(&mut self, gate: usize, gap: u64, is_familiar: bool) {
        self.gates[gate].left.set(gap as i16);
        let (word, bit) = (&mut self.is_familiar[gate / 64], gate % 64);
        *word = *word & !(1 << bit) | u64::from(is_familiar) << bit;
    }

    #[inline(always)]
    pub fn bracket_began(&self, frame: &Frame) -> Option<u64> {
        Some(self.due.as_ref().filter(|due| due.depth == frame.depth())?.bracket.as_ref()?.began)
    }
}

/// The mean gap that holds sampling to its budget, after that many launches. Longer work is sampled
/// more often.
fn mean_gap(sums: &Sums, launched: u64, is_affordable: bool) -> u64 {
    let mean = sums.mean().unwrap_or(0.0);
    let gap = BRACKET_NS * BUDGET as f64 / mean.max(SHORT_NS / 8.0);
    let is_short = mean < SHORT_NS && sums.samples >= FEW_SAMPLES;
    let easing = match () {
        () if is_short => MOST_EASING,
        () if sums.deviation() < Some(mean * STEADY_DEVIATION) => {
            (sums.samples / SETTLED_SAMPLES).clamp(1.0, MOST_EASING)
        }
        () => 1.0,
    };
    let ramp = if is_short || !is_affordable { launched } else { launched / RAMP };
    ((gap * easing) as u64).min(ramp).min(LONGEST_MEAN_GAP)
}

impl Thread {
    /// The gate and the stream of a driver call that is about to submit work.
    fn submission(&self, frame: &Frame, variant: &Variant) -> Option<(usize, u64)> {
        // SAFETY: the signature is known. A configuration is read only where the driver would.
        unsafe {
            let launched = match frame.hook.kind {
                Kind::Launch(LaunchForm::MultiDevice) => return None,
                Kind::Launch(LaunchForm::Config)
                    if frame.register(0) == 0 || frame.register(1) == 0 =>
                {
                    return None;
                }
                Kind::Launch(form) => arguments::launch(frame, variant, form, 0),
                _ => {
                    let count =
                        if let Size::Count(at, _) = variant.size { frame.argument(at) } else { 0 };
                    let stream = arguments::stream(frame, variant).unwrap_or(0);
                    let grid = [(count | 1).ilog2(), 0, 0];
                    Launched::on_grid(hooks::index_of(frame.hook) as u64, grid, stream)
                }
            };
            Some((gates::index(launched), actual_stream(frame.hook, launched.stream)))
        }
    }

    /// Called before a driver launch, copy or fill.
    #[inline(never)]
    pub(super) fn open_bracket(&mut self, frame: &Frame) -> Option<()> {
        let context = Some(self.decoder.context()).filter(|context| *context != 0)?;
        let (index, stream) = self.submission(frame, frame.hook.variant?)?;
        let (gate, live) = (&self.gpu.gates[index].left, self.decoder.live);
        if gate.get() > 0 {
            gate.set(gate.get() - 1);
            return None;
        }
        let is_sampling = live.gpu.is_sampling.get() != 0;
        gate.set(if is_sampling { 0 } else { i16::MAX });
        (is_sampling && live.captures.count.get() == 0).then_some(())?;
        gate.set(GAP_AFTER_MISS);
        // SAFETY: `submission` has read the configuration.
        let overlaps = frame.hook.kind == Kind::Launch(LaunchForm::Config)
            && unsafe { arguments::is_programmatic(frame) };
        if overlaps {
            gate.set(i16::MAX);
            return None;
        }
        let elapsed = clock::now().saturating_sub(self.anchor_ticks);
        let credit = self.gpu.credit_us(index) * self.scale.microsecond;
        let can_afford = live.gpu.spent.get() < elapsed / BUDGET + credit;
        // Asks for the queue now, so that the device is known before the first query.
        self.decoder.queue(stream);
        let is_transfer = !matches!(frame.hook.kind, Kind::Launch(_));
        // A capture may have been begun by a function that is newer than the table.
        let bracket = (can_afford && !driver::is_capturing(stream))
            .then(|| Open::new(&live.gpu, self.scale, context, stream, is_transfer))
            .flatten();
        self.gpu.due = Some(Due { depth: frame.depth(), gate: index, bracket });
        Some(())
    }

    /// Called as soon as a driver call returns. `decode` gives its work.
    #[inline(always)]
    pub(super) fn close_bracket(
        &mut self,
        frame: &Frame,
        decode: impl FnOnce(&mut Self) -> Work,
        succeeded: bool,
    ) -> Work {
        let Some(Due { gate, bracket, .. }) =
            self.gpu.due.take_if(|due| due.depth == frame.depth())
        else {
            return decode(self);
        };
        let (live, scale, is_timed) = (self.decoder.live, self.scale, bracket.is_some());
        let mut work = Work::NONE;
        let target = || {
            work = decode(self);
            succeeded.then(|| self.plan_sample(frame.hook.kind, work.detail, gate, is_timed))?
        };
        match bracket {
            Some(bracket) => bracket.close(&live.gpu, scale, target),
            None => drop(target()),
        }
        work
    }

    /// Sets the gate again, and says what this sample stands for.
    #[inline(never)]
    fn plan_sample(
        &mut self,
        kind: Kind,
        detail: Detail,
        gate: usize,
        is_timed: bool,
    ) -> Option<Target> {
        let transfer = detail.transfer();
        let timed = match (detail, transfer) {
            (Detail::Launched(launch), _) => Timed::Launch(launch),
            (_, Some((route, _))) if kind == Kind::Fill => Timed::Fill(route.pack()),
            (_, Some((route, _))) => Timed::Copy(route.pack()),
            _ => return None,
        };
        let GpuSampler { plans, random, .. } = &mut self.gpu;
        if !plans.contains_key(&timed) {
            cold::with_trace(|trace| {
                remember(
                    plans,
                    timed,
                    Plan { timing: trace.timing(timed), launched: 1, weight: 1, brackets: 0 },
                );
                Some(())
            });
        }
        let plan = plans.get_mut(&timed)?;
        let target = Target {
            timing: plan.timing,
            weight: plan.weight as f64,
            bytes: transfer.map(|(_, bytes)| bytes),
        };
        let sums = plan.timing.map(Timing::sums).unwrap_or_default();
        let known = plan.launched.max(sums.weight as u64);
        let mean = mean_gap(&sums, known, is_timed);
        let gap = random.around(mean);
        (plan.launched, plan.weight) = (plan.launched + gap + 1, mean + 1);
        plan.brackets += u64::from(is_timed);
        let is_familiar = plan.brackets >= FEW_SAMPLES as u64;
        self.gpu.set_gate(gate, gap, is_familiar);
        Some(target)
    }
}
