"""A match read back from a real `steps` topic."""

import asyncio
import json
import random

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from prometheus_client import CollectorRegistry

from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.envelope import ENVELOPE, Envelope
from gh_stream.records.identity import MatchKey
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.kafka import match_reader
from gh_stream.runtime.kafka.cluster import connect
from gh_stream.runtime.kafka.topics import Names
from gh_stream.runtime.live_results import LiveResults
from tests.support.play import Pipeline, envelope, episode, random_episode
from tests.support.werewolf import SEER, VILLAGER, WOLF, Game

MATCH = MatchKey("default", "", "wanted")
OTHERS = [ENVELOPE.encode(envelope(episode(f"m{n}", reward=[1]))) for n in range(150)]


class Scored:
    """Puts messages on a partition, and scores them one by one as a worker might."""

    def __init__(self, kafka, values, partition=1):
        kafka.create("steps", partitions=3)
        kafka.produce("steps", values, partition=partition)
        self.kafka, self.pipeline, self.windows = kafka, Pipeline(), []
        for offset, value in enumerate(values):
            scored = self.pipeline.scorer.apply([PlainReader().read(value)])
            scored.totals.position = partition, offset
            self.pipeline.aggregator.apply(scored.totals)
            self.windows += [w for batch in scored.scores.windows for w in batch.windows()]

    def log(self, match=MATCH):
        async def read():
            address = KafkaAddress.parse(self.kafka.url)
            async with connect(address) as admin:
                live = LiveResults(self.pipeline.config, CollectorRegistry())
                rows = self.pipeline.aggregator.results()
                matches = match_reader.TopicMatches(Names(address), admin, live, PlainReader())
                return await matches.log(match, rows.of_match(match), None)

        return asyncio.run(read())


def test_a_match_among_others_gets_the_windows_that_it_got_and_no_more_is_read(kafka, monkeypatch):
    steps = random_episode(random.Random(1), "wanted", 45)
    first, rest = (
        ENVELOPE.encode(envelope(steps[:40])),
        [json.dumps(s).encode() for s in steps[40:]],
    )
    scored = Scored(kafka, [*OTHERS, *OTHERS, first, *OTHERS[:100], first, *rest, *OTHERS])
    ranges, read_range = [], match_reader.read_range
    monkeypatch.setattr(
        match_reader, "read_range", lambda *given: ranges.append(given[2:]) or read_range(*given)
    )
    log = scored.log()
    windows = [window for window in scored.windows if window.episode.match == MATCH]
    assert sorted(map(repr, log.windows)) == sorted(map(repr, windows)) and len(windows) > 4
    assert ranges == [(343, 407)]  # the copy of its first frame is enough


def test_a_match_whose_start_has_expired_has_the_rest_and_no_made_up_windows(kafka):
    steps = episode("wanted", reward=list(range(60)))
    scored = Scored(kafka, [ENVELOPE.encode(envelope(part)) for part in (steps[:25], steps[25:])])
    for offset, left in ((1, 35), (2, 0)):
        gone = {TopicPartition(kafka.topic("steps"), 1): RecordsToDelete(offset)}
        kafka.admin(lambda admin, gone=gone: admin.delete_records(gone))
        log = scored.log()
        assert (log.steps, log.windows, log.is_cut) == (left, [], False)


def test_decisions_from_long_before_their_roles_are_found(kafka):
    game = Game("wanted").die(SEER, "killed").vote(VILLAGER, WOLF)
    parts = game.moves[:1], [game.moves[1], game.roles, game.end]
    early, late = (ENVELOPE.encode(Envelope(match_records=part)) for part in parts)
    log = Scored(kafka, [early, *OTHERS, late]).log(game.roles.match)
    assert log.records == [*game.moves, game.roles, game.end]
    assert [each.score for each in log.decisions] == game.scores()
    assert log.origins == [f"{kafka.topic('steps')} partition 1 offset 151"]
