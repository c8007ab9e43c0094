"""Reads a trace with Perfetto's own schema, and prints its slices. Usage: slices.py FILE"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

trace = Trace.FromString(Path(sys.argv[1]).read_bytes())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "a field is not in the schema"
assert trace.packet[0].sequence_flags == TracePacket.SEQ_INCREMENTAL_STATE_CLEARED

names, keys, values, tracks = {}, {}, {}, {}
stacks, slices, counters = defaultdict(list), [], []
for packet in trace.packet:
    assert packet.trusted_packet_sequence_id
    interned, event = packet.interned_data, packet.track_event
    names |= {it.iid: it.name for it in interned.event_names}
    keys |= {it.iid: it.name for it in interned.debug_annotation_names}
    values |= {it.iid: it.str.decode() for it in interned.debug_annotation_string_values}
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        assert track.uuid not in tracks
        assert not track.parent_uuid or track.parent_uuid in tracks
        tracks[track.uuid] = track
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        track = tracks[event.track_uuid]
        notes = {
            keys[it.name_iid]: values[it.string_value_iid] if it.string_value_iid else it.uint_value
            for it in event.debug_annotations
        }
        stacks[event.track_uuid].append(
            {
                "group": tracks[track.parent_uuid].name,
                "track": track.name,
                "name": names[event.name_iid],
                "start": packet.timestamp,
                "to": next(iter(event.flow_ids), None),
                "from": next(iter(event.terminating_flow_ids), None),
                **notes,
            }
        )
    elif event.type == TrackEvent.TYPE_SLICE_END:
        slices.append({**stacks[event.track_uuid].pop(), "end": packet.timestamp})
    elif event.type == TrackEvent.TYPE_COUNTER:
        track = tracks[event.track_uuid]
        counters.append({"unit": track.counter.unit_name, "value": event.counter_value})
assert not any(stacks.values())
print(json.dumps({"slices": slices, "counters": counters}))
