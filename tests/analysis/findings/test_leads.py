import pytest

from gh_stream.analysis.leads import leads_of
from gh_stream.records.figures import Row
from tests.support.matches import GAME, match, meeting, seat, summary_after


def row(agent, mean, reach=0.05, metric="win_rate", better="higher"):
    ci = reach and (mean - reach, mean + reach)
    labels = {"game": GAME, "agent": agent, "horizon": "long", "metric": metric, "unit": ""}
    sizes = {"windows": 99, "matches": 99, "window_lengths": None}
    return Row(**labels, **sizes, mean=mean, ci=ci, better=better, method=None)


def lead(*rows, comparisons=(), ratings=()):
    (only,) = leads_of(rows, comparisons, ratings)
    return [each.agent for each in only.ranking], only.sureness


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row("a", 0.3), row("b", 0.6)], (["b", "a"], "apart")),
        ([row("a", 0.3, better="lower"), row("b", 0.6, better="lower")], (["a", "b"], "apart")),
        ([row("a", 0.55), row("b", 0.6)], (["b", "a"], "close")),
        ([row("a", 0.3), row("b", 1.0, None)], (["b", "a"], "too few")),
        ([row("a", 0.3), row("b", 0.6), row("lucky", 1.0, None)], (["b", "a"], "apart")),
        ([row("a", 0.3)], (["a"], "alone")),
    ],
)
def test_sureness_follows_the_intervals(rows, expected):
    assert lead(*rows) == expected


def test_a_metric_on_which_all_are_level_does_not_stand_for_its_horizon():
    returns = [row(agent, mean, metric="episode_return") for agent, mean in (("a", 9), ("b", 1))]
    assert lead(row("a", 0.0), row("b", 0.0), *returns) == (["a", "b"], "apart")


def test_a_verdict_on_common_ground_outranks_the_raw_means():
    results = [
        match(seat(agent, won, seed=seed))
        for seed in range(200)
        for agent, won in (("v1", seed % 10 == 0), ("v2", seed % 10 > 0))
    ]
    comparisons = summary_after(results).comparisons
    assert lead(row("v1", 0.9), row("v2", 0.6), comparisons=comparisons) == (
        ["v2", "v1"],
        "decided",
    )


def test_a_ladder_is_ranked_by_rating():
    rungs = [("v2", "v1", 90), ("v3", "v2", 70), ("v4", "v3", 52)]  # wins in 100
    results = [
        meeting(new, old, n * 37 % 100 < wins) for new, old, wins in rungs for n in range(100)
    ]
    (league,) = summary_after(results).self_play
    rows = [row("v1", 0.1), row("v2", 0.6), row("v3", 0.59), row("v4", 0.52)]
    assert lead(*rows, ratings=league.ratings) == (["v4", "v3", "v2", "v1"], "close")
