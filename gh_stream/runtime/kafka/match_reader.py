"""Read one match back from `steps`, going backwards from where the table last saw it."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

import msgspec
import numpy as np
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from gh_stream.errors import GhStreamError
from gh_stream.recording.transports.kafka import partition_of
from gh_stream.records.decisions import Decision, GameEvent, Roles
from gh_stream.records.envelope import Envelope, is_envelope
from gh_stream.records.identity import MatchKey
from gh_stream.records.joining import JoinedMatch
from gh_stream.records.match_log import MatchLog, MatchScores, for_display
from gh_stream.records.plain import PlainReader
from gh_stream.results.episodes import Episodes
from gh_stream.results.trajectory import trajectories
from gh_stream.runtime.kafka.cluster import (
    Message,
    consuming,
    origin_of,
    partition_counts,
    read_range,
)
from gh_stream.runtime.kafka.topics import Names
from gh_stream.runtime.live_results import LiveResults
from gh_stream.runtime.replay import models_of, replay
from gh_stream.scoring import Scorer
from gh_stream.scoring.holding import REORDER_SECONDS
from gh_stream.state import State

_SEARCH_SECONDS = 10  # a worker that passes the request on waits for 15
_FIRST_MESSAGES = 64
_MOST_BYTES = 256 * 2**20  # of the match's own frames


class TopicMatches:
    """Nothing is stored for this: the topic holds the steps, and they are scored again."""

    kept = "as long as the `steps` topic keeps them"

    def __init__(
        self, names: Names, admin: AIOKafkaAdminClient, live: LiveResults, reader: PlainReader
    ) -> None:
        self._names = names
        self._admin = admin
        self._live = live
        self._reader = reader

    async def log(self, match: MatchKey, rows: Episodes, step: int | None) -> MatchLog:
        if step is not None and (blocks := rows.block[rows.steps > step]).size:
            rows = rows.take(rows.block <= blocks.min() + 1)  # most logs count steps from 0 or 1
        return await self._read(match, rows, [] if step is None else [step])

    async def scores(self, match: MatchKey, rows: Episodes) -> MatchScores:
        return (await self._read(match, rows, None)).first_scores()

    async def _read(
        self, match: MatchKey, rows: Episodes, steps: Collection[int] | None
    ) -> MatchLog:
        found = MatchLog(match)
        try:
            async with asyncio.timeout(_SEARCH_SECONDS):
                for partition in sorted(set(rows.partition.tolist()) - {-1}) or [-1]:
                    await self._search(found, rows.take(rows.partition == partition), partition)
        except TimeoutError:
            found.is_cut = True
        except (KafkaError, OSError) as error:
            raise GhStreamError(f"can't read {self._names.steps}: {error}") from None
        return await asyncio.to_thread(self._scored, _joined(found), rows, steps)

    async def _search(self, found: MatchLog, rows: Episodes, partition: int) -> None:
        address, topic = self._names.address, self._names.steps
        if partition < 0:  # the table has let it go, or had it before it kept places
            partition = partition_of(found.match, (await partition_counts(self._admin))[topic])
        source = TopicPartition(topic, partition)
        async with consuming(address) as consumer:
            first = (await consumer.beginning_offsets([source]))[source]
            stop = (await consumer.end_offsets([source]))[source]
        if (rows.offset >= 0).any():
            stop = min(stop, int(rows.offset.max()) + 1)
        count = _FIRST_MESSAGES
        while stop > first and not found.is_cut:
            start, earlier = max(first, stop - count), MatchLog(found.match)
            async for messages in read_range(address, source, start, stop):
                await asyncio.to_thread(self._take, messages, earlier)
            stop, count = start, count * 2
            if earlier:
                found.frames[:0], found.records[:0] = earlier.frames, earlier.records
                found.origins[:0], found.rows[:0] = earlier.origins, earlier.rows
                if len(rows) and _has_start(found) and _has_all(_joined(found), rows):
                    return
                size = sum(len(buffer) for frame in found.frames for buffer in frame.buffers)
                found.is_cut = size > _MOST_BYTES

    def _take(self, messages: list[Message], log: MatchLog) -> None:
        name = log.match.match_id.encode()
        for message in messages:
            value, origin = message.value or b"", origin_of(message)
            if is_envelope(value) and name not in value:
                continue
            own = MatchLog(log.match)
            own.add_input(self._reader.read(value, origin))
            for frame in own.frames:
                frame.origin = frame.origin or origin
            if not own.origins and any(isinstance(record, Roles) for record in own.records):
                own.origins.append(origin)
            log.extend(own)
            log.rows += own.rows

    def _scored(self, found: MatchLog, rows: Episodes, steps: Collection[int] | None) -> MatchLog:
        match = found.match
        if found.is_cut or not _has_all(found, rows):  # windows would be cut at other steps
            found.frames = for_display(found.frames)
            found.narrow(steps or ())
            return found
        origins = [(match, origin) for origin in found.origins]
        envelope = Envelope(found.frames, found.records, origins=origins)
        scorer = Scorer(self._live.config, State(), reorder_seconds=REORDER_SECONDS)
        if snapshot := self._live.snapshot:  # the model that it was first scored by is gone
            scorer.models.fixed = models_of(snapshot.summary)
        return replay([envelope], scorer, {match: steps}, not rows.running.any())[match]


def _joined(log: MatchLog) -> MatchLog:
    """With frames in the place of its rows."""
    if not log.rows:
        return log
    whole = msgspec.structs.replace(log.rows[0], rows=[r for part in log.rows for r in part.rows])
    return replace(log, frames=log.frames + JoinedMatch(whole).frames(None), rows=[])


def _has_all(log: MatchLog, rows: Episodes) -> bool:
    """Whether it has as many steps and decisions as the table has counted."""
    steps = {key: len(each.ids) for key, each in trajectories(log.frames).items()}
    for row in np.flatnonzero(rows.steps >= 0).tolist():
        if steps.get(rows.key(log.match.game, row), -1) < rows.steps[row]:
            return False
    counted = sum(s.decisions for each in rows.decisions if each for s in each.sums.values())
    found = {each.sequence for each in log.records if isinstance(each, Decision)}
    has_roles = any(isinstance(each, Roles) for each in log.records)
    return not counted or (has_roles and len(found) >= counted)


def _has_start(log: MatchLog) -> bool:
    """The table counts no events, and no decisions that the rules pass over."""
    sequences = [each.sequence for each in log.records if isinstance(each, Decision | GameEvent)]
    return not sequences or isinstance(log.records[0], Roles) or min(sequences) == 0
