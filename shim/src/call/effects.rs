//! Keeps up with what a call changes: the thread's context, modules, handles, graphs and memory.

use super::decoder::Decoder;
use super::frame::Frame;
use super::handles::Origin;
use super::thread::Thread;
use super::work::Work;
use super::{allocations, graphs, images, labels};
use crate::cold;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Direction, Kind, Layer, Memory, Thing};
use cuwhy_format::event::Detail;
use std::ffi::{CStr, c_char};
use std::ops::Range;

impl Thread {
    /// What has to be done before the real call.
    #[inline(always)]
    pub(super) fn prepare(&mut self, frame: &Frame) {
        let (hook, live) = (frame.hook, self.decoder.live);
        match hook.kind {
            kind if kind.is_wait() => self.account.pulse.before_wait(),
            _ if hook.variant.is_none() => {}
            Kind::Launch(_) | Kind::Copy(_) | Kind::Fill => drop(self.open_bracket(frame)),
            Kind::Free(Memory::Device) => drop(allocations::remove(live, frame.register(0))),
            Kind::Unmap => allocations::remove_range(live, frame.register(0), frame.register(1)),
            _ => {}
        }
    }

    /// `span` is the call's time, if it was timed. The work may gain a label.
    #[inline(always)]
    pub(super) fn apply_effects(
        &mut self,
        frame: &Frame,
        status: u32,
        span: Range<u64>,
        work: &mut Work,
    ) {
        let live = self.decoder.live;
        match frame.hook.kind {
            _ if status != SUCCESS => {}
            Kind::Launch(_) | Kind::State => {}
            Kind::SetContext => self.decoder.forget_context(),
            // The runtime's wait follows the driver's at once.
            Kind::WaitDevice | Kind::WaitStream | Kind::WaitEvent | Kind::Poll => {
                if frame.hook.layer == Layer::Driver {
                    live.gpu.after_wait();
                }
            }
            _ => drop(self.apply_rare_effects(frame, span, work)),
        }
    }

    #[inline(never)]
    fn apply_rare_effects(
        &mut self,
        frame: &Frame,
        span: Range<u64>,
        work: &mut Work,
    ) -> Option<()> {
        let (hook, live) = (frame.hook, self.decoder.live);
        let ticks = span.end.saturating_sub(span.start);
        // SAFETY: it is read only for functions that have written a handle through their first argument.
        let made = || unsafe { (frame.register(0) as *const u64).read_unaligned() };
        // SAFETY: it is read only where the driver has read a name.
        let text = |position| unsafe { CStr::from_ptr(frame.register(position) as *const c_char) };
        let found = |decoder: &mut Decoder, origin| {
            decoder.check_epoch();
            decoder.recent_handles.note(made(), origin, frame.register(1), ticks);
        };
        match hook.kind {
            Kind::Plan(form) => {
                // SAFETY: the call has succeeded.
                work.detail = Detail::Labelled(unsafe { labels::plan(frame, form) }?)
            }
            _ if hook.layer != Layer::Driver => {}
            Kind::Init => self.decoder.forget_context(),
            _ if hook.variant.is_none() => {}
            Kind::Copy(_)
                if work.is_async && work.detail.transfer()?.0.direction != Direction::ToHost => {}
            Kind::Free(_) if work.is_async => {}
            Kind::Copy(_) | Kind::Free(_) => live.gpu.after_wait(),
            Kind::Allocate(Memory::Device) if !self.decoder.is_captured(work.stream?) => {
                allocations::add(live, made(), work.detail.transfer()?.1)?
            }
            Kind::Map => allocations::add(live, frame.register(0), frame.register(1))?,
            Kind::Create(Thing::Executable) => {
                graphs::list(&mut self.decoder, made(), frame.register(1))?
            }
            Kind::Destroy(Thing::Executable) => {
                cold::with_trace(|trace| trace.forget_graph(frame.register(0)))?;
                live.epoch.add_shared(1);
            }
            Kind::LoadImage | Kind::LoadFile => cold::with(|shared| {
                let code = match hook.kind {
                    Kind::LoadFile => images::in_file(text(1)),
                    // SAFETY: the driver has accepted it.
                    _ => unsafe { images::in_memory(frame.register(1) as *const u8) },
                };
                shared.handles.note_module(made(), code, ticks);
                Some(())
            })?,
            Kind::LibraryModule => found(&mut self.decoder, Origin::ModuleOf),
            Kind::FindFunction => found(&mut self.decoder, Origin::Function(text(2).to_bytes())),
            Kind::FindKernel => found(&mut self.decoder, Origin::Kernel(text(2).to_bytes())),
            Kind::KernelFunction => found(&mut self.decoder, Origin::FunctionOf),
            Kind::RegisterBuffer => {
                work.detail = Detail::Labelled(labels::buffer(frame.register(1) as u32)?)
            }
            Kind::Profile(is_on) => {
                let ticks = if is_on { span.end } else { span.start };
                cold::with_trace(|trace| trace.add_profile_switch(ticks, is_on))?
            }
            _ => {}
        }
        Some(())
    }
}
