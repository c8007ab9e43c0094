//! Writes tracks, slices and counters as Perfetto's packets, each string once.

use super::schema::{self, *};
use crate::units::Nanos;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use std::ops::Range;

const BUFFER_BYTES: usize = 1 << 20;

pub struct Writer<W> {
    to: W,
    buffer: Vec<u8>,
    /// The first that a write met. The rest of the trace is then dropped.
    error: Option<io::Error>,
    start: Nanos,
    strings: FxHashMap<Box<str>, u64>,
    tracks: u64,
}

#[derive(Default)]
pub struct Slice {
    pub name: u64,
    pub notes: Vec<DebugAnnotation>,
    pub flows_to: Option<u64>,
    pub flows_from: Option<u64>,
}

impl<W: Write> Writer<W> {
    /// Moments count from `start`.
    pub fn new(to: W, start: Nanos) -> Self {
        let (buffer, error, strings, tracks) = Default::default();
        let mut writer = Self { to, buffer, error, start, strings, tracks };
        writer.add(TracePacket { sequence_flags: INCREMENTAL_STATE_CLEARED, ..Default::default() });
        writer
    }

    fn add(&mut self, mut packet: TracePacket) {
        packet.trusted_packet_sequence_id = 1;
        prost::encoding::message::encode(PACKET_FIELD, &packet, &mut self.buffer);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.error = self.error.take().or_else(|| self.to.write_all(&self.buffer).err());
        self.buffer.clear();
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush();
        self.error.map_or_else(|| self.to.flush(), Err)
    }

    /// Its number serves as a slice's name, a note's name and a note's value.
    pub fn string(&mut self, text: &str) -> u64 {
        if let Some(known) = self.strings.get(text) {
            return *known;
        }
        let iid = self.strings.len() as u64 + 1;
        self.strings.insert(text.into(), iid);
        let new = || vec![Interned { iid, name: text.into() }];
        let interned_data = Some(InternedData {
            event_names: new(),
            debug_annotation_names: new(),
            debug_annotation_string_values: new(),
        });
        self.add(TracePacket { interned_data, ..Default::default() });
        iid
    }

    pub fn text(&mut self, name: &str, text: &str) -> DebugAnnotation {
        let (name_iid, string_value_iid) = (self.string(name), Some(self.string(text)));
        DebugAnnotation { name_iid, string_value_iid, uint_value: None }
    }

    pub fn number(&mut self, name: &str, number: u64) -> DebugAnnotation {
        DebugAnnotation {
            name_iid: self.string(name),
            uint_value: Some(number),
            string_value_iid: None,
        }
    }

    /// With a unit, it is a counter's.
    pub fn track(
        &mut self,
        name: String,
        parent: Option<u64>,
        order: i32,
        unit: Option<&str>,
    ) -> u64 {
        self.tracks += 1;
        let track = TrackDescriptor {
            uuid: self.tracks,
            name,
            parent_uuid: parent,
            counter: unit.map(|unit| CounterDescriptor { unit_name: unit.into() }),
            child_ordering: parent.is_none().then_some(EXPLICIT_ORDER),
            sibling_order_rank: Some(order),
        };
        self.add(TracePacket { track_descriptor: Some(track.into()), ..Default::default() });
        self.tracks
    }

    fn event(&mut self, moment: Nanos, event: TrackEvent) {
        self.add(TracePacket {
            timestamp: Some((moment - self.start).0),
            sequence_flags: if event.name_iid.is_some() { NEEDS_INCREMENTAL_STATE } else { 0 },
            track_event: Some(event),
            ..Default::default()
        });
    }

    pub fn slice(&mut self, track_uuid: u64, span: &Range<Nanos>, slice: Slice) {
        let begin = TrackEvent {
            r#type: SLICE_BEGIN,
            track_uuid,
            name_iid: Some(slice.name),
            debug_annotations: slice.notes,
            flow_ids: slice.flows_to,
            terminating_flow_ids: slice.flows_from,
            counter_value: None,
        };
        self.event(span.start, begin);
        self.event(span.end, TrackEvent { r#type: SLICE_END, track_uuid, ..Default::default() });
    }

    pub fn count(&mut self, track_uuid: u64, moment: Nanos, value: i64) {
        let (r#type, counter_value) = (schema::COUNTER, Some(value));
        self.event(moment, TrackEvent { r#type, track_uuid, counter_value, ..Default::default() });
    }
}
