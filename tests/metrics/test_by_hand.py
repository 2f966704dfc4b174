"""Each metric on a few steps whose answer is worked out by hand."""

from math import inf, log, nan, sqrt

import pytest

from tests.support.play import episode, report_of, row_of, windows_of

_ = None

CASES = {
    "a reaction after 3 steps": (
        "action_delay", {"action": [0, 0, 0, 0, 1, 1], "event_flag": [_, "hit", _, _, _, _]}, 3
    ),
    "a reaction on the spot": (
        "action_delay", {"action": [0, 1, 1, 1], "event_flag": [_, "hit", _, _]}, 0
    ),
    "no reaction gets the cap": (
        {"name": "action_delay", "cap": 4}, {"action": [0] * 9, "event_flag": ["hit"] + [_] * 8}, 4
    ),
    "a held flag is one stimulus": (
        "action_delay", {"action": [0, 0, 0, 1], "event_flag": ["hit", "hit", "hit", _]}, 3
    ),
    "other flags are no stimulus": (
        {"name": "action_delay", "stimuli": ["hit"]}, {"action": [0, 1], "event_flag": ["x", _]}, _
    ),
    "a clock that restarts": ("decision_latency", {"timestamp": [10, 11, 0, 2, 5]}, 2),
    "one wrong reading": ("decision_latency", {"timestamp": [1e9, 1e9 + 1, 0, 1e9 + 3]}, 1),
    "named actions": (
        "action_deviation", {"action": list("abcd"), "optimal_action": list("abca")}, 0.25
    ),
    "vector actions": (
        "action_deviation", {"action": [[3, 4], [1, 1]], "optimal_action": [[0, 0], [1, 1]]}, 2.5
    ),
    "unnormalized and masked": ("decision_entropy", {"action_prob": [[2, 2, 0]]}, log(2)),
    "masked logits": ("decision_entropy", {"action_logits": [[900, 900, 900, -inf]]}, log(3)),
    "distributions of two widths": (
        "decision_entropy", {"action_prob": [[0.5, 0.5], [0.25] * 4]}, 1.5 * log(2)
    ),
    "no distribution": ("decision_entropy", {"action_prob": [0.5, [0, 0], [-1, 2], [nan, 1]]}, _),
    "an action that the names lack": (
        "action_confidence", {"action": [0, 5], "action_prob": [{"3": 0.9, "5": 0.1}] * 2}, 0.1
    ),
    "two spellings": ("action_confidence", {"action": [1, 0], "action_prob": [[1, 3], 0.25]}, 0.5),
    "named probabilities": (
        "action_confidence", {"action": ["up"], "action_prob": [{"up": 0.7, "down": 0.3}]}, 0.7
    ),
    "numbered probabilities": (
        "action_confidence", {"action": [2], "action_prob": [{"2": 0.7, "5": 0.3}]}, 0.7
    ),
    "NaN costs its step": ("reward_rate", {"reward": [1, nan, 3, _]}, 2),
    "a potential stands in": ("reward_rate", {"reward": [0, 0], "potential_reward": [1, 2]}, 1.5),
    "reached, replaced, unfinished": (
        "goal_rate",
        {"event_flag": ["goal_start", "goal_reached", "goal_start", _, "goal_start", _]},
        1 / 3,
    ),
    "a one-step goal": ("goal_rate", {"event_flag": [["goal_start", "goal_reached"], _]}, 1),
    "each goal begins as the last is reached": (
        "goal_rate", {"event_flag": ["goal_start", _, ["goal_start", "goal_reached"], _]}, 0.5
    ),
    "logits by name": (
        "action_confidence", {"action": [2], "action_logits": [{"2": log(3), "10": 0}]}, 0.75
    ),
    "gains are not spending": (
        "resource_efficiency", {"resources": [10, 7, 20, 19], "reward": [0, 1, 0, 1]}, 0.5
    ),
    "one edit in four": ("sequence_coherence", {"action": [1, 2, 3, 4, 1, 2, 9, 4]}, 0.75),
    "a stuck agent is coherent": ("sequence_coherence", {"action": [7] * 5}, 1),
    "one still step in two": ("idle_ratio", {"state": [[0, 0], [0, 0.001], [0, 1]]}, 0.5),
    "changes of 1, 3 and -1": (
        "resource_smoothness", {"resources": [0, 1, 4, 3]}, 1 / (1 + sqrt(8 / 3) / (5 / 3))
    ),
    "losing on every step": ("recovery_ability", {"reward": [-1] * 600}, 0),
    "never behind": ("recovery_ability", {"reward": [0.3, -0.1, -0.2]}, _),
    "a peak before the low": ("recovery_ability", {"lead": [9, -10, -8]}, 0),
    "exactly the threshold": ("recovery_ability", {"lead": [-10, -7]}, 0),
    "past the threshold": ("recovery_ability", {"lead": [-10, -6, -9], "reward": [-1] * 3}, 1),
    "a low in one piece, the recovery in another": (
        "recovery_ability", {"reward": [-1] * 100 + [0] * 500 + [31]}, 1
    ),
    "a win flag is an outcome": ("win_rate", {"event_flag": [_, "win"]}, 1),
    "a draw is no win": ("win_rate", {"outcome": [_, "Draw"]}, 0),
    "a draw is half a point": ("match_score", {"outcome": [_, "draw"]}, 0.5),
    "no outcome": ("win_rate", {"reward": [1]}, _),
}  # fmt: skip


@pytest.mark.parametrize(("metric", "columns", "expected"), CASES.values(), ids=CASES)
def test_value(metric, columns, expected):
    outcome = columns.get("outcome", [None])[-1]
    columns = {field: values for field, values in columns.items() if field != "outcome"}
    steps = episode("m", outcome=outcome, **(columns or {"reward": [0]}))
    windows = windows_of(steps, length="full", metrics=[metric])
    values = [value for window in windows for value, _ in window.scores.values()]
    assert values == ([] if expected is None else [pytest.approx(expected)])


def test_a_reaction_in_the_next_window_counts_for_its_stimulus():
    steps = episode("m", action=[0] * 6 + [1, 1], event_flag=[_, _, _, "hit", _, _, _, _])
    (window,) = windows_of(steps, strategy="equal", length=4, metrics=["action_delay"])
    assert (window.start, window.scores) == (0, {"action_delay": (3, 1)})


def test_goals_count_once_although_each_flag_opens_a_window():
    flags = ["goal_start", _, "goal_reached", _] * 3 + ["goal_start", _]
    assert row_of(report_of(episode("m", event_flag=flags)), "goal_rate").mean == 0.75


def test_idleness_is_judged_on_the_scale_in_the_config():
    steps = episode("m", state=[[0.0], [0.5], [1.0]])
    wide = {"default": {"mean": [0], "sd": [100]}}
    assert row_of(report_of(steps), "idle_ratio").mean == 0
    assert row_of(report_of(steps, zscore=wide), "idle_ratio").mean == 1


@pytest.mark.parametrize("wrong", [[0], [1], [17], [39], [17, 18, 19], range(17, 40)])
@pytest.mark.parametrize("hours", [3, -3])
def test_a_clock_that_is_hours_off_leaves_the_latency_alone(wrong, hours):
    times = [i / 10 + 3600 * hours * (i in wrong) for i in range(40)]
    row = row_of(report_of(episode("m", timestamp=times)), "decision_latency")
    assert row.mean == pytest.approx(0.1)


def test_a_long_think_is_a_latency_and_a_reading_that_is_taken_back_is_not():
    def latency(times):
        return row_of(report_of(episode("m", timestamp=times)), "decision_latency").mean

    assert latency([0, 1, 2, 602, 603]) == 603 / 4
    assert latency([0, 1, 2, 602, 4, 5]) == 1
    assert latency([0, 86_400, 172_800]) == 86_400
