"""The tap's buffer: JSON messages in, frames out, with each episode's steps in order.

Messages leave in the batches that they came in. A batch takes along any later step that belongs
before one of its own, so everything up to a batch's last offset is done once the batch is.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

from aiokafka import TopicPartition
from msgspec.structs import replace

from gh_stream.errors import GhStreamError
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey, MatchKey, stable_hash
from gh_stream.records.ordering import AFTER_EVERY_STEP, in_order, places_of
from gh_stream.records.plain import Framer, PlainReader
from gh_stream.records.step import EpisodeEnd, Step
from gh_stream.runtime.kafka.cluster import Message, origin_of

Offsets = dict[TopicPartition, int]

BUFFER_BYTES = 32 * 2**20
_MESSAGE_BYTES = 300  # what a held message is taken to cost beside its value
_FULL_GROUP = 32  # messages; the frames of a smaller group would cost more than it saves

_first = itemgetter(0)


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
        self._seconds = seconds
        self._sample = sample
        self._max_bytes = max_bytes
        self._batches: deque[_Batch] = deque()
        self._held: dict[EpisodeKey, list[Frame]] = {}
        self._size = 0

    def add(self, fetched: dict[TopicPartition, list[Message]], now: float) -> None:
        # A message with no value is a tombstone.
        messages = [each for some in fetched.values() for each in some if each.value]
        envelope = self._read(messages)
        as_json = sum(len(each.value or b"") + _MESSAGE_BYTES for each in messages)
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
            envelope.match_records += batch.rest.match_records
            envelope.rejections += batch.rest.rejections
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

    def _read(self, messages: list[Message]) -> Envelope:
        """Parsed steps are bulky, so each key's become frames while they are still in the cache."""
        whole, match_records = Envelope(), []
        for group in _by_key(messages):
            framer = Framer(self._reader.game, self._reader.agent)
            episodes: dict[EpisodeKey, list[tuple[int, Step | EpisodeEnd, bytes, str]]] = {}
            for message in group:
                payload, origin = message.value or b"", origin_of(message)
                try:
                    record = self._reader.parse(payload, message.offset)
                    if isinstance(record, Step | EpisodeEnd):
                        place = record.step_id if isinstance(record, Step) else AFTER_EVERY_STEP
                        own = episodes.setdefault(framer.episode_of(record), [])
                        own.append((place, record, payload, origin))
                    elif self._sampled(record.match):
                        match_records.append((message.offset, record))
                except GhStreamError as error:
                    framer.reject(error, payload, origin)
            for episode, own in episodes.items():
                if self._sampled(episode.match):
                    for _, record, payload, origin in sorted(own, key=_first):
                        framer.add_to(episode, record, payload, origin)
            part = framer.finish()
            whole.frames += part.frames
            whole.rejections += part.rejections
        whole.match_records = [record for _, record in sorted(match_records, key=_first)]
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

    def _sampled(self, match: MatchKey) -> bool:
        return self._sample == 1 or stable_hash("tap", match) < self._sample * 2**64


def _by_key(messages: list[Message]) -> Iterator[list[Message]]:
    """Groups that hold whole matches, if that is how the topic is keyed. Nothing depends on it."""
    groups: dict[bytes | None, list[Message]] = defaultdict(list)
    for message in messages:
        groups[message.key].append(message)
    yield from (group for group in groups.values() if len(group) >= _FULL_GROUP)
    yield [message for message in messages if len(groups[message.key]) < _FULL_GROUP]
