"""What happens around running workers, and the tools of whoever is on call."""

import re
import signal
import time
from datetime import UTC, datetime, timedelta

from aiokafka import AIOKafkaProducer
from click.testing import CliRunner

from gh_stream import Recorder
from gh_stream.cli import main
from tests.support.play import episode
from tests.support.prometheus import samples
from tests.support.serve import games, json_lines, means
from tests.support.services import eventually

OF_OTHER_APPS = {"APP_VERSION": "1.2.3", "WEB_PORT": "tcp://x", "F_WEB_PORT": "x", "TIMEZONE": "x"}


def warned(worker, kind):
    return samples(worker.metrics(), "gh_stream_cluster_warning", kind=kind) == [1]


def test_added_partitions_are_read_and_a_split_match_is_not_whole(fleet, kafka):
    fleet.env = OF_OTHER_APPS
    worker = fleet.worker("--partitions", 1).ready()
    worker.process.send_signal(signal.SIGHUP)
    with Recorder(kafka.url, agent="a") as recorder:
        recorded = [recorder.episode() for _ in range(8)]
        for each in recorded:
            each.step(reward=1)
        kafka.produce("steps", [json_lines(episode("split", False, reward=[1] * 5))])
        worker.report(steps=13)
        kafka.grow("steps", 3)
        for each in recorded:  # a Recorder keeps its matches where they are
            each.step(reward=1)
            each.end()
    rest, new = episode("split", first=5, reward=[1] * 5), episode("new", reward=[1, 1])
    eventually(lambda: not kafka.produce("steps", [json_lines(rest + new)], partition=2))

    report = worker.report(steps=28)
    (row,) = (row for row in report["rows"] if row["metric"] == "episode_return")
    assert (row["mean"], row["matches"]) == (2, 9)
    assert len(samples(worker.metrics(), "gh_stream_lag_messages", topic=kafka.topic("steps"))) == 3
    assert "SIGHUP is ignored" in worker.output


def test_a_replay_forgets_too_and_shows_no_counter_until_it_has_caught_up(fleet, kafka):
    scorer = fleet.worker("--role", "score")
    aggregator = fleet.worker("--role", "aggregate", "--checkpoint-seconds", 3600)
    scorer.ready().post(games("good", [1, 0]) + games("bad", [0] * 3))
    aggregator.ready().report(steps=5)
    said = CliRunner().invoke(main, ["forget", "--url", scorer.url, "--agent", "bad", "--yes"])
    assert "default/bad: 3 episodes" in said.output
    # A week's retention, after the week for which Kafka by default appends to a segment.
    until = re.search(r"-steps: until (\S+ \S+) UTC", said.output)[1]
    days = (datetime.fromisoformat(f"{until}Z") - datetime.now(UTC)) / timedelta(days=1)
    assert round(days) == 14
    assert "-aggregate-changelog: until later checkpoints" in said.output
    scorer.post(games("bad", [1], first=3))
    assert means(aggregator.report(steps=6), "win_rate") == {"good": 0.5, "bad": 1}

    aggregator.kill()  # it has no checkpoint, so its successor begins with no step counted
    successor = fleet.worker("--role", "aggregate")
    first_seen = eventually(
        lambda: samples(successor.metrics(), "gh_stream_steps_total"), every=0.02
    )
    assert first_seen == [6]
    assert means(successor.get("/v1/report"), "win_rate") == {"good": 0.5, "bad": 1}


def test_another_config_is_a_warning_in_one_pipeline_and_a_second_opinion_in_its_own(fleet):
    worker = fleet.worker().ready()
    worker.post(games("a", [1, 0, 0, 0], steps=4))
    before = worker.report(steps=16)

    fleet.configure([{"name": "pairs", "length": 2, "metrics": ["reward_rate"]}])
    trial, stray = fleet.worker("--pipeline", "trial"), fleet.worker("--role", "aggregate")
    (row,) = trial.ready().report(steps=16)["rows"]
    assert (row["horizon"], row["windows"]) == ("pairs", 8)
    eventually(lambda: warned(worker, "mixed_configs") and warned(stray, "mixed_configs"))
    eventually(
        lambda: "different configs, in `horizons`" in worker.get("/v1/report")["warnings"][0]
    )
    assert not warned(trial, "mixed_configs")

    stray.stop()
    eventually(lambda: worker.get("/v1/report") == before)


def test_a_clock_two_hours_ahead_delivers(fleet, kafka, monkeypatch, caplog):
    send = AIOKafkaProducer.send

    def send_from_the_future(producer, topic, value, key, partition, timestamp_ms):
        ahead = int((time.time() + 7200) * 1000)
        return send(producer, topic, value, key, partition, timestamp_ms or ahead)

    monkeypatch.setattr(AIOKafkaProducer, "send", send_from_the_future)
    kafka.create("older-steps")  # as an earlier release made it
    worker = fleet.worker().ready()
    for url, is_warned in ((kafka.url, False), (f"{kafka.url}-older", True)):
        with Recorder(url) as recorder:
            with recorder.episode() as recorded:
                recorded.step(reward=1)
            assert recorder.flush(60)
        assert ("clock is far from" in caplog.text) == is_warned
    worker.report(steps=1)
    assert len(kafka.read("older-steps")) == 1
