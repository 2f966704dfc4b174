import numpy as np
from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.config.loading import parse_config
from gh_stream.results.history import MOST_POINTS, History
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State
from tests.support.play import report_of, row_of
from tests.support.serve import games

CATALOG = Catalog(Config())
REPORT = report_of(games("a", [1]))
RETURN, WINS = row_of(REPORT, "episode_return"), row_of(REPORT, "win_rate")


def points(history, row, since=0.0):
    return history.agents[row.game, row.agent].points(row.horizon, row.metric, since)


def test_a_month_is_thinned_with_age_and_what_was_stored_opens_the_same():
    state, stored = State(), {}
    history = History(CATALOG, state)
    times = np.r_[np.arange(1, 30 * 86_400, 3_600), 30 * 86_400 + np.arange(600)].tolist()
    for at, now in enumerate(times):
        rows = [replace(RETURN, mean=now), replace(RETURN, role="seer", mean=-1)]
        history.add(rows + [WINS] * (at > 500), now)
        if at % 7 == 0 or now == times[-1]:
            history.save()
            stored |= state.changes()
    own = points(history, RETURN)
    assert len(own) == MOST_POINTS
    assert (own[0, 0], own[-1, 0]) == (times[0], times[-1])
    assert (own[:, 1] == own[:, 0]).all()
    assert (own[:, 0] < 15 * 86_400).sum() > 15 and (own[:, 0] > times[-1] - 600).sum() > 15
    assert points(history, WINS)[0, 0] > times[500]

    opened = History(CATALOG, State({key: value for key, value in stored.items() if value}))
    for row in (RETURN, WINS):
        np.testing.assert_array_equal(points(opened, row), points(history, row))


def test_a_checkpoint_holds_only_the_new_point_of_the_agent_that_moved():
    state = State()
    history, rows = History(CATALOG, state), [replace(RETURN, agent=f"a{n}") for n in range(300)]
    for now in (1, 2, 3):
        history.add([replace(rows[0], mean=now), *rows[1:]], now)
        history.save()
        changes = state.changes()
    assert len(changes) == 1
    history.add([], 4)
    history.save()
    assert state.everything() == {}


def test_a_range_begins_with_the_figure_that_held_then():
    history = History(CATALOG, State())
    for now in (10, 20, 30):
        history.add([replace(RETURN, mean=now)], now)
    assert points(history, RETURN, since=25)[:, :2].tolist() == [[25, 20], [30, 30]]


def test_only_a_metric_whose_definition_changed_starts_afresh():
    def catalog(length):
        horizons = [
            {"name": "short", "length": length, "metrics": ["reward_rate"]},
            {"name": "long", "length": "full", "metrics": ["episode_return"]},
        ]
        return Catalog(parse_config({"horizons": horizons}))

    state, rate = State(), replace(RETURN, horizon="short", metric="reward_rate")
    for now, length in ((1, 5), (2, 6)):
        state = State(state.everything())
        history = History(catalog(length), state)
        history.add([rate, RETURN], now)
        history.save()
    assert points(history, rate)[:, 0].tolist() == [2]
    assert points(history, RETURN)[:, 0].tolist() == [1, 2]
