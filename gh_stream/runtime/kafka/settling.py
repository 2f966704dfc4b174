"""What a tap does so that SCORE can join a match whose events lie on several partitions.

SCORE can't tell a quiet topic from a partition that is held up, as by a tap that has died. So the
taps say when the rows that they have passed on have had their wait for late ones.
"""

import asyncio
import time
from collections import deque
from math import inf

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from gh_stream.runtime.kafka.cluster import Message, commit, end_offsets

Offsets = dict[TopicPartition, int]

_EVERY_SECONDS = 0.5
_ANSWER_SECONDS = 5.0
_ENDS_KEPT = 1_200
_MOST_AHEAD_MS = 500


class Settling:
    """A tap commits a message only once it is passed on, so the group's offsets speak for all."""

    def __init__(self, consumer: AIOKafkaConsumer, topic: str, late_seconds: float) -> None:
        self._consumer, self._topic, self._late_seconds = consumer, topic, late_seconds
        self._ends: deque[tuple[float, Offsets]] = deque()  # of the whole topic, by Unix time
        self._asked_at = -inf
        self._rows_until = self._settled_before = 0.0
        self._timestamps: dict[TopicPartition, int] = {}  # of each partition's latest message

    def expect_rows(self) -> None:
        """Rows may have been passed on until now: by this tap, or by one whose place it takes."""
        self._rows_until = time.time()

    async def settled_before(self, finished: Offsets) -> float | None:
        """The Unix time before which all rows that were read have waited, if that is news.

        `finished` are this tap's positions, where it holds nothing back. They lie past its last
        commit where a transaction's marker follows the last message.
        """
        if not self._rows_until or time.monotonic() - self._asked_at < _EVERY_SECONDS:
            return None
        self._asked_at = time.monotonic()
        numbers = self._consumer.partitions_for_topic(self._topic) or ()
        partitions = [TopicPartition(self._topic, number) for number in numbers]
        now, ends = time.time(), await end_offsets(self._consumer, partitions)
        if not ends or (committed := await self._committed(partitions)) is None:
            return None
        await commit(self._consumer, {p: n for p, n in finished.items() if n > committed.get(p, 0)})
        if len(self._ends) < _ENDS_KEPT:
            self._ends.append((now, ends))
        is_awaited, known = self._settled_before < self._rows_until, self._settled_before
        while self._ends and all(committed.get(p, 0) >= n for p, n in self._ends[0][1].items()):
            self._settled_before = self._ends.popleft()[0] - self._late_seconds
        return self._settled_before if is_awaited and self._settled_before > known else None

    def note_fetched(self, fetched: dict[TopicPartition, list[Message]]) -> None:
        self._timestamps |= {partition: some[-1].timestamp for partition, some in fetched.items()}

    def keep_level(self, positions: Offsets, ends: Offsets) -> None:
        """In a backlog, pause the partitions that run ahead, whose rows SCORE must hold."""
        if not self._rows_until:
            return
        behind = [p for p, position in positions.items() if position < ends.get(p, 0)]
        slowest = min((self._timestamps.get(p, -inf) for p in behind), default=inf)
        ahead = {p for p in positions if self._timestamps.get(p, -inf) > slowest + _MOST_AHEAD_MS}
        self._consumer.pause(*ahead)
        self._consumer.resume(*positions.keys() - ahead)

    async def _committed(self, partitions: list[TopicPartition]) -> Offsets | None:
        asked = asyncio.gather(*map(self._consumer.committed, partitions))
        try:
            offsets = await asyncio.wait_for(asked, _ANSWER_SECONDS)
        except (KafkaError, OSError):
            return None
        return {p: offset or 0 for p, offset in zip(partitions, offsets, strict=True)}
