"""The tap's buffer: JSON messages in, frames out, with each episode's steps in order.

Messages leave in the batches that they came in. A batch takes along any later step that belongs
before one of its own, so everything up to a batch's last offset is done once the batch is.
"""

import time
import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, repeat
from tempfile import TemporaryFile

from aiokafka import TopicPartition
from msgspec.structs import replace

from gh_stream.records.batch import Cells
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame
from gh_stream.records.framing import to_envelope
from gh_stream.records.identity import EpisodeKey, MatchKey, stable_hash
from gh_stream.records.ordering import in_order, places_of
from gh_stream.records.plain import PlainReader
from gh_stream.records.step import JOIN_FIELDS
from gh_stream.runtime.kafka.cluster import Message, origin_at
from gh_stream.sources.json_lines import JsonTexts, json_batches
from gh_stream.sources.mapping import Mapper

Offsets = dict[TopicPartition, int]

BUFFER_BYTES = 32 * 2**20
_MESSAGE_BYTES = 300  # what a held message is taken to cost beside its value


@dataclass
class _Batch:
    due: float
    offsets: Offsets  # of the messages after it
    recorded_at: float
    size: int
    rest: Envelope  # all but its frames, which are held by episode
    # Where the topic ended once the batch was due. All before that is read before it leaves, so
    # a replay or a backlog, however it is cut into batches, gives a late step the same chance.
    horizon: Offsets | None = None
    last_places: dict[EpisodeKey, int] = field(default_factory=dict)


class ReorderBuffer:
    def __init__(
        self, reader: PlainReader, seconds: float, sample: float, max_bytes: int = BUFFER_BYTES
    ) -> None:
        self._reader = reader
        self._mapper = reader.mapper if isinstance(reader.mapper, Mapper) else Mapper({})
        self._seconds = seconds
        self._sample = sample
        self._max_bytes = max_bytes
        self._batches: deque[_Batch] = deque()
        self._held: dict[EpisodeKey, list[Frame]] = {}
        self._size = 0
        self._scratch = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._scratch.close)

    def add(self, fetched: dict[TopicPartition, list[Message]], now: float) -> None:
        values: list[bytes] = []
        offsets: list[int] = []
        sources: list[TopicPartition] = []
        for partition, messages in fetched.items():
            own = [each.value for each in messages]  # a message with no value is a tombstone
            values += filter(None, own)
            offsets += compress([each.offset for each in messages], own)
            sources += repeat(partition, len(values) - len(sources))
        texts = JsonTexts.of(values, lambda rows: [origin_at(sources[n], offsets[n]) for n in rows])
        envelope = self._read(texts, offsets)
        as_json = len(texts.data) + _MESSAGE_BYTES * len(values)
        as_columns = sum(len(buffer) for frame in envelope.frames for buffer in frame.buffers)
        batch = _Batch(
            due=now + self._seconds,
            offsets={partition: some[-1].offset + 1 for partition, some in fetched.items()},
            recorded_at=max(0, min(some[0].timestamp for some in fetched.values())) / 1000,
            size=max(as_json, as_columns),
            rest=replace(envelope, frames=[]),
        )
        for frame in envelope.frames:
            self._held.setdefault(frame.episode, []).append(frame)
            place = int(places_of(frame)[-1])
            batch.last_places[frame.episode] = max(
                place, batch.last_places.get(frame.episode, place)
            )
        self._batches.append(batch)
        self._size += batch.size

    @property
    def makes_rows(self) -> bool:
        """Whether the config asks for rows that SCORE joins."""
        return self._mapper.has_mappings or not self._mapper.named.isdisjoint(JOIN_FIELDS)

    @property
    def is_empty(self) -> bool:
        return not self._batches

    def note_ends(self, ends: Offsets, asked_at: float) -> None:
        for batch in self._batches:
            if batch.horizon is None and batch.due <= asked_at:
                batch.horizon = ends

    def release(self, positions: Offsets) -> tuple[Envelope, Offsets]:
        """What may leave now that all below `positions` is read, and the offsets that it frees."""
        leaving: list[_Batch] = []
        while self._batches and self._may_leave(self._batches[0], positions):
            leaving.append(self._batches.popleft())
            self._size -= leaving[-1].size
        last_places: dict[EpisodeKey, int] = {}
        for batch in leaving:
            for episode, place in batch.last_places.items():
                last_places[episode] = max(place, last_places.get(episode, place))
        envelope = Envelope([run for each in last_places.items() for run in self._take(*each)])
        offsets: Offsets = {}
        for batch in leaving:
            envelope.extend(batch.rest)
            offsets |= batch.offsets
        envelope.recorded_at = min((batch.recorded_at for batch in leaving), default=0.0)
        return envelope, offsets

    def clear(self) -> None:
        self._batches.clear()
        self._held.clear()
        self._size = 0

    def _may_leave(self, batch: _Batch, positions: Offsets) -> bool:
        if not self._seconds or self._size - batch.size >= self._max_bytes:
            return True
        return batch.horizon is not None and all(
            positions.get(partition, -1) >= end for partition, end in batch.horizon.items()
        )

    def _read(self, texts: JsonTexts, all_offsets: list[int]) -> Envelope:
        whole, done = Envelope(), 0
        for batch in json_batches(texts, self._mapper, self._scratch):
            offsets = all_offsets[done : done + batch.size]
            done += batch.size
            table = self._reader.table(batch, offsets)
            # A message that is read again must be the same match, event or step.
            table.name_records("match_id", table.batch.origins, table.whole)
            table.name_records("event_id", table.batch.origins, table.joined & ~table.whole)
            if not (is_placed := table.has("step_id") | table.stepless | table.joined).all():
                table.fill("step_id", Cells(offsets, table.layout.sources), ~is_placed)
            part = to_envelope(table, by_step=True, with_origins=True)
            whole.extend(part if self._sample == 1 else self._sampled(part))
        read_at = time.time()
        for match in whole.rows:
            match.read_at = read_at
        return whole

    def _take(self, episode: EpisodeKey, last_place: int) -> Iterator[Frame]:
        for run in in_order(self._held.pop(episode, [])):
            places = places_of(run)
            if places[0] <= last_place < places[-1]:
                head, run = run.split(int(places.searchsorted(last_place, "right")))
                yield head
            if places[-1] <= last_place:
                yield run
            else:
                self._held.setdefault(episode, []).append(run)

    def _sampled(self, envelope: Envelope) -> Envelope:
        def is_kept(match: MatchKey) -> bool:
            return stable_hash("tap", match) < self._sample * 2**64

        return replace(
            envelope,
            frames=[frame for frame in envelope.frames if is_kept(frame.episode.match)],
            match_records=[each for each in envelope.match_records if is_kept(each.match)],
            rows=[each for each in envelope.rows if is_kept(each.match)],
        )
