//! `gpu-throttled`: power, heat, a low performance state or a narrow link holds the GPU back.

use super::{Case, Finding, Severity};
use crate::trace::machine::{Gpu, Period};
use crate::units::{Nanos, percent};
use cuwhy_format::api::Direction;
use serde_json::json;

/// An idle GPU slows its clock on purpose.
const LEAST_BUSY: f64 = 0.5;
/// A GPU that is working flat out at its default power limit loses this much of its clock.
const USUAL_POWER_LOSS: f64 = 0.4;
/// States from this one are for an idle desktop. CUDA's usual ones are 0 and 2.
const LOW_STATE: f64 = 4.0;

pub fn find(case: &mut Case) -> Option<()> {
    let gpu = case.trace.gpu(case.process.main_device()?)?;
    slow_clock(case, gpu);
    narrow_link(case, gpu)
}

fn slow_clock(case: &mut Case, gpu: &Gpu) -> Option<()> {
    let span = case.process.active_span();
    let while_busy = |reading: fn(&Period) -> Option<f64>| {
        gpu.mean(&span, |it| reading(it).filter(|_| it.busy >= Some(LEAST_BUSY)))
    };
    let (clock, most) = (while_busy(|it| it.clock_mhz)?, gpu.max_clock_mhz?);
    let shortfall = (1.0 - clock / f64::from(most)).max(0.0);
    let lowered = gpu.power_limit_watts.filter(|(limit, default)| limit < default);
    let (reason, why, fix) = if while_busy(|it| it.held_by_heat) >= Some(0.2) {
        (
            "heat",
            "It was too hot, or its power supply signalled trouble".into(),
            "Check the fans, the airflow and the power cables: nvidia-smi -q -d TEMPERATURE,PERFORMANCE.",
        )
    } else if while_busy(|it| it.held_by_power) >= Some(0.2) {
        let why = lowered.map_or("It reached its power limit".into(), |(limit, default)| {
            format!("Its power limit is {limit} W, and the default is {default} W")
        });
        (
            "power",
            why,
            "Raise the limit with nvidia-smi -pl, if the machine allows; on a laptop, plug in.",
        )
    } else {
        let state = while_busy(|it| it.performance_state).filter(|state| *state >= LOW_STATE)?;
        (
            "state",
            format!("It stayed in performance state P{state:.0}"),
            "Choose a high-performance power profile, and undo locked clocks with nvidia-smi -rgc.",
        )
    };
    let loss = case.weigh(case.process.kernel_time()?.total.min(case.working).times(shortfall))?;
    let is_usual = reason == "power" && lowered.is_none() && shortfall < USUAL_POWER_LOSS;
    case.add(Finding {
        severity: if is_usual { Severity::Note } else { loss.severity },
        details: vec![why],
        evidence: json!({ "reason": reason, "clock_mhz": clock.round(), "max_clock_mhz": most }),
        fix: fix.into(),
        subject: format!("{} clock", gpu.uuid),
        ..loss.finding(
            "gpu-throttled",
            &format!("The GPU ran at {clock:.0} of {most} MHz, which cost up to"),
        )
    })
}

fn narrow_link(case: &mut Case, gpu: &Gpu) -> Option<()> {
    let (link, widest) = (gpu.link(&case.process.active_span())?, gpu.widest_link?);
    let reached = f64::from(link.lanes) / f64::from(widest.lanes);
    let crossing = case.process.transfers.iter().filter(|it| {
        it.route.is_large
            && !it.route.is_pageable
            && matches!(it.route.direction, Direction::ToDevice | Direction::ToHost)
    });
    let time: Nanos = crossing.filter_map(|it| Some(it.looped_gpu()?.total)).sum();
    let exposed = time.min(case.working - case.process.kernel_time().unwrap_or_default().total);
    let loss = case.weigh(exposed.times(1.0 - reached))?;
    case.add(Finding {
        details: vec![format!("Copies took {time} on a link with {} of the lanes that the GPU has", percent(reached))],
        evidence: json!({ "reason": "link", "lanes": link.lanes, "max_lanes": widest.lanes, "generation": link.generation }),
        fix: "Move the card to a slot with all its lanes, or copy less.".into(),
        subject: format!("{} link", gpu.uuid),
        ..loss.finding("gpu-throttled", &format!("A PCIe link of {} lanes in place of {} cost", link.lanes, widest.lanes))
    })
}
