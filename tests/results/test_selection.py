import time
from datetime import UTC, datetime

import pyarrow as pa
import pytest

import gh_stream
from gh_stream.results.selection import Selection
from tests.support.logs import MONDAY, Commands, duel, result
from tests.support.serve import serving_here
from tests.support.services import eventually

LOG = [
    row
    for n in range(48)
    for row in duel(n, n < 24, timestamp=MONDAY + 3600 * n, patch=f"1.{n // 12}", reward=1)
]


def wins_of(agent, **selection):
    rows = gh_stream.evaluate(pa.Table.from_pylist(LOG), **selection).rows.to_pylist()
    (row,) = (r for r in rows if (r["agent"], r["metric"], r["role"]) == (agent, "win_rate", None))
    return row["matches"], row["mean"]


@pytest.mark.parametrize(
    "since",
    [
        "2026-03-03",
        "2026-03-03T01:00+01:00",
        MONDAY + 86_400,
        f"{MONDAY + 86_400}000",
        datetime(2026, 3, 3, tzinfo=UTC),
    ],
)
def test_times_are_read_as_people_write_them(since):
    assert wins_of("A", since=since) == (24, 0)
    assert wins_of("A", until=since) == (24, 1)


def test_an_age_counts_back_from_now():
    assert Selection.of("36h").since == pytest.approx(time.time() - 36 * 3600, abs=60)


def test_values_of_one_label_are_alternatives_and_labels_must_all_hold():
    assert wins_of("A", where=["patch=1.0", "patch=1.3"]) == (24, 0.5)
    assert wins_of("A", where={"patch": 1.1, "role": "white"}) == (6, 1)


def test_windows_and_episodes_are_selected_too():
    found = gh_stream.evaluate(pa.Table.from_pylist(LOG), where="patch=1.2")
    assert set(found.windows["match_id"].to_pylist()) == set(map(str, range(24, 36)))
    assert len(found.episodes) == 24


def test_a_seat_that_is_not_selected_is_not_implied_by_its_opponent():
    found = gh_stream.compare(
        "A", "B", pa.Table.from_pylist(LOG), where="role=white", until="2026-03-03"
    )
    assert found.summary.comparisons[0].units == (12, 12)


@pytest.mark.parametrize(
    ("options", "log", "words"),
    [
        (["--where", "patch"], LOG, "LABEL=VALUE"),
        (["--where", "rol=white"], LOG, "Did you mean `role`"),
        (["--where", "patch=2"], LOG, "`patch` is '1.0', '1.1'"),
        (["--since", "03/04/2026"], LOG, "such as 2026-03-01"),
        (["--since", "2030-01-01"], LOG, "the matches are from 2026-03-02T00:00:00Z"),
        (["--since", "2026-03-03", "--until", "2026-03-02"], LOG, "must be before"),
        (["--since", "2026-03-03"], [result(0, "A", 1)], "no episode has a `timestamp`"),
    ],
)
def test_a_selection_that_can_not_be_made_says_why(tmp_path, options, log, words):
    run = Commands(tmp_path)
    assert words in run.text("report", *options, log=log)
    assert run.done.exit_code == 2


@pytest.mark.parametrize("query", ["patch=1.4", "since=soon", "where=hero=axe"])
def test_a_route_refuses_what_it_can_not_select_by(tmp_path, query):
    with serving_here(tmp_path, {}) as server:
        server.post(LOG)
        eventually(lambda: server.get("/v1/report")["rows"])
        assert server.request(f"/v1/report?{query}").status == 400
