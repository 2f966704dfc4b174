"""Gathers what games record, packs it into messages, and drops what there is no room for."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from gh_stream.errors import GhStreamError
from gh_stream.escapes import printable
from gh_stream.recording.batch import RecordedBatch, RecordedSteps
from gh_stream.recording.batch_track import BatchTrack, Packed
from gh_stream.recording.delivery import DeliveryThread
from gh_stream.recording.outbox import Outbox
from gh_stream.recording.packing import ROW_FIELDS, RecordedStep
from gh_stream.recording.tracks import EpisodeTrack, MatchTrack
from gh_stream.recording.transports.transport import Transport
from gh_stream.records.decisions import MatchEnd, MatchRecord, Roles
from gh_stream.records.envelope import Rejection
from gh_stream.records.identity import EpisodeKey

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.4
RECORD_BYTES = 400  # about what a step or record takes as Python objects, vectors and text aside

# Pack early at this much, plus a share for each open episode, so that frames don't get tiny.
_PACK_BYTES = 2**21
_PACK_BYTES_AN_EPISODE = 2**14
_MOST_PACK_BYTES = 2**24
_REMIND_SECONDS = 60.0
_MAX_NOTICES = 20
_REWARD = ROW_FIELDS.index("reward")


@dataclass
class _Gathered:
    since: float = field(default_factory=time.time)
    steps: dict[EpisodeTrack, list[RecordedStep]] = field(default_factory=dict)
    ended: set[EpisodeTrack] = field(default_factory=set)
    records: list[tuple[MatchTrack, MatchRecord]] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    batches: dict[BatchTrack, Packed | None] = field(default_factory=dict)


class Buffer:
    """One process's side of a recorder.

    A timer packs what has been gathered. When much gathers sooner, the game's own thread packs
    it: a busy game can starve a background thread of the interpreter, and packing never waits
    for the network.
    """

    def __init__(self, transport: Transport, outbox: Outbox, limit_bytes: int) -> None:
        self.token = secrets.token_hex(6)
        self.closed = False
        self._transport = transport
        self._limit_bytes = limit_bytes
        self._most_pack_bytes = min(_MOST_PACK_BYTES, limit_bytes // 4)
        self._pack_bytes = min(_PACK_BYTES, self._most_pack_bytes)
        # Re-entrant, because finalizers and signal handlers can interrupt a thread that holds one.
        self._gathering = threading.RLock()
        self._packing = threading.RLock()
        self._gathered: _Gathered | None = None
        self._gathered_bytes = 0
        self._open: dict[EpisodeKey, EpisodeTrack] = {}
        self._open_batches: dict[BatchTrack, tuple[Callable[[], None], int]] = {}
        self._batched_episodes = 0
        self._notices: set[str] = set()
        self._dropped = 0
        self._reported = 0
        self._warned_at = -math.inf
        self._delivery = DeliveryThread(transport, outbox)
        self._closing = threading.Event()
        threading.Thread(target=self._pack_on_time, name="gh-stream-packer", daemon=True).start()

    @property
    def dropped(self) -> int:
        return self._dropped + self._delivery.lost

    def open_episode(self, track: EpisodeTrack) -> bool:
        """False if an episode with that key is still open."""
        with self._gathering:
            self._choose_pack_size()
            return self._open.setdefault(track.key, track) is track

    def open_batch(self, track: BatchTrack, abandon: Callable[[], None], episodes: int) -> None:
        """`abandon` gives up its running matches, of which it has up to so many episodes."""
        with self._gathering:
            self._open_batches[track] = abandon, episodes
            self._batched_episodes += episodes
            self._choose_pack_size()

    def close_batch(self, track: BatchTrack) -> None:
        """Abandon its running matches."""
        abandon, episodes = self._open_batches.pop(track, (None, 0))
        if abandon:
            abandon()
            with self._gathering:
                self._batched_episodes -= episodes
                self._gather().batches[track] = None

    def add_to_batch(self, track: BatchTrack, size_bytes: int) -> None:
        """Note that the track has more to pack."""
        with self._gathering:
            self._gather().batches[track] = None
            self._gathered_bytes += size_bytes
        if self._gathered_bytes > self._pack_bytes:
            self.pack()

    def add_reward(self, track: EpisodeTrack, reward: float) -> bool:
        """Add to the reward of the episode's latest step, if that is not yet packed."""
        with self._gathering:
            if track.rows:
                row = track.rows[-1]
                total = float(row[_REWARD] or 0.0) + float(reward)
                track.rows[-1] = (*row[:_REWARD], total, *row[_REWARD + 1 :])
            return bool(track.rows)

    def add_step(self, track: EpisodeTrack, row: RecordedStep, size_bytes: int) -> None:
        """Only an episode's first steps since the last packing take a lock; see `_take`."""
        rows = track.rows
        rows.append(row)
        if len(rows) <= 2:
            with self._gathering:
                self._gather().steps[track] = []
        self._gathered_bytes += size_bytes  # a count lost to another thread only delays packing
        if self._gathered_bytes > self._pack_bytes:
            self.pack()

    def end_episode(self, track: EpisodeTrack) -> None:
        with self._gathering:
            if self._open.get(track.key) is track:
                del self._open[track.key]
                track.closed = True
                gathered = self._gather()
                gathered.steps[track] = []
                gathered.ended.add(track)

    def add_record(self, track: MatchTrack, record: MatchRecord, size_bytes: int) -> None:
        with self._gathering:
            self._gather().records.append((track, record))
            self._gathered_bytes += size_bytes
        if self._gathered_bytes > self._pack_bytes:
            self.pack()

    def reject(self, reason: object, origin: str) -> None:
        with self._gathering:
            self._gather().rejections.append(Rejection.of(reason, origin=origin))
            self._gathered_bytes += RECORD_BYTES
        if self._gathered_bytes > self._pack_bytes:
            self.pack()

    def lose_field(self, track: EpisodeTrack, step_id: int, field: str, why: object) -> None:
        for rejection in track.lose_field(step_id, field, why):
            self.reject(rejection.reason, rejection.origin)

    def set_facts(self, track: EpisodeTrack, step_id: int, facts: Mapping[str, object]) -> None:
        for name, value in facts.items():
            try:
                if value is not None:
                    track.set_fact(name, value)
            except Exception as error:  # a game's own types may raise anything
                self.lose_field(track, step_id, name, error)

    def notice(self, topic: str, message: str) -> None:
        """Warn once for each topic."""
        if topic not in self._notices and len(self._notices) < _MAX_NOTICES:
            self._notices.add(topic)
            log.warning("%s", printable(message))

    def pack(self, everything: bool = False) -> None:
        """Only with `everything` does it take the steps that may yet get a last reward."""
        with self._packing:
            gathered = self._take(everything)
            if self.closed:
                if gathered:
                    self.notice("closed", "Not recorded: its recorder is closed in this process")
                return
            if gathered:
                gathered.batches = {track: track.pack() for track in gathered.batches}
            has_room = self._delivery.waiting_bytes < self._limit_bytes or self._closing.is_set()
            if not gathered:
                if has_room and self.dropped > self._reported:
                    with suppress(OSError):  # a later flush reports it
                        self._store(RecordedBatch())
            elif has_room:
                self._keep(gathered)
            else:
                self._drop(gathered, f"{self._limit_bytes} bytes already wait for delivery")

    def flush(self, patience_seconds: float) -> bool:
        self.pack(everything=True)
        return self._delivery.wait(patience_seconds)

    def close(self, patience_seconds: float) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        for track in list(self._open.values()):
            self.end_episode(track)
        for batch in list(self._open_batches):
            self.close_batch(batch)
        try:
            # The second round reports what the evaluator refused in the first.
            if self.flush(patience_seconds):
                self.flush(patience_seconds)
        finally:
            self.closed, self._pack_bytes = True, 0
            self._delivery.stop()
        if self.dropped:
            log.warning("In all, %d steps or decisions were not delivered", self.dropped)

    def disown(self) -> None:
        """In a forked child: all that is here is the parent's to deliver and to end."""
        self._gathering, self._packing = threading.RLock(), threading.RLock()
        self._open, self._pack_bytes, self.closed = {}, 0, True
        self._open_batches = {}
        self._take(everything=True)

    def _choose_pack_size(self) -> None:
        wanted = _PACK_BYTES + _PACK_BYTES_AN_EPISODE * (len(self._open) + self._batched_episodes)
        self._pack_bytes = min(wanted, self._most_pack_bytes)

    def _gather(self) -> _Gathered:
        if self._gathered is None:
            self._gathered = _Gathered()
        return self._gathered

    def _take(self, everything: bool) -> _Gathered | None:
        """All that has gathered. Games go on appending meanwhile, and nothing else removes rows."""
        with self._gathering:
            for track in list(self._open.values()) if everything else ():
                if track.rows:
                    self._gather().steps[track] = []
            gathered, self._gathered, self._gathered_bytes = self._gathered, None, 0
            for track, taken in gathered.steps.items() if gathered else ():
                waiting = int(track.has_others and not track.closed and not everything)
                taken += track.rows[: -waiting or None]
                del track.rows[: len(taken)]
                if len(track.rows) > waiting:
                    self._gather().steps[track] = []
        return gathered

    def _pack_on_time(self) -> None:
        while not self._closing.wait(FLUSH_SECONDS):
            self.pack()

    def _keep(self, gathered: _Gathered) -> None:
        batch = RecordedBatch(rejections=gathered.rejections.copy(), recorded_at=gathered.since)
        kept = [pair for pair in gathered.records if not pair[0].has_gap or _closes(pair[1])]
        batch.match_records = [record for _, record in kept]
        packed = list(filter(None, gathered.batches.values()))
        batch.batches = [each.batch for each in packed if len(each.batch)]
        try:
            for track, rows in gathered.steps.items():
                ends = track in gathered.ended
                if rows or (ends and (track.begun or not track.gaps)):
                    batch.add_steps(track, ends, rows)
            self._store(batch)
        except BaseException as error:  # a full disk, or Ctrl-C: the loss must still be known
            self._drop(gathered, repr(error))
            if isinstance(error, Exception):
                return
            raise
        self._dropped += len(gathered.records) - len(kept) + sum(each.lost for each in packed)
        for track, rows in gathered.steps.items():
            track.begun = track.begun or bool(rows)
        for match, _ in kept:
            match.begun = True
        for rejection in batch.rejections:
            message = f"In {rejection.origin}: {rejection.reason}"
            self.notice(
                rejection.reason.partition(":")[0], f"{message}. Others like it are counted"
            )

    def _drop(self, gathered: _Gathered, why: str) -> None:
        """Drop the contents, but finish what was begun: that takes one small record each."""
        ends = RecordedBatch()
        before = self._dropped
        for track, rows in gathered.steps.items():
            self._dropped += len(rows)
            if rows and (last := track.lose_steps()):
                ends.runs.append(RecordedSteps(last, []))
            elif track.begun and track in gathered.ended:
                ends.add_steps(track, True, [])
        for batch_track, packed in gathered.batches.items():
            if packed:
                self._dropped += packed.lost + packed.batch.steps.size + packed.batch.sizes.count(0)
                ends.batches += filter(len, [batch_track.lose(packed)])
        for match, record in gathered.records:
            if match.begun and _closes(record):
                ends.match_records.append(record)
            else:
                match.has_gap = True
                self._dropped += 1
        self._dropped += len(gathered.rejections)
        if ends.runs or ends.batches or ends.match_records:
            with suppress(OSError, GhStreamError):  # the evaluator abandons what goes quiet
                self._store(ends)
        if self._dropped > before and time.monotonic() - self._warned_at >= _REMIND_SECONDS:
            self._warned_at = time.monotonic()
            log.warning("Dropped %d steps or decisions so far: %s", self.dropped, why)

    def _store(self, batch: RecordedBatch) -> None:
        if dropped := self.dropped:
            batch.dropped = {self.token: dropped}
        for message in self._transport.encode(batch):
            self._delivery.put(message)
        self._reported = dropped


def _closes(record: MatchRecord) -> bool:
    """Whether decisions that were already sent need this record to be scored."""
    return isinstance(record, Roles | MatchEnd)
