//! Keeps up with what a successful call has changed: contexts, handles and captures.

use super::failures;
use super::handles::Origin;
use super::thread::Thread;
use crate::cpu::frame::Frame;
use crate::hooks::Hook;
use crate::trace::Trace;
use crate::{cold, driver};
use cuwhy_format::api::{Kind, Layer};
use cuwhy_format::definition::Definition;
use std::ffi::{CStr, c_char};

impl Thread {
    #[inline(always)]
    pub(super) fn apply_effects(&mut self, hook: &Hook, frame: &Frame) {
        match hook.kind {
            Kind::Launch(_) | Kind::State => {}
            Kind::SetContext => self.decoder.forget_context(),
            _ => self.apply_rare_effects(hook, frame),
        }
    }

    #[inline(never)]
    fn apply_rare_effects(&mut self, hook: &Hook, frame: &Frame) {
        let live = self.decoder.live;
        match hook.kind {
            Kind::Unload => live.epoch.add_shared(1),
            _ if hook.layer != Layer::Driver => {}
            Kind::Init => {
                self.decoder.forget_context();
                greet_driver();
            }
            Kind::BeginCapture => live.captures.add_shared(1),
            Kind::EndCapture => live.captures.add_shared(1u64.wrapping_neg()),
            _ if hook.variant.is_none() => {}
            Kind::DestroyGraph => {
                let was_launched = cold::with_trace(|trace| trace.forget_graph(frame.register(0)));
                live.epoch.add_shared(was_launched.is_some().into());
            }
            Kind::FindFunction | Kind::FindKernel | Kind::KernelFunction => {
                // SAFETY: the driver has written the handle, and has read the name if there is one.
                let (handle, origin) = unsafe {
                    let name = || CStr::from_ptr(frame.register(2) as *const c_char).to_bytes();
                    let origin = match hook.kind {
                        Kind::FindFunction => Origin::Function(name()),
                        Kind::FindKernel => Origin::Kernel(name()),
                        _ => Origin::FunctionOf(frame.register(1)),
                    };
                    ((frame.register(0) as *const u64).read_unaligned(), origin)
                };
                self.decoder.check_epoch();
                self.decoder.recent_handles.note(handle, origin);
            }
            _ => {}
        }
    }
}

/// Once the driver has started: notes its version and settings, and listens to its explanations.
fn greet_driver() {
    let is_first = cold::with(|shared| {
        Some(!std::mem::replace(&mut shared.loader.driver.as_mut()?.is_greeted, true))
    });
    if is_first == Some(true) {
        driver::listen_to_log(failures::on_log);
        let version = driver::version();
        cold::with(|shared| {
            version.inspect(|version| shared.note(Definition::DriverVersion(*version)));
            shared.trace().map(Trace::note_settings)
        });
    }
}
