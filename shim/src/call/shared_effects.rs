//! What a call changes for the whole process. Other threads depend on it, so it is followed even
//! on a thread that has no slot.

use super::frame::Frame;
use super::work::actual_stream;
use super::{allocations, failures};
use crate::trace::Trace;
use crate::{cold, driver, gpu, live};
use cuwhy_format::api::status::{CAPTURE_INVALIDATED, CAPTURE_UNJOINED, SUCCESS};
use cuwhy_format::api::{FUNCTIONS, Kind, Layer, Thing};
use cuwhy_format::definition::Definition;

#[inline(always)]
pub fn apply_to(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Init | EndContext | BeginCapture | EndCapture | Destroy(_) | ClaimCupti)
}

#[cold]
pub fn before(frame: &Frame) -> Option<()> {
    match frame.hook.kind {
        Kind::Init => crate::cures::before_start(),
        Kind::EndContext => live::get()?.gpu.destroy_events(),
        Kind::ClaimCupti => gpu::cupti::stand_down(),
        _ => {}
    }
    Some(())
}

#[cold]
pub fn after(frame: &Frame, status: u32) -> Option<()> {
    let (hook, live) = (frame.hook, live::get()?);
    let stream = actual_stream(hook, frame.register(0));
    match (hook.kind, hook.layer, status) {
        (Kind::Init, Layer::Driver, SUCCESS) => greet_driver(),
        (Kind::BeginCapture, Layer::Driver, SUCCESS) => live.captures.begin(stream),
        // A capture that was broken ends all the same.
        (Kind::EndCapture, Layer::Driver, SUCCESS | CAPTURE_INVALIDATED | CAPTURE_UNJOINED) => {
            live.captures.end(stream)
        }
        (Kind::Destroy(Thing::Stream), Layer::Driver, SUCCESS) => {
            live.captures.abandon(stream);
            // The handle may come back on another device.
            if live.streams_elsewhere.get() != 0 {
                live.epoch.add_shared(1);
            }
        }
        (Kind::Destroy(Thing::Module), _, SUCCESS) => live.epoch.add_shared(1),
        (Kind::EndContext, _, SUCCESS) => {
            live.epoch.add_shared(1);
            allocations::remove_vanished(live);
            // A release seldom ends the context.
            if !FUNCTIONS[usize::from(hook.function)].name.ends_with("Release") {
                live.captures.abandon_all();
            }
        }
        _ => {}
    }
    Some(())
}

/// Once the driver has started: notes its version and settings, listens to its explanations, and
/// begins to time the GPU.
fn greet_driver() {
    let is_first = cold::with(|shared| {
        Some(!std::mem::replace(&mut shared.loader.driver.as_mut()?.is_greeted, true))
    });
    if is_first == Some(true) {
        let _errno = crate::os::thread::SavedErrno::now();
        driver::listen_to_log(failures::on_log);
        let version = driver::version();
        cold::with(|shared| {
            version.inspect(|version| shared.note(Definition::DriverVersion(*version)));
            shared.trace().map(Trace::note_settings)
        });
        gpu::start();
    }
}
