from msgspec.structs import replace

from gh_stream.analysis.summary import Comparison, Drop, Summary
from gh_stream.analysis.timeline import MOST_ENTRIES, Timeline
from gh_stream.state import State
from tests.support.play import report_of, row_of
from tests.support.serve import games

ROW = row_of(report_of(games("a", [1])), "win_rate")
AGENTS = {(ROW.game, "a")}
DROP = Drop(
    **{name: getattr(ROW, name) for name in ("game", "agent", "horizon", "metric")},
    active=True,
    first=True,
    began_at_match=100,
    detected_at_match=130,
    before=0.8,
    after=0.2,
)


def spans(timeline):
    return [(entry.time, entry.ended_at) for entry in timeline.entries]


def test_a_drop_outlasts_its_matches_and_a_restart_and_ends_when_the_level_is_back():
    state = State()
    timeline, low = Timeline(state), [replace(ROW, mean=0.25)]
    twin = replace(DROP, metric="episode_return", first=False)
    timeline.add(Summary(drops=[DROP, twin]), low, AGENTS, AGENTS, 1)
    timeline.add(Summary(drops=[replace(DROP, began_at_match=104), twin]), low, AGENTS, AGENTS, 2)
    timeline.save()
    timeline = Timeline(State(state.everything()))
    timeline.add(Summary(), low, AGENTS, AGENTS, 3)
    assert spans(timeline) == [(1, None)]
    assert timeline.entries[0].drop.began_at_match == 104

    timeline.add(Summary(), [replace(ROW, mean=0.7)], AGENTS, AGENTS, 4)
    again = replace(DROP, began_at_match=9000, detected_at_match=9030)
    timeline.add(Summary(drops=[again]), low, AGENTS, AGENTS, 5)
    assert spans(timeline) == [(1, 4), (5, None)]
    timeline.add(Summary(), [], set(), set(), 6)
    assert timeline.entries == []


def test_each_change_of_a_verdict_is_listed_up_to_a_limit():
    def add(verdict, now):
        names = {"game": ROW.game, "agent": "a", "baseline": "b"}
        found = Comparison(**names, configured=False, verdict=verdict, rows=[])
        timeline.add(Summary(comparisons=[found]), [], AGENTS, AGENTS, now)

    timeline = Timeline(State())
    for now, verdict in enumerate(["undecided", "better", "better", "undecided", "worse"]):
        add(verdict, now)
    assert spans(timeline) == [(1, 3), (4, None)]
    for now in range(5, 500):
        add(("worse", "better")[now % 2], now)
    assert len(timeline.entries) == MOST_ENTRIES + 1
    assert spans(timeline)[-1] == (499, None)
