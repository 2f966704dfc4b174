import json

import pytest

from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.scores import SCORES
from gh_stream.runtime.kafka.dead_letter_topic import read_dead_letters
from scripts.kafka import free_port
from tests.support.fleet import Fleet
from tests.support.kafka import Kafka
from tests.support.play import episode
from tests.support.prometheus import promtool, samples, scraping
from tests.support.serve import json_lines, serving
from tests.support.services import eventually, public_data, run_cli

DEEPRACER_FIELDS = {
    "episode_id": "episode",
    "step_id": "steps",
    "timestamp": "tstamp",
    "state": ["X", "Y", "yaw"],
    "terminated": "done",
    "outcome": {"from": "episode_status", "values": {"lap_complete": "win", "off_track": "loss"}},
}


def mean_of(report, metric):
    (mean,) = (row["mean"] for row in report["rows"] if row["metric"] == metric)
    return mean


def test_deepracer_through_two_workers_gives_the_rows_of_report_and_serve(fleet, kafka, tmp_path):
    logs = public_data("deepracer")
    fleet.configure({"fields": DEEPRACER_FIELDS})
    workers = [fleet.worker(), fleet.worker()]
    eventually(lambda: all(each.ready() for each in workers) and fleet.members_of("score") == 2)
    run_cli("send", logs, "--to", kafka.url, "--config", fleet.config)

    reports = [each.report(steps=14_287, episodes=300, open=0) for each in workers]
    assert mean_of(reports[0], "win_rate") == pytest.approx(0.02)
    assert mean_of(reports[0], "episode_return") == pytest.approx(28.42481, abs=5e-6)
    metrics = "".join(each.metrics() for each in workers)
    assert samples(metrics, "gh_stream_score", metric="win_rate") == [pytest.approx(0.02)]
    assert samples(metrics, "gh_stream_score_matches", metric="episode_return") == [300]
    assert samples(metrics, "gh_stream_score", metric="episode_return") == [
        pytest.approx(28.42481, abs=5e-6)
    ]
    for each in workers:
        assert samples(each.metrics(), "gh_stream_lag_messages", topic=kafka.topic("steps"))

    offline = run_cli("report", logs, "--format", "json", "--config", fleet.config)
    with serving(tmp_path / "serve", "--config", fleet.config) as server:
        run_cli("send", logs, "--to", server.url, "--config", fleet.config)
        served = server.report(steps=14_287, open=0)
    assert reports[0]["rows"] == reports[1]["rows"] == served["rows"]
    assert reports[0]["rows"] == json.loads(offline.stdout)["rows"]


def test_real_chess_through_two_workers_gives_the_answer_of_compare(fleet, kafka):
    games = public_data("chess") / "lapse.pgn.gz"
    fleet.configure({"comparisons": [{"agent": "lapse", "baseline": "base"}]})
    workers = [fleet.worker(), fleet.worker()]
    eventually(lambda: all(each.ready() for each in workers) and fleet.members_of("score") == 2)
    run_cli("send", games, "--source", "pgn", "--to", kafka.url)
    done = run_cli("compare", "lapse", "base", games, "--source", "pgn", "--format", "json")
    (expected,) = json.loads(done.stdout)["games"]

    def with_all_games():
        live = workers[0].get("/v1/comparisons")["comparisons"][0]
        return live["units"] == [400, 400] and live

    live = eventually(with_all_games)
    assert live["verdict"] == expected["verdict"] == "worse"
    assert live["elo"]["difference"] == pytest.approx(expected["elo"]["difference"])
    assert live["elo"]["ci"] == pytest.approx(expected["elo"]["ci"])
    assert live["where"] == expected["where"]
    assert "between steps 21 and 40" in live["where"]


def test_workers_of_each_role_serve_one_set_of_figures(fleet, kafka, tmp_path):
    fleet.configure({"judge": {"url": f"http://127.0.0.1:{free_port()}/v1", "model": "unused"}})
    workers = [fleet.worker("--role", role) for role in ("score", "judge", "aggregate")]
    scorer, _, aggregator = (each.ready() for each in workers)
    for match in range(30):
        steps = episode(match, reward=[1, 2], outcome="win" if match < 12 else "loss")
        assert workers[match % 3].post(steps)["accepted"] == 2
    kafka.produce("steps", [json_lines(episode("plain", reward=[3], outcome="win"))])
    kafka.produce("steps", [b"\xff garbage", b"\x93 garbage", (b"tombstone", None)])
    kafka.produce("totals", [b"garbage"])
    kafka.produce("reviews", [b"garbage"])

    for each in workers:
        report = each.report(steps=61, rejected=2)
        assert (mean_of(report, "win_rate"), mean_of(report, "episode_return")) == (13 / 31, 3)
        promtool("check", "metrics", text=each.metrics())
    eventually(lambda: scorer.request("/").text == aggregator.request("/").text)
    with scraping(tmp_path, *(each.url for each in workers)) as prometheus:
        ((labels, value),) = prometheus.query('gh_stream_score{metric="win_rate"}')
        assert (f"http://{labels['instance']}", value) == (aggregator.url, 13 / 31)
        assert prometheus.values('gh_stream_score_lower{metric="win_rate"}')[0] < value
        eventually(lambda: set(prometheus.values("gh_stream_lag_messages")) == {0})

    letters = [letter for _, letter in read_dead_letters(KafkaAddress.parse(kafka.url))]
    assert sorted(letter.payload for letter in letters) == [b"\x93 garbage", b"\xff garbage"]
    assert all(letter.origin.startswith(kafka.topic("steps partition")) for letter in letters)
    for each in workers:
        each.stop()
        assert "Traceback" not in each.output
        assert not list(each.folder.iterdir())
    assert [fleet.members_of(role) for role in ("score", "judge", "aggregate")] == [0, 0, 0]


def test_a_subset_of_horizons_is_a_pipeline_of_its_own(fleet, kafka):
    short, long = fleet.worker("--horizons", "short"), fleet.worker("--horizons", "long")
    short.ready().post([step for match in range(8) for step in episode(match, reward=[1] * 5)])
    for worker, horizon in ((short, "short"), (long.ready(), "long")):
        assert {row["horizon"] for row in worker.report(steps=40)["rows"]} == {horizon}
    published = [w for m in kafka.read("scores") for w in SCORES.decode(m.value).windows]
    assert {windows.horizon for windows in published} == {"short", "long"}


@pytest.mark.parametrize(
    ("topic", "partitions", "settings", "arguments", "message"),
    [
        ("totals", 2, None, [], "has 2 partitions and needs 1"),
        ("steps", 2, None, ["--partitions", 3], "has 2 partitions, not 3"),
        ("score-changelog", 4, None, [], "cleanup.policy=delete, which would lose data"),
        ("steps", 1, {"max.message.bytes": "5000"}, [], "max.message.bytes=5000"),
        ("other", 1, None, ["--replication", 2], "replication factor"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(
    fleet, kafka, topic, partitions, settings, arguments, message
):
    kafka.create(topic, partitions, settings)
    worker = fleet.worker(*arguments)
    assert worker.exit_code() == 2
    assert message in worker.output
    assert "Traceback" not in worker.output


def test_a_broker_that_is_not_there_gets_a_clear_message(tmp_path):
    absent = Kafka(f"127.0.0.1:{free_port()}", "absent")
    with Fleet(absent, tmp_path) as fleet:
        for member in (fleet.worker(), fleet.tap()):
            assert member.exit_code() == 2
            assert member.output.startswith(f"Error: can't reach Kafka at {absent.servers}")
            assert member.output.count("\n") == 1
