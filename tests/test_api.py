import asyncio
import html
import json
import random
import re

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import gh_stream
from gh_stream.cli import main
from gh_stream.demo.werewolf import play_match
from tests.support.browsers import chromium
from tests.support.fake_judge import FakeJudge
from tests.support.files import write_lines

STEPS = [
    {"agent": agent, "match_id": f"{agent}{n}", "step_id": step, "terminated": step == 24}
    | {"reward": float(level + n % 3), "labels": {"map": "ab"[n % 2], "steps": "many"}}
    | {"training_step": 100 * (n // 10)}
    for agent, level in [("<b>", 5), ("old", 1)]
    for n in range(30)
    for step in range(25)
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.jsonl"
    write_lines(path, STEPS)
    return path


@pytest.fixture(scope="module")
def result(path):
    return gh_stream.evaluate(path, by="map")


def test_the_tables_hold_the_play(result):
    rows = pl.from_arrow(result.rows).filter(agent="old", metric="episode_return")
    assert rows.select("map", "mean", "matches").rows() == [
        *((None, 50, 30), ("a", 50, 15), ("b", 50, 15))
    ]
    (episode,) = pl.from_arrow(result.episodes).filter(match_id="old13").to_dicts()
    expected = {"episode_return": 50, "reward_rate": 2, "steps": 25, "training_step": 100}
    expected |= {"map": "b", "labels.steps": "many", "ended": True, "outcome": None}
    assert episode.items() >= expected.items()
    windows = pl.from_arrow(result.windows).filter(match_id="old13", horizon="short")
    assert windows.select("first_step", "last_step", "reward_rate").rows()[0] == (0, 19, 2)
    curve = pl.from_arrow(result.curves).filter(agent="old", metric="episode_return")
    assert curve.select("training_step", "mean").rows() == [(0, 47.5), (100, 50), (200, 52.5)]
    assert (len(result.episodes), len(result.decisions)) == (60, 0)
    assert "overall" in result.decisions.column_names


@pytest.mark.parametrize("make", [pa.Table.from_pylist, pd.DataFrame, pl.DataFrame])
def test_a_table_in_memory_gives_what_its_file_does(result, make):
    columns = ["agent", "horizon", "metric", "map", "mean", "matches"]
    assert gh_stream.evaluate(make(STEPS), by=["map"]).rows.select(columns) == (
        result.rows.select(columns)
    )
    assert gh_stream.compare("<b>", "old", make(STEPS)).verdict == "better"


def test_a_config_is_a_dict_or_a_file(path, tmp_path):
    frame = pd.DataFrame(STEPS).rename(columns={"reward": "gold"}).sample(frac=1, random_state=0)
    (tmp_path / "c.yaml").write_text("fields: {reward: gold}")
    for config in ({"fields": {"reward": "gold"}}, tmp_path / "c.yaml", str(tmp_path / "c.yaml")):
        episodes = gh_stream.evaluate(frame, config).episodes
        assert sum(episodes["episode_return"].to_pylist()) == sum(s["reward"] for s in STEPS)


def test_a_comparison_has_rows(path):
    found = gh_stream.compare("old", "<b>", [str(path)], by="map")
    rows = pl.from_arrow(found.rows).filter(metric="episode_return")
    assert rows["difference"].to_list() == pytest.approx([-100] * 3)
    assert (found.verdicts, rows["map"].to_list()) == ({"default": "worse"}, [None, "a", "b"])


def test_a_notebook_gets_the_page_in_a_frame(result, path):
    for shown in (result, gh_stream.compare("<b>", "old", path)):
        (page,) = re.fullmatch(
            r'<iframe sandbox [^<]*="([^"<]*)"></iframe>', shown._repr_html_()
        ).groups()
        assert "&lt;b&gt;" in html.unescape(page) and "episode_return" in repr(shown)


def test_the_frame_is_styled_and_its_links_stay_inside(result, tmp_path):
    (tmp_path / "notebook.html").write_text(f"<h1>Notebook</h1>{result._repr_html_()}")
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "notebook.html").as_uri())
        frame = page.frames[1]
        assert frame.locator("body").bounding_box()["x"] == page.locator("h1").bounding_box()["x"]
        frame.locator("a[href*='#']:visible").first.click()
        assert frame.locator(":target").count() == 1
        assert "Notebook" not in frame.locator("body").inner_text()


def test_export_writes_the_same_tables(result, path, tmp_path):
    arguments = ["report", path, "--by", "map", "--export", tmp_path / "out", "--format", "json"]
    assert json.loads(CliRunner().invoke(main, list(map(str, arguments))).stdout)["rows"]
    for name in ("rows", "episodes", "windows", "decisions", "curves"):
        written = pq.read_table(tmp_path / "out" / f"{name}.parquet")
        assert written.to_pylist() == getattr(result, name).to_pylist()


def test_a_judge_works_inside_a_running_event_loop(tmp_path):
    with gh_stream.Recorder(str(tmp_path / "log.jsonl")) as recorder:
        for seed in range(3):
            play_match(recorder, random.Random(seed))

    async def cell():
        judge = {"url": server.url, "model": "m", "cache": str(tmp_path / "cache.sqlite")}
        return gh_stream.evaluate(tmp_path / "log.jsonl", {"judge": judge})

    with FakeJudge() as server:
        result = asyncio.run(cell())
    assert set(result.decisions["light_score"].to_pylist()) == {None, 0.8}
    assert len(result.decisions) == result.full.report.cascade.decisions


@pytest.mark.parametrize(
    ("data", "settings", "words"),
    [
        (STEPS, {}, "from_pylist"),
        (None, {}, "data is a path"),
        ([], {}, "no path"),
        ("nowhere.jsonl", {}, "nowhere.jsonl"),
        (pd.DataFrame(STEPS), {"source": "sb3"}, "reads files"),
        (pd.DataFrame(STEPS).iloc[:0], {}, "no rows"),
        (pd.DataFrame({"reward": [1, "x"]}), {}, "reward"),
        (pd.DataFrame(STEPS), {"config": {"slice": []}}, "Did you mean `slices`"),
    ],
)
def test_wrong_input_is_named(data, settings, words):
    with pytest.raises(gh_stream.GhStreamError, match=words):
        gh_stream.evaluate(data, **settings)
