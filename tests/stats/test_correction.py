"""Expected values are worked out by hand, or come from judging every decision."""

from statistics import fmean

import numpy as np
import pytest

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.decisions.budget import draw
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import DecisionScore, Judgement, ScoredDecision
from gh_stream.records.totals import DecisionSums
from gh_stream.stats.bootstrap import interval
from gh_stream.stats.correction import corrected_sums

EPISODE = EpisodeKey("werewolf", "", "match", "agent", "Ann")
RULE = 0.4


def verdict(light, chance=1.0, panel=None, panel_chance=None, rule=RULE):
    decision = ScoredDecision(
        id="",
        episode=EPISODE,
        metric="vote_score",
        role="",
        day=1,
        summary="",
        score=DecisionScore(overall=rule),
    )
    return Judgement(
        decision=decision,
        light_chance=chance,
        panel_chance=panel_chance,
        light_score=light,
        panel_score=panel,
    )


def row(decisions, verdicts, drawn=None, drawn_for_panel=0):
    """The mean and notes of one match whose decisions all have the rule score 0.4."""
    drawn = len(verdicts) if drawn is None else drawn
    sums = DecisionSums(decisions, decisions * RULE, drawn, drawn_for_panel)
    [total], notes = corrected_sums([(sums, verdicts)])
    return pytest.approx(total / decisions), notes


def test_rules_alone_need_no_note():
    assert row(10, []) == (RULE, ())


def test_a_verdict_stands_for_the_inverse_of_its_chance():
    # 30 verdicts at 5% stand for 600 of 1,000 decisions, each 0.5 higher.
    assert row(1000, [verdict(0.9, 0.05)] * 30) == (0.7, ())


def test_a_sample_under_thirty_is_left_out_and_says_so():
    note = "not corrected by the light judge: 29 of the 30 verdicts needed"
    assert row(1000, [verdict(0.9, 0.05)] * 29) == (RULE, (note,))


@pytest.mark.parametrize("failed", [0, 10])
def test_answers_stand_for_those_queued_or_failed(failed):
    verdicts = [verdict(0.9, 0.05)] * 30 + [verdict(None, 0.05)] * failed
    note = "the light judge has scored 30 of the 40 drawn; they stand for the rest"
    assert row(1000, verdicts, drawn=40) == (RULE + 800 * 0.5 / 1000, (note,))


def test_one_verdict_of_a_census_counts_for_itself_alone():
    note = "the light judge has scored 1 of the 10 drawn; the rest keep their scores"
    assert row(10, [verdict(0.9)], drawn=10) == (0.45, (note,))


def test_failures_alone_leave_the_rule_score():
    note = "not corrected by the light judge: no verdict on the 40 drawn"
    assert row(40, [verdict(None)] * 40) == (RULE, (note,))


def test_a_verdict_that_overtakes_its_totals_is_not_scaled_down():
    assert row(40, [verdict(0.9)] * 40, drawn=35) == (0.9, ())


@pytest.mark.parametrize("count", [3, 90])
def test_a_finished_census_is_the_plain_mean_of_the_final_scores(count):
    light, panel = np.random.default_rng(count).random((2, count))
    to_panel = np.arange(count) % 2 == 0
    verdicts = [
        verdict(first, 1.0, *((second, 1.0) if goes_on else ()))
        for first, second, goes_on in zip(light, panel, to_panel, strict=True)
    ]
    final = [*np.where(to_panel, panel, light), RULE, RULE]
    assert row(count + 2, verdicts, drawn_for_panel=to_panel.sum()) == (fmean(final), ())


def test_the_panel_corrects_the_light_score_by_its_own_chance():
    verdicts = [verdict(0.6, 0.05)] * 70 + [verdict(0.6, 0.05, 0.5, 0.01)] * 30
    assert row(10_000, verdicts, drawn_for_panel=30) == (RULE + (400 - 300) / 10_000, ())


@pytest.mark.parametrize("others", [2, 40])
def test_a_panel_score_replaces_a_failed_light_call_exactly_once(others):
    verdicts = [verdict(0.6)] * others + [verdict(None, 1.0, 0.1, 1.0)]
    mean, _ = row(others + 1, verdicts, drawn_for_panel=1)
    assert mean == fmean([0.6] * others + [0.1])


def test_each_verdict_keeps_its_own_chance_when_the_budget_changes():
    verdicts = [verdict(0.5, 0.05)] * 20 + [verdict(0.5, 0.5)] * 20
    assert row(1000, verdicts) == (RULE + (400 + 40) * 0.1 / 1000, ())


def test_a_correction_goes_to_its_own_match():
    sums = DecisionSums(decisions=2, rule_score=0.8, drawn_for_light=1)
    corrected, _ = corrected_sums([(sums, [verdict(0.9)]), (sums, [verdict(0.1)])])
    assert corrected == pytest.approx([1.3, 0.5])


def simulate(seed, matches, per_match, answered=1.0, panel_bias=0.0, **budgets):
    """Whether the corrected and the rules' interval each hold the judge-everything mean.

    Half of the decisions are ambiguous. The light judge scores those 0.25 above the rules, by an
    amount that differs between matches, and the panel adds `panel_bias` to the 40% of high impact.
    """
    rng = np.random.default_rng(seed)
    config = JudgeConfig(url="http://127.0.0.1:8080/v1", model="biased", **budgets)
    shape = (matches, per_match)
    ambiguous, high = rng.random(shape) < 0.5, rng.random(shape) < 0.4
    rule = np.where(ambiguous, 0.4, 0.75) + rng.normal(0, 0.04, (matches, 1))
    light = np.clip(rule + rng.normal(0.25, 0.08, (matches, 1)) + rng.normal(0, 0.15, shape), 0, 1)
    panel = np.clip(light + rng.normal(panel_bias, 0.08, shape), 0, 1)
    truth = np.where(ambiguous, np.where(high, panel, light), rule).mean()

    scores = [DecisionScore(overall=0, correctness=0.35, impact=impact) for impact in (0.1, 0.9)]
    found = [(DecisionSums(per_match, total), []) for total in rule.sum(axis=1)]
    places = zip(*np.argwhere(ambiguous).T.tolist(), high[ambiguous].tolist(), strict=True)
    for match, turn, is_high in places:
        if drawn := draw(f"{seed}/{match}/{turn}", scores[is_high], config):
            sums, verdicts = found[match]
            sums.drawn_for_light += 1
            sums.drawn_for_panel += drawn.panel_chance is not None
            first, second = (
                tier[match, turn] if rng.random() < answered else None for tier in (light, panel)
            )
            second = second if drawn.panel_chance else None
            verdicts.append(verdict(first, drawn[0], second, drawn[1], rule[match, turn]))

    def covers(sums):
        low, high, _ = interval(sums, np.full(matches, float(per_match)), (0, 1), seed)
        return low <= truth <= high

    return covers(corrected_sums(found)[0]), covers(rule.sum(axis=1))


@pytest.mark.parametrize(
    "scenario",
    [
        # About 60 light verdicts. The panel's five are left out, which is safe as it has no bias.
        {"matches": 60, "per_match": 40},
        # Both tiers correct, and a fifth of all calls fail.
        {"matches": 60, "per_match": 20, "answered": 0.8, "panel_bias": -0.1}
        | {"budget": 0.3, "panel_budget": 0.2},
    ],
    ids=["default budgets", "both tiers"],
)
@pytest.mark.slow
def test_the_interval_covers_what_judging_everything_gives(scenario):
    runs = [simulate(seed, **scenario) for seed in range(300)]
    corrected, rules_only = np.mean(runs, axis=0)
    print(f"covered: {corrected:.1%} corrected, {rules_only:.1%} on rules alone")
    assert corrected >= 0.9
    assert rules_only < 0.05
