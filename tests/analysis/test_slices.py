import csv
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import gh_stream
from gh_stream.analysis.weak_slices import weak_slices
from gh_stream.cli import main
from tests.support.files import write_lines
from tests.support.matches import analysis_after, compared, configured, match, seat
from tests.support.serve import serving_here
from tests.support.services import eventually

MAPS = [f"map{n}" for n in range(12)]


def weak_in(matches, *by, **settings):
    analysis = analysis_after(matches, configured(slices=list(by), **settings))
    return [each.labels for each in weak_slices(list(analysis.slice_tests()), False)]


def on_twelve_maps(rng, weak_rate, each=100):
    return [
        match(seat("a", float(rng.random() < (0.6 if at else weak_rate)), labels={"map": name}))
        for _ in range(each)
        for at, name in enumerate(MAPS)
    ]


def log(rates, each=60):
    """`rates` gives each agent's exact share of wins on each map."""
    return [
        {"agent": agent, "match_id": f"{agent}{name}{n}", "step_id": 0, "opponent": "bot"}
        | {"labels": {"map": name, "patch": str(n % 2)}}
        | {"outcome": "win" if n * 7 % 20 < 20 * rate else "loss"}
        for n in range(each)
        for agent, by_map in rates.items()
        for name, rate in by_map.items()
    ]


LOG = log({"new": {"dust": 0.1, "nuke": 0.7, "=x": 0.7}, "old": {"dust": 0.7, "nuke": 0.7}})


def command(tmp_path, *arguments):
    write_lines(tmp_path / "log.jsonl", LOG)
    return CliRunner().invoke(main, [*arguments, str(tmp_path / "log.jsonl")])


@pytest.mark.slow
def test_a_planted_weakness_is_found_and_no_other():
    rng = np.random.default_rng(0)
    found = [weak_in(on_twelve_maps(rng, 0.35), "map") for _ in range(10)]
    assert found.count([{"map": "map0"}]) >= 9
    assert sum(bool(weak_in(on_twelve_maps(rng, 0.6, 30), "map")) for _ in range(40)) <= 2


def test_maps_that_are_played_one_after_another_are_no_change_of_the_agent():
    matches = on_twelve_maps(np.random.default_rng(0), 0.1)
    matches.sort(key=lambda each: each[0].labels["map"])
    assert weak_in(matches, "map") == [{"map": "map0"}]
    in_turn = sorted(LOG, key=lambda step: step["labels"]["map"])
    found = gh_stream.compare("new", "old", pa.Table.from_pylist(in_turn), by="map")
    assert {s.labels["map"]: s.comparison.verdict for s in found.slices}["dust"] == "worse"


def test_a_weakness_that_is_mended_is_not_pointed_out():
    rng = np.random.default_rng(0)

    def returns(level, weakness):
        return [
            match(seat("a", episode_return=rng.normal(level - gap), labels={"map": name}))
            for name, gap in [("dust", weakness), ("nuke", 0)] * 100
        ]

    before = returns(0, 3)
    assert weak_in(before, "map") == [{"map": "dust"}]
    assert weak_in(before + returns(2, 0), "map") == []


def test_one_easy_map_does_not_make_the_others_weak():
    rng = np.random.default_rng(0)
    matches = [
        match(seat("a", float(rng.random() < rate), labels={"map": name}))
        for name, rate in [("easy", 0.95), ("dust", 0.5), ("nuke", 0.5), ("hard", 0.3)] * 500
    ]
    assert weak_in(matches, "map") == [{"map": "hard"}]


def test_a_map_played_against_harder_opponents_is_not_weak():
    rng = np.random.default_rng(0)
    matches = []
    for name in MAPS[:3] * 200:
        is_hard = rng.random() < (0.9 if name == "map0" else 0.2)
        won = float(rng.random() < (0.2 if is_hard else 0.8))
        matches.append(match(seat("a", won, opponent=str(is_hard), labels={"map": name})))
    assert weak_in(matches, "map") == []
    assert weak_in(matches, "map", watch={"conditions": ["map"]}) == [{"map": "map0"}]


def test_heroes_of_one_agent_that_plays_both_sides():
    rng, matches = np.random.default_rng(0), []
    for n in range(600):
        first, second = rng.choice(["axe", "bard", "cleric", "druid"], 2, replace=False).tolist()
        won = float(rng.random() < 0.5 + 0.25 * ((second == "bard") - (first == "bard")))
        sides = (won, first), (1 - won, second)
        patch = str(n % 2)
        matches.append(
            match(*(seat("all", w, labels={"hero": h, "patch": patch}) for w, h in sides))
        )
    assert weak_in(matches, "hero") == weak_in(matches, "hero", "patch") == [{"hero": "bard"}]


def test_a_label_as_a_condition_sets_like_beside_like():
    """Each wins 90% on the easy map and 10% on the hard one, and new got the easy one more."""
    matches = [
        match(seat(agent, float((n % 10 > 0) == (name == "easy")), labels={"map": name}))
        for n in range(200)
        for agent, usual in [("new", "easy"), ("old", "hard")]
        for name in ("easy", "hard")
        if name == usual or n // 10 % 4 == 0
    ]
    assert compared(matches).verdict == "better"
    found = compared(matches, config=configured(watch={"conditions": ["map"]}))
    assert (found.verdict, found.rows[0].difference) == ("undecided", pytest.approx(0))


@pytest.mark.slow
def test_report_by_a_label(tmp_path):
    found = json.loads(command(tmp_path, "report", "--by", "map", "--format", "json").stdout)
    rows = [row for row in found["rows"] if (row["agent"], row["metric"]) == ("new", "win_rate")]
    assert [(row.get("labels"), row["mean"], row["matches"]) for row in rows] == [
        (None, 0.5, 180),
        *(({"map": name}, rate, 60) for name, rate in [("=x", 0.7), ("dust", 0.1), ("nuke", 0.7)]),
    ]
    (weak,) = found["weak_slices"]
    assert (weak["agent"], weak["labels"]) == ("new", {"map": "dust"})
    assert (weak["mean"], weak["elsewhere"]) == pytest.approx((0.1, 0.7))
    for style in ("table", "markdown", "html"):
        text = command(tmp_path, "report", "--by", "map", "--format", style).stdout
        assert "new is weak on map=dust" in text and "nuke" in text
    lines = command(tmp_path, "report", "--by", "map, patch", "--format", "csv").stdout
    pairs = {(line["map"], line["patch"]) for line in csv.DictReader(io.StringIO(lines))}
    assert pairs == {("", ""), *((m, p) for m in ("'=x", "dust", "nuke") for p in "01")}


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
@pytest.mark.slow
def test_a_column_of_that_name_is_the_label(tmp_path, ending):
    frame = pd.DataFrame(step | step["labels"] for step in LOG).drop(columns="labels")
    path = tmp_path / f"log.{ending}"
    how = {"csv": "to_csv", "jsonl": "to_json", "parquet": "to_parquet"}[ending]
    getattr(frame, how)(path, **{"orient": "records", "lines": True} if ending == "jsonl" else {})
    expected = gh_stream.evaluate(pa.Table.from_pylist(LOG), by="map,patch").rows
    columns = ["agent", "metric", "map", "patch", "mean", "matches"]
    for data in (path, frame.set_index("match_id")):
        found = gh_stream.evaluate(data, by="map,patch")
        assert found.rows.select(columns) == expected.select(columns)
        assert len(gh_stream.compare("new", "old", data, by="map").slices) == 3
    assert "No episode has the label `hero`" in str(gh_stream.evaluate(path, by="hero").warnings)


def test_compare_by_a_label(tmp_path):
    done = command(tmp_path, "compare", "new", "old", "--by", "map", "--format", "json")
    found = json.loads(done.stdout)
    verdicts = {each["labels"]["map"]: each["verdict"] for each in found["slices"]}
    assert verdicts == {"=x": "undecided", "dust": "worse", "nuke": "undecided"}
    rows = [row for row in found["rows"] if row["metric"] == "match_score"]
    gaps = {row.get("labels", {}).get("map"): row["difference"] for row in rows}
    assert gaps == pytest.approx({None: -0.2, "dust": -0.6, "nuke": 0})
    assert "no common ground" in command(tmp_path, "compare", "new", "old", "--by", "map").stdout


def test_what_slices_leave_out_is_said(tmp_path):
    def warnings(by, **config):
        bare = [{**LOG[0], "match_id": "bare", "labels": None}]
        found = gh_stream.evaluate(pa.Table.from_pylist(LOG + bare), config, by=by)
        return " ".join(found.warnings), found.rows

    assert "No episode has the label `mpa`. Did you mean `map`?" in warnings("mpa")[0]
    assert "names `oponent`" in warnings((), watch={"conditions": ["oponent"]})[0]
    text, rows = warnings("map", limits={"slices": 1})
    assert "more than 1 slices" in text and "lack the label `map`" in text
    assert len(set(zip(rows["agent"], rows["map"].to_pylist(), strict=True))) == 4
    done = command(tmp_path, "report", "--by", "a,b,c,d,e")
    assert (done.exit_code, "4" in done.stderr) == (2, True)


def test_live_slices_reach_the_report_and_prometheus(tmp_path):
    with serving_here(tmp_path, {"slices": ["map"]}) as server:
        server.post(LOG)
        names = 'agent="new",game="default",horizon="long"'

        def has_series():
            lines = server.metrics().splitlines()
            dust = f'{names},map="dust",metric="%s",slice="map=dust"'
            assert f"gh_stream_weak_slice{{{dust % 'match_score'}}} 1.0" in lines
            assert f"gh_stream_slice_score{{{dust % 'win_rate'}}} 0.1" in lines
            return [line for line in lines if line.startswith(f"gh_stream_score{{{names}")]

        assert f'gh_stream_score{{{names},metric="win_rate"}} 0.5' in eventually(has_series)
        assert len(has_series()) == 3
        assert {"map": "nuke"} in [row.get("labels") for row in server.get("/v1/report")["rows"]]
