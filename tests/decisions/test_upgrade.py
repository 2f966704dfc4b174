"""Figures of an earlier version of the Werewolf rules."""

from gh_stream.config import Config
from gh_stream.decisions.werewolf import Werewolf
from gh_stream.records.totals import Totals
from gh_stream.results import Aggregator, Reporter
from gh_stream.state import State
from tests.support.werewolf import GUARD, SEER, WOLF, WOLF_2, Game, scorer_for


def test_a_match_in_progress_goes_on_and_the_versions_never_mix(monkeypatch):
    game = Game().vote(SEER, WOLF).vote(GUARD, WOLF).die(WOLF).next_day().vote(SEER, GUARD)
    game.die(WOLF_2)
    state, aggregator = State(), Aggregator(Config(), State())
    with monkeypatch.context() as earlier:
        earlier.setattr(Werewolf, "version", 1)
        aggregator.apply(Totals(players=scorer_for(state=state).apply(game.records[:3], 0).players))
    after = scorer_for(state=State(state.changes())).apply(game.records[3:], 0)
    aggregator.apply(Totals(players=after.players))

    assert (len(after.decisions), after.counts["late"]) == (3, 0)
    assert not aggregator.results().episodes("werewolf").running.any()
    report = Reporter(Config()).report(aggregator.results())
    votes = {
        (row.agent, row.metric): (row.mean > 0.5, row.windows, "version 1" in " ".join(row.notes))
        for row in report.rows
        if row.metric.startswith("vote_score") and not row.role
    }
    assert votes == {
        (f"team-{GUARD}", "vote_score"): (True, 1, True),
        (f"team-{SEER}", "vote_score_v1"): (True, 1, True),
        (f"team-{SEER}", "vote_score"): (False, 1, False),
    }
    assert report.warnings == []
