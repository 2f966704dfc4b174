"""SCORE on one partition of `steps`."""

from gh_stream.config import Config
from gh_stream.records.envelope import DEAD_LETTER
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.kafka.cluster import Message, origin_of
from gh_stream.runtime.kafka.context import WorkerContext
from gh_stream.runtime.kafka.messages import review_message, scores_messages, totals_messages
from gh_stream.runtime.kafka.publisher import Outgoing
from gh_stream.runtime.quarantine import Quarantine
from gh_stream.scoring import Scored, Scorer
from gh_stream.scoring.holding import REORDER_SECONDS
from gh_stream.state import State

BATCH_SECONDS = 0.25  # a partition's batch costs some milliseconds, however small it is
# An episode costs as much in a batch as several of its frames do, so a backlog should bring many.
_BYTES_AN_EPISODE = 6_000


class ScoreStage:
    def __init__(
        self,
        context: WorkerContext,
        config: Config,
        reader: PlainReader,
        quarantines: dict[int, Quarantine],
        partition: int,
        state: State,
        offset: int,
    ) -> None:
        self._quarantine = quarantines.setdefault(partition, Quarantine(config))
        self._quarantine.forget_below(offset)
        self._context = context
        self._reader = reader
        self._source = str(partition)
        self._scorer = Scorer(config, state, self._source, REORDER_SECONDS)

    @property
    def batch_bytes(self) -> int:
        return _BYTES_AN_EPISODE * self._scorer.open_episodes

    async def apply(self, messages: list[Message]) -> None:
        for scored in self._score(messages):
            await self._publish(scored)

    def _score(self, messages: list[Message]) -> list[Scored]:
        origins = {message.offset: origin_of(message) for message in messages}
        read = self._reader.read_each({origins[m.offset]: m.value or b"" for m in messages})
        envelopes = dict(zip(origins, read, strict=True))
        for offset, envelope in envelopes.items():
            for frame in envelope.frames:
                frame.origin = frame.origin or origins[offset]
            for batch in envelope.batches:
                batch.origin = batch.origin or [origins[offset]] * len(batch)
        results = []

        def take(scored: Scored, last: int) -> None:
            scored.totals.position = messages[0].partition, last
            results.append(scored)

        self._quarantine.score(self._scorer, envelopes, take, origins)
        return results

    async def pass_time(self, seconds: float) -> None:
        await self._publish(self._quarantine.pass_time(self._scorer, seconds))

    def note_caught_up(self) -> None:
        pass

    def close(self) -> None:
        pass

    async def _publish(self, scored: Scored) -> None:
        names, publish = self._context.names, self._context.publisher.publish
        key = self._source.encode()  # keeps this partition's scores in order
        await publish(
            [
                *(Outgoing(names.totals, value) for value in totals_messages(scored.totals)),
                *(Outgoing(names.scores, value, key) for value in scores_messages(scored.scores)),
                *(Outgoing(names.dead_letters, DEAD_LETTER.encode(d)) for d in scored.dead_letters),
            ]
        )
        # Only now, so that no verdict reaches the aggregator before its decision does.
        await publish(Outgoing(names.reviews, review_message(each)) for each in scored.reviews)
