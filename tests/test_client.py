import json
import struct

import numpy as np
import pytest
from tensorboardX import SummaryWriter
from tensorboardX.proto.event_pb2 import Event

import gh_stream
from gh_stream.config.loading import parse_config
from gh_stream.records.figures import Report
from gh_stream.runtime.replica import Replica
from tests.support.leagues import won
from tests.support.prometheus import samples
from tests.support.serve import serving_here

MATCHES = 1500


def train(recorder):
    """A learner that gains 1,200 Elo against three bots, as batches that stamp both seats."""
    rng, bots = np.random.default_rng(0), {"weak": 0, "fair": 600, "strong": 1000}
    steps, opponents = np.arange(MATCHES), rng.choice(list(bots), MATCHES)
    scores = won(rng, 1200 * steps / MATCHES - [bots[name] for name in opponents])
    agents = np.c_[["learner"] * MATCHES, opponents]
    batch = recorder.batch(MATCHES, agents=agents, highest_return_wins=True, training_step=steps)
    batch.step(reward=np.c_[scores, 1 - scores], terminated=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving_here(tmp_path_factory.mktemp("serve")) as evaluator:
        with gh_stream.Recorder(evaluator.url, game="go") as recorder:
            train(recorder)
            recorder.episode(agent="late").step(reward=1)  # it is still running
            assert gh_stream.connect(evaluator.url).wait_for(recorder) == 2 * MATCHES
        yield evaluator


@pytest.fixture
def live(server):
    return gh_stream.connect(server.url)


@pytest.mark.parametrize(
    "route",
    [
        *("report", "comparisons", "self-play", "feedback", "timeline", "next-matches"),
        *("opponents?agent=learner", "history?agent=learner&metric=win_rate"),
    ],
)
def test_once_waited_for_every_answer_rests_on_all_ended_episodes(server, route):
    assert server.get(f"/v1/{route}")["counted_episodes"] == 2 * MATCHES


def test_a_selection_counts_its_own_episodes(server, live):
    answer = server.get("/v1/report?where=opponent=learner")
    rows = live.report(where={"opponent": "learner"}).rows.to_pylist()
    assert answer["counted_episodes"] == MATCHES
    assert (
        sum(row["matches"] for row in rows if row["metric"] == "win_rate" and not row["role"])
        == MATCHES
    )


def test_the_report_is_that_of_the_same_games_in_a_file(live, tmp_path):
    with gh_stream.Recorder(tmp_path / "log.jsonl", game="go") as recorder:
        train(recorder)
    ours, filed = live.report(), gh_stream.evaluate(tmp_path / "log.jsonl")
    for table in ("ratings", "rating_curves"):
        expected = getattr(filed, table)["elo"].to_pylist()
        assert getattr(ours, table)["elo"].to_pylist() == pytest.approx(expected)
    assert len(ours.episodes) == 2 * MATCHES + 1
    for output_format in ("table", "markdown", "html"):
        assert "learner is still rising" in ours.format(output_format)
    assert json.loads(ours.format("json"))["self_play"][0]["rating_curves"][0]["trend"] == "rising"


def test_any_pair_is_compared_on_demand(live):
    assert live.compare("weak", "strong").verdict == "worse"
    with pytest.raises(gh_stream.GhStreamError, match="no agent 'nobody'"):
        live.compare("nobody", "weak")


def test_the_curve_is_on_the_page_and_in_prometheus(server):
    assert "Strength in training" in server.request("/?game=go").text
    metrics = server.metrics()
    assert samples(metrics, "gh_stream_rating_trend", agent="learner", trend="rising") == [1]
    assert samples(metrics, "gh_stream_rating_gain") == [pytest.approx(1200, abs=200)]


def test_whom_to_play(live):
    weights = live.opponents("go", "learner", among=["weak", "fair", "strong"])
    assert weights["strong"] > weights["fair"] > weights["weak"]
    assert all("late" in pair for pair in live.next_matches("go", 5))  # it has no match yet
    assert live.opponents("new game", "learner", among=["a", "b"]) == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [
        ("next-matches?game=chess", 404, "Games: 'go'"),
        ("next-matches?count=0", 400, "from 1 to 10,000"),
        ("next-matches?count=%C2%B2", 400, "from 1 to 10,000"),
        ("next-matches?among=weak", 400, "two agents"),
        ("opponents?agent=lerner", 404, "has not played"),
        ("opponents?agent=learner&count=1", 400, "no parameter 'count'"),
        ("wait?mark=soon", 400, "mark must be"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(server, route, status, words):
    reply = server.request(f"/v1/{route}")
    assert (reply.status, words in reply.text) == (status, True)


def test_rows_and_ratings_reach_tensorboard(live, tmp_path):
    with SummaryWriter(tmp_path) as writer:
        scalars = live.log("go", "learner", 7, tensorboard=writer)
    data, written = next(tmp_path.iterdir()).read_bytes(), {}
    while data:  # each record has a length, a checksum, its event and another checksum
        (size,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        written |= {(each.tag, event.step): each.simple_value for each in event.summary.value}
    assert written == pytest.approx({(key, 7): value for key, value in scalars.items()})
    assert {"gh_stream/elo", "gh_stream_interval/elo/low", "gh_stream/long/win_rate"} < {*scalars}


def test_a_replica_imports_no_plug_in_at_the_evaluators_word():
    config = parse_config({"horizons": [{"name": "h", "length": 5, "metrics": ["theirs:Metric"]}]})
    with pytest.raises(gh_stream.GhStreamError, match="'theirs': import that first"):
        Replica(config, Report(), 0.0, {}, {}, ()).results()
