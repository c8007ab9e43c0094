//! Counts failed calls exactly, and describes the first failure of each kind at each place.

use super::decoder::remember;
use super::thread::{self, Thread};
use super::work::Work;
use super::{handles, rows};
use crate::cold;
use crate::cpu::clock;
use crate::hooks::Hook;
use cuwhy_format::api::status::{INVALID_VALUE, NOT_READY};
use cuwhy_format::api::{FunctionId, Kind};
use cuwhy_format::definition::{Failure, Shape, text};
use cuwhy_format::row::{Class, Row, RowKey};
use rustc_hash::FxHashMap;
use std::ffi::c_void;

const LAUNCH_OUT_OF_RESOURCES: u32 = 701;
const LOG_LEVEL_ERROR: u32 = 0;

/// The function, status, caller and kernel, and what can be wrong with a shape: its block, and
/// whether its grid is empty.
type Key = (FunctionId, u32, usize, u64, Option<([u32; 3], bool)>);

pub struct Failures {
    /// What the driver last logged on this thread, and the status of the call that it was about.
    explanation_bytes: usize,
    explained_status: Option<u32>,
    /// The handle and shape of a launch that the driver has just refused.
    pub refused: Option<(u64, Option<Shape>)>,
    /// Allocations that have failed since the last that succeeded: their row, count and last size.
    shortage: Option<(&'static Row, u64, u64)>,
    rows: FxHashMap<Key, Option<&'static Row>>,
    explanation: [u8; 256],
}

impl Default for Failures {
    fn default() -> Self {
        let (explained_status, refused, shortage, rows) = Default::default();
        Self {
            explanation_bytes: 0,
            explained_status,
            refused,
            shortage,
            rows,
            explanation: [0; _],
        }
    }
}

/// The driver calls this on the failing thread, before the call returns.
pub unsafe extern "C" fn on_log(_: *mut c_void, level: u32, message: *const u8, length: usize) {
    if level != LOG_LEVEL_ERROR || message.is_null() {
        return;
    }
    // SAFETY: the driver passes a message of that length.
    let message = unsafe { std::slice::from_raw_parts(message, length) };
    // The last line of each failure only repeats the status.
    if !message.starts_with(b"Returning ") {
        thread::with_existing(|thread| {
            let failures = &mut thread.failures;
            let length = length.min(failures.explanation.len());
            failures.explanation[..length].copy_from_slice(&message[..length]);
            failures.explanation_bytes = length;
            failures.explained_status = None;
        });
    }
}

impl Failures {
    #[inline]
    pub fn forget_explanation(&mut self) {
        self.explanation_bytes = 0;
    }

    /// An allocator that frees its cache, or asks for a little less, has made good its failures.
    #[inline]
    pub fn note_allocation(&mut self, bytes: u64) {
        if let Some((row, failed, wanted)) = self.shortage.take()
            && (wanted / 2..=wanted).contains(&bytes)
        {
            row.amount.add(failed);
        }
    }
}

impl Thread {
    #[inline(never)]
    pub(super) fn note_failure(
        &mut self,
        hook: &Hook,
        status: u32,
        caller: usize,
        nested: bool,
        work: &Work,
    ) {
        let bytes = work.detail.transfer().map(|(_, bytes)| bytes);
        let is_new = !nested && status != NOT_READY && hook.kind != Kind::LastError;
        self.failures.explained_status.get_or_insert(status);
        let described = is_new.then(|| self.failure_row(hook, status, caller, bytes)).flatten();
        match described {
            Some(row) => row.count.add(1),
            None => self.count_status(hook.function, status, nested),
        }
        if let (Kind::Allocate(_), Some(row), Some(bytes)) = (hook.kind, described, bytes) {
            let earlier =
                self.failures.shortage.filter(|(earlier, ..)| std::ptr::eq(*earlier, row));
            self.failures.shortage =
                Some((row, earlier.map_or(0, |(_, failed, _)| failed) + 1, bytes));
        }
        if !nested {
            self.failures.forget_explanation();
            self.failures.refused = None;
        }
    }

    pub(super) fn count_status(&mut self, function: FunctionId, status: u32, nested: bool) {
        match self.rows.row(RowKey::new(Class::Status, function, nested, status)) {
            Some(row) => row.count.add(1),
            None => drop(rows::tally(function, 0, status)),
        }
    }

    fn failure_row(
        &mut self,
        hook: &Hook,
        status: u32,
        caller: usize,
        bytes: Option<u64>,
    ) -> Option<&'static Row> {
        let refused = self.failures.refused.filter(|_| matches!(hook.kind, Kind::Launch(_)));
        let (handle, shape) = refused.unwrap_or_default();
        let key = (
            hook.function,
            status,
            caller,
            handle,
            shape.map(|shape| (shape.block, shape.grid.contains(&0))),
        );
        if let Some(row) = self.failures.rows.get(&key) {
            return *row;
        }
        // Any other status may mean that the handle, or its context, is gone.
        let is_alive = handle != 0 && matches!(status, INVALID_VALUE | LAUNCH_OUT_OF_RESOURCES);
        let kernel = if is_alive { handles::kernel(handle, false).number } else { 0 };
        let failures = &mut self.failures;
        let explanation = Some(&failures.explanation[..failures.explanation_bytes])
            .filter(|words| !words.is_empty() && failures.explained_status == Some(status));
        let ticks = clock::now();
        let number = cold::with_trace(|trace| {
            trace.failure(&key, |trace| {
                let site = trace.failure_site();
                Failure {
                    status,
                    ticks,
                    site,
                    kernel,
                    shape,
                    bytes,
                    explanation: explanation.map(text),
                }
            })
        });
        let row = number.and_then(|number| {
            self.rows.row(RowKey::new(Class::Failure, hook.function, false, number))
        });
        cold::with(|_| {
            remember(&mut failures.rows, key, row);
            Some(())
        });
        row
    }
}
