"""Mappings mean the same in a file and live, whatever the order of the records."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from click.testing import CliRunner
from msgspec import to_builtins

import gh_stream
from gh_stream.cli import main
from gh_stream.config.loading import parse_config
from gh_stream.errors import ConfigError, GhStreamError
from gh_stream.records.envelope import decode_envelope, encode_envelope
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.offline import run_stages
from gh_stream.sources import read_paths
from gh_stream.sources.mapping import Mapper
from tests.support import telemetry
from tests.support.files import unpack, write_lines
from tests.support.play import Pipeline
from tests.support.serve import json_lines, serving_here
from tests.support.services import ROOT
from tests.test_docs import blocks

EVENTS = telemetry.events(80)
RIGHT = pytest.approx(telemetry.expected(EVENTS))
SIDES = [
    {"fields": {"agent": side, "score": f"{side}_score", "role": {"value": side}}}
    for side in ("home", "away")
]


def report_of(path, config):
    config = parse_config(config)
    return run_stages(read_paths([path], "table", config), config).report


def means(report):
    return telemetry.means(to_builtins(report.rows))


def post(pipeline, records, max_bytes=10**6):
    envelope = PlainReader(Mapper.of(pipeline.config)).read(json_lines(records))
    for message in encode_envelope(envelope, max_bytes):
        pipeline.deliver(decode_envelope(message))
    return pipeline


def results_both_ways(tmp_path, records, **config):
    """Each episode's agent, player, points and rank, which a file and SCORE must agree on."""

    def listed(results):
        table = results.episodes("default")
        columns = table.agent, table.player, table.points, table.rank
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return sorted((*row[:2], *(x for x in row[2:] if x == x)) for row in rows)

    live = post(Pipeline(3, **config), records).wait(301)
    reading = read_paths([write_lines(tmp_path / "a.jsonl", records)], "table", live.config)
    from_file = listed(run_stages(reading, live.config).results)
    assert listed(live.aggregator.results()) == from_file
    assert not live.dead_letters
    return from_file


def write_events(folder, shape):
    if shape == "a file for each kind":
        for kind in ("match_start", "kill", "purchase", "match_end"):
            write_lines(folder / f"{kind}.jsonl", [e for e in EVENTS if e["type"] == kind])
    elif shape == "parquet":
        pq.write_table(pa.Table.from_struct_array(pa.array(EVENTS)), folder / "a.parquet")
    else:
        lists = [EVENTS[at : at + 7] for at in range(0, len(EVENTS), 7)]
        lines = {
            "lines": EVENTS,
            "shuffled": random.Random(0).sample(EVENTS, len(EVENTS)),
            "lists": [EVENTS[0], *lists],
            "wrapped": [{"sent_by": "server 1", "events": some} for some in lists],
        }
        write_lines(folder / "a.jsonl", lines[shape])


@pytest.mark.parametrize(
    "shape", ["lines", "shuffled", "lists", "wrapped", "a file for each kind", "parquet"]
)
def test_mixed_events_from_files(tmp_path, shape):
    write_events(tmp_path, shape)
    report = report_of(tmp_path, telemetry.CONFIG)
    assert means(report) == RIGHT
    assert {row.agent for row in report.rows} == {"v7", "v8", "human"}
    purchases = [event for event in EVENTS if event["type"] == "purchase"]
    mapped = [event["id"] for event in EVENTS if event["type"] != "purchase"]
    copies = len(mapped) - len(set(mapped)) + (shape == "lists")
    counts = report.input
    assert (counts.unmapped, counts.duplicates, counts.rejected) == (len(purchases), copies, 0)
    assert not [warning for warning in report.warnings if "Unix times" not in warning]


def test_mixed_events_by_post(tmp_path):
    with serving_here(tmp_path, telemetry.CONFIG | {"late_seconds": 0.2}) as server:
        body = json.dumps(EVENTS, indent=1).encode()
        reply = server.request("/v1/steps", body).json()
        assert (reply["rejected"], reply["unmapped"] >= 80) == (0, True)
        assert telemetry.means(server.report(episodes=320, open=0)["rows"]) == RIGHT


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_restarts_change_nothing_and_leave_no_state(seed):
    rng, pipeline = random.Random(seed), Pipeline(3, **telemetry.CONFIG)
    events = rng.sample(EVENTS, len(EVENTS))
    for at in range(0, len(events), 100):
        post(pipeline, events[at : at + 100], max_bytes=rng.choice([400, 10**6])).wait(1)
        pipeline.restart()
    post(pipeline.wait(12), EVENTS[:200]).wait(3600)
    report = pipeline.report()
    assert means(report) == RIGHT
    assert (report.input.open, report.input.late, report.input.episodes) == (0, 0, 320)
    assert not [key for key in pipeline.states[0].everything() if b"joining" in key]


def test_a_match_waits_for_its_end_and_an_event_after_its_wait_is_late():
    start, *middle, end = telemetry.match_events(0, random.Random(1))
    kill = next(event for event in middle if event["type"] == "kill")
    pipeline = post(Pipeline(3, **telemetry.CONFIG), [start]).wait(1800)
    assert post(pipeline, [end]).wait(9).report().input.episodes == 0
    counts = post(pipeline.wait(3), [kill, end]).report().input
    assert (counts.episodes, counts.abandoned, counts.late, counts.duplicates) == (4, 0, 2, 1)


def test_a_match_without_its_roster_invents_no_agent_and_one_without_an_end_has_no_rate(tmp_path):
    lost = {
        "m0-0",
        max((e for e in EVENTS if e["data"]["match"] == "m1"), key=lambda e: e["time"])["id"],
    }
    events = [event for event in EVENTS if event["id"] not in lost]
    right = telemetry.expected([e for e in EVENTS if e["data"]["match"] not in ("m0", "m1")])
    kills = {e["id"] for e in events if e["data"]["match"] == "m0" and e["type"] == "kill"}
    live = post(Pipeline(3, **telemetry.CONFIG), events).wait(3600).report()
    for report in (live, report_of(write_lines(tmp_path / "a.jsonl", events), telemetry.CONFIG)):
        assert means(report) == pytest.approx(right)
        assert (report.input.without_agent, report.input.abandoned) == (2 * len(kills) + 4, 4)
        assert any("never got an agent" in warning for warning in report.warnings)


def test_held_rows_are_limited_and_a_backlog_stays_exact():
    pipeline = Pipeline(3, **telemetry.CONFIG, limits={"held_rows": 500})
    for at in range(0, len(EVENTS), 10):
        post(pipeline, EVENTS[at : at + 10])
    assert pipeline.report().input.open < 45
    assert means(pipeline.wait(12).report()) == RIGHT

    cramped = post(post(Pipeline(3, **telemetry.CONFIG, limits={"held_rows": 9}), EVENTS[:9]), [])
    assert any("limits.held_rows" in warning for warning in cramped.report().warnings)


def test_events_that_have_only_the_id_of_their_batch_count_once_each(tmp_path):
    once = list({event["id"]: event for event in EVENTS}.values())
    bare = [{key: value for key, value in event.items() if key != "id"} for event in once]
    batches = [{"id": at, "events": bare[at : at + 50]} for at in range(0, len(bare), 50)]
    path = write_lines(tmp_path / "a.jsonl", batches + batches[:3])
    assert means(report_of(path, telemetry.CONFIG)) == RIGHT


def test_a_match_whose_start_has_no_time_has_no_rate(tmp_path):
    others = [event for event in EVENTS if event["data"]["match"] != "m0"]
    unset = [event | {"time": 0} if event["id"] == "m0-0" else event for event in EVENTS]
    found = means(report_of(write_lines(tmp_path / "a.jsonl", unset), telemetry.CONFIG))
    rate = "v7", "kill_per_minute"
    assert found[rate] == pytest.approx(telemetry.expected(others)[rate])


def test_live_a_match_that_begins_again_under_its_id_gets_a_caution():
    again = [event | {"id": f"{event['id']}+", "time": event["time"] + 10**7} for event in EVENTS]
    for events, is_said in (EVENTS, False), (EVENTS + again, True):
        report = post(Pipeline(**telemetry.CONFIG), events).wait(301).report()
        assert (
            any("Caution: Episodes are of matches that began" in w for w in report.warnings)
            == is_said
        )


def test_live_ranks_from_zero_get_a_caution():
    steps = [
        {"match_id": m, "agent": agent, "step_id": n} | ({"rank": rank} if n == 99 else {})
        for m in range(5)
        for rank, agent in enumerate("ab")
        for n in range(100)
    ]
    report = post(Pipeline(), steps).report()
    assert "Caution: Records were rejected: 5 of" in " ".join(report.warnings)


def test_a_rate_goes_by_the_time_that_each_player_was_in_the_match(tmp_path):
    rows = [
        {"player": "a", "agent": "early", "timestamp": 0},
        {"player": "b", "agent": "late", "timestamp": 60},
        {"player": "c", "agent": "idle", "timestamp": 0},
        *({"player": player, "event_flag": "kill", "timestamp": 70} for player in "aab"),
        {"player": "a", "outcome": "loss", "timestamp": 120},
        *({"player": player, "outcome": "win", "timestamp": 300} for player in "bc"),
    ]
    path = write_lines(tmp_path / "a.jsonl", [{"match_id": 1} | row for row in rows])
    found = means(report_of(path, {"event_rates": ["kill"]}))
    assert [found[agent, "kill_per_minute"] for agent in ("early", "late", "idle")] == [1, 0.25, 0]


@pytest.mark.parametrize(
    ("records", "mappings", "right"),
    [
        (
            [{"home": "a", "away": "b", "home_score": 2, "away_score": 10, "outcome": "win"}] * 2,
            SIDES,
            [("a", "", 0), ("a", "", 0), ("b", "", 1), ("b", "", 1)],
        ),
        (
            [{"home": "a", "away": "a", "home_score": 1, "away_score": 1}],
            SIDES,
            [("a", "", 0.5), ("a", "", 0.5)],
        ),
        (
            [{"p1": "a", "p2": "b", "winner": winner} for winner in ("A", "b", "b", "Draw")],
            [{"fields": {"agent": "p1"}}, {"fields": {"agent": "p2"}}],
            [*(("a", "", x) for x in (0, 0, 0.5, 1)), *(("b", "", x) for x in (0, 0.5, 1, 1))],
        ),
        (
            [{"scores": {"a": 5, "b": 9, "c": 5, "d": 1}}],
            [{"each": "scores", "fields": {"agent": "key", "score": "item"}}],
            [("a", "", 0, 2), ("b", "", 1, 1), ("c", "", 0, 2), ("d", "", 0, 4)],
        ),
        (
            [
                {"match_id": 1, "kind": "over", "teams": [{"id": 1, "n": 3}, {"id": 2, "n": 4}]},
                {"match_id": 1, "kind": "JOIN", "player": "x", "bot": "a", "team": 1, "rank": 40},
                {
                    "match_id": 1,
                    "kind": "rejoin",
                    "player": "y",
                    "bot": "",
                    "team": 2,
                    "state": "?",
                },
            ],
            [
                {
                    "when": {"kind": ["join", "rejoin"]},
                    "fields": {"agent": {"from": "bot", "default": "human"}, "team": "team"},
                },
                {"when": {"kind": "over"}, "each": "teams", "fields": {"team": "id", "score": "n"}},
            ],
            [("a", "x", 0), ("human", "y", 1)],
        ),
        (
            [
                {"match_id": 1, "winner": "x"},
                *({"match_id": 1, "player": p, "agent": p, "team": p < "z"} for p in "xyz"),
            ],
            [],
            [("x", "x", 1), ("y", "y", 1), ("z", "z", 0)],
        ),
        (
            [{"match_id": 1, "players": [{"agent": "a", "score": 1}, {"agent": "b", "score": 0}]}],
            [],
            [("a", "", 1), ("b", "", 0)],
        ),
        (
            [
                {"match_id": 1, "agent": "a", "outcome": "win", "steps": [{"reward": 1}] * 2},
                {
                    "players": [
                        {"agent": a, "rank": n, "turns": [{"reward": 1}]}
                        for n, a in [(1, "b"), (2, "c")]
                    ]
                },
            ],
            [],
            [("a", "", 1), ("b", "", 1), ("c", "", 2)],
        ),
    ],
    ids=[
        *("two scores", "a mirror game", "a winner's name", "places from scores"),
        *("teams' scores", "a winner's team", "a document's players", "a document's steps"),
    ],
)
def test_results(tmp_path, records, mappings, right):
    assert results_both_ways(tmp_path, records, mappings=mappings) == right


def test_steps_without_ids_go_by_time_and_keep_their_values(tmp_path):
    steps = [{"timestamp": n, "reward": n, "action": "ab"[n % 2], "id": n} for n in range(1500)]
    rows = [{"match_id": 1, "player": "p"} | step for step in [*steps[::-1], steps[3]]]
    rows.append({"match_id": 1, "player": "p", "agent": "v7", "outcome": "win"})
    config = parse_config({"fields": {"event_id": "id"}})
    path = write_lines(tmp_path / "a.jsonl", rows)
    (episode,) = unpack(read_paths([path], "table", config)).episodes
    assert (episode.key.agent, episode["reward"], episode.outcome) == ("v7", [*range(1500)], "win")
    assert episode.frames[0].action_names == ["a", "b"]


def test_a_log_without_ids_counts_an_event_once(tmp_path):
    rows = [
        {"event_id": n, "reward": 1, "terminated": n % 3 == 2} for n in (0, 1, 1, 2, 3, 4, 5, 2)
    ]
    report = report_of(write_lines(tmp_path / "a.jsonl", rows), {})
    assert (report.input.steps, report.input.episodes, report.input.duplicates) == (6, 2, 2)


@pytest.mark.parametrize("step", [{}, {"step_id": 1, "reward": 1, "terminated": True}])
def test_a_result_with_no_translation_is_named(tmp_path, step):
    config = {"fields": {"outcome": {"from": "r", "values": {"W": "win", "L": "loss", "-": None}}}}
    rows = [{"match_id": n, "r": r} | step for n, r in enumerate(["W", "L", "T", "T", "-", "draw"])]
    rows += [{"match_id": 0, "step_id": 0, "reward": 1, "r": "running"}] * bool(step)
    rows.reverse()
    live = post(Pipeline(3, **config), rows).report()
    for report in (live, report_of(write_lines(tmp_path / "a.jsonl", rows), config)):
        (caution,) = (warning for warning in report.warnings if "translation" in warning)
        assert caution.startswith("Caution") and "outcome: 'T' (2). " in caution


def test_one_side_alone_gets_a_caution(tmp_path):
    pairs = [(a, b) for a in "xyz" for b in "xyz" if a != b] * 5
    path = write_lines(tmp_path / "a.csv", ["one,two,result", *(f"{a},{b},1" for a, b in pairs)])
    won, lost = ({"from": "result", "values": {1: word}} for word in ("win", "loss"))
    one, two = {"agent": "one", "outcome": won}, {"agent": "two", "outcome": lost}
    for config in ({"fields": one}, {"mappings": [{"fields": one | {"opponent": "two"}}]}):
        assert (
            "Caution: Only one side of each row is mapped: 'two'"
            in report_of(path, config).warnings[0]
        )
    report = report_of(path, {"mappings": [{"fields": one}, {"fields": two}]})
    assert (report.warnings, set(means(report).values())) == ([], {0.5})


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"when": {"type": "kil"}}, "records fit no mapping"),
        ({"when": {"type": "kill"}, "fields": {"player": "data.kiler"}}, r"\[0\].*'data.killer'"),
    ],
)
def test_a_mapping_that_misses_is_explained(tmp_path, mapping, message):
    path = write_lines(tmp_path / "a.jsonl", EVENTS[:50])
    with pytest.raises(GhStreamError, match=message):
        report_of(path, {"fields": {"match_id": "data.match"}, "mappings": [mapping]})


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"wen": {}}, r"mappings\[0\].*Did you mean `when`"),
        ({"when": "kill"}, r"mappings\[0\].when"),
        ({"fields": {"playr": "p"}}, r"mappings\[0\].fields.*'player'"),
        ({"fields": {"outcome": {"value": "won"}}}, "win, loss or draw"),
        ({"fields": {"agent": {"default": "human"}}}, "needs `from"),
    ],
)
def test_a_wrong_mapping_is_explained(mapping, message):
    with pytest.raises(ConfigError, match=message):
        parse_config({"mappings": [mapping]})


def test_several_scores_under_one_match_id_get_a_caution(tmp_path):
    rows = [{"match_id": n // 3, "a": "x", "b": "y", "sa": n % 3, "sb": 1} for n in range(30)]
    sides = [{"fields": {"agent": side, "score": f"s{side}"}} for side in "ab"]
    report = report_of(write_lines(tmp_path / "series.jsonl", rows), {"mappings": sides})
    assert "add it to `match_id`" in " ".join(report.warnings)


def test_the_guide_goes_from_events_to_a_canarys_verdict(tmp_path):
    guide = ROOT / "docs/telemetry.md"
    (config,), (shown,) = blocks(guide, "yaml"), blocks(guide, "json")
    (tmp_path / "telemetry.yaml").write_text(config)
    config = yaml.safe_load(config)
    assert {name: config[name] for name in telemetry.CONFIG} == telemetry.CONFIG
    found = means(report_of(write_lines(tmp_path / "shown.jsonl", shown.splitlines()), config))
    assert (found["v8", "kill_per_minute"], found["human", "win_rate"]) == (0.2, 0)

    path = write_lines(tmp_path / "events.jsonl", telemetry.events(600))
    arguments = ["compare", "v8", "v7", str(path), "--config", str(tmp_path / "telemetry.yaml")]
    failed = CliRunner().invoke(main, [*arguments, "--fail-if", "worse"])
    assert failed.exit_code == 1 and "worse" in failed.output.splitlines()[0]


def test_matches_against_one_person_are_a_cluster(tmp_path):
    """Each bot meets 12 people of its own, 40 times each. Only the people differ in skill."""
    rng, rows = random.Random(0), []
    chances = [0.1, 0.9, 0.9] * 4 + [0.1, 0.9] * 6
    for match in range(960):
        person = match % 24
        bot = "v8" if person < 12 else "v7"
        winner = bot if rng.random() < chances[person] else "human"
        players = [{"agent": bot, "player": bot}, {"agent": "human", "player": person}]
        rows.append({"match_id": match, "winner": winner, "players": players})
    path = write_lines(tmp_path / "a.jsonl", rows)
    verdicts = [
        gh_stream.compare("v8", "v7", path, {"fields": {"player": player}}).verdict
        for player in ("player", None)
    ]
    assert verdicts == ["undecided", "better"]
