"""Expected values are worked out by hand, or come from judging every decision."""

from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import DecisionScore, Judgement, ScoredDecision
from gh_stream.records.totals import DecisionSums
from gh_stream.stats.bootstrap import interval
from gh_stream.stats.correction import TierBiases, correct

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


def corrected(decisions, verdicts, drawn=None, for_panel=(0, 0), open_to=None):
    """One match whose decisions all have the rule score 0.4. `for_panel` is drawn, and open."""
    sums = DecisionSums(
        decisions,
        decisions * RULE,
        drawn_for_light=len(verdicts) if drawn is None else drawn,
        drawn_for_panel=for_panel[0],
        open_to_light=decisions if open_to is None else open_to,
        open_to_panel=for_panel[1],
    )
    return correct([(sums, verdicts)], TierBiases.of([verdicts]))


def mean(decisions, *arguments, **settings):
    return pytest.approx(corrected(decisions, *arguments, **settings).sums[0] / decisions)


def test_rules_alone_keep_their_mean_and_interval():
    found = corrected(10, [], open_to=0)
    assert (found.sums[0], found.notes, found.widen(RULE, (0.3, 0.5))) == (4, (), (0.3, 0.5))


@pytest.mark.parametrize("failed", [0, 10])
def test_five_judgements_stand_for_all_that_could_have_been_drawn(failed):
    verdicts = [verdict(0.9, 0.05)] * 5 + [verdict(None, 0.05)] * failed
    assert mean(1000, verdicts, open_to=600) == 0.7
    [note] = corrected(1000, verdicts, open_to=600).notes
    assert note == "corrected by the light judge, which scored 5 of 600 decisions"


def test_with_fewer_in_the_whole_game_a_row_keeps_its_rule_score_and_says_so():
    found = corrected(100, [verdict(0.9, 0.05)] * 4, open_to=54)
    assert (found.sums[0], found.widen(RULE, (0.3, 0.5))) == (pytest.approx(40), (0.3, 0.5))
    assert found.notes[0].startswith("not corrected by the light judge") and not found.is_judged


@pytest.mark.parametrize("own", [0, 2, 4])
def test_an_agent_with_few_judgements_is_put_on_the_scale_of_the_others(own):
    agents = [[verdict(0.7, 0.05)] * count for count in (own, 6, 9, 3, 7)]
    sums = DecisionSums(100, 100 * RULE, drawn_for_light=own, open_to_light=100)
    found = correct([(sums, agents[0])], TierBiases.of(agents))
    assert found.sums[0] == pytest.approx(70) and found.is_judged
    assert 0.02 < found.error < 0.2


def test_the_error_is_that_of_a_sample_from_a_finite_population():
    scores = np.random.default_rng(0).random(400)
    found = corrected(1000, [verdict(score, 0.4) for score in scores])
    expected = stats.t.ppf(0.975, 399) * stats.sem(scores) * np.sqrt(1 - 0.4)
    assert found.error == pytest.approx(expected, rel=0.01)


def test_an_audit_stands_for_the_confident_and_a_census_for_itself():
    verdicts = [verdict(0.9)] * 100 + [verdict(0.1, 0.025)] * 5
    assert mean(300, verdicts) == (100 * 0.9 + 200 * 0.1) / 300


def test_a_judgement_that_overtakes_its_totals_is_not_scaled_down():
    assert mean(40, [verdict(0.9)] * 40, drawn=35, open_to=35) == 0.9


def test_totals_that_count_only_the_drawn_are_still_corrected():
    assert mean(1000, [verdict(0.9, 0.05)] * 30, open_to=0) == 0.7


@pytest.mark.parametrize("count", [3, 90])
def test_a_finished_census_is_the_plain_mean_of_the_final_scores(count):
    light, panel = np.random.default_rng(count).random((2, count))
    to_panel = np.arange(count) % 2 == 0
    verdicts = [
        verdict(first, 1.0, *((second, 1.0) if goes_on else ()))
        for first, second, goes_on in zip(light, panel, to_panel, strict=True)
    ]
    found = corrected(count, verdicts, for_panel=[to_panel.sum()] * 2)
    assert found.sums[0] == pytest.approx(np.where(to_panel, panel, light).sum())
    assert (found.notes, found.error) == ((), 0)


def test_the_panel_corrects_the_light_score_of_those_of_high_impact():
    verdicts = [verdict(0.6, 0.05)] * 70 + [verdict(0.6, 0.05, 0.5, 0.01)] * 30
    assert mean(10_000, verdicts, for_panel=(30, 3_000)) == 0.6 - 0.1 * 0.3


@pytest.mark.parametrize("others", [2, 40])
def test_a_panel_score_replaces_a_failed_light_call_exactly_once(others):
    verdicts = [verdict(0.6)] * others + [verdict(None, 1.0, 0.1, 1.0)]
    assert mean(others + 1, verdicts, for_panel=(1, 1)) == fmean([0.6] * others + [0.1])


def test_a_correction_goes_to_its_own_match():
    sums = DecisionSums(decisions=2, rule_score=0.8, drawn_for_light=1, open_to_light=1)
    found = correct([(sums, [verdict(0.9)]), (sums, [verdict(0.1)])], TierBiases())
    assert found.sums == pytest.approx([1.3, 0.5])


def simulate(seed, matches, per_match, answered=1.0, panel_bias=0.0, **budgets):
    """Whether the corrected and the rules' interval each hold the judge-everything mean.

    Half of the decisions are ambiguous. The light judge scores those 0.25 above the rules, and the
    others 0.1 below, by an amount that differs between matches. The panel adds `panel_bias` to the
    40% of the ambiguous that have a high impact.
    """
    rng = np.random.default_rng(seed)
    config = JudgeConfig(url="http://127.0.0.1:8080/v1", model="biased", **budgets)
    shape = (matches, per_match)
    ambiguous = rng.random(shape) < 0.5
    high = ambiguous & (rng.random(shape) < 0.4)
    rule = np.where(ambiguous, 0.4, 0.75) + rng.normal(0, 0.04, (matches, 1))
    bias = np.where(ambiguous, 0.25, -0.1) + rng.normal(0, 0.08, (matches, 1))
    light = np.clip(rule + bias + rng.normal(0, 0.15, shape), 0, 1)
    panel = np.clip(light + rng.normal(panel_bias, 0.08, shape), 0, 1)
    truth = np.where(high, panel, light).mean()

    found = [
        (DecisionSums(per_match, total, open_to_light=per_match, open_to_panel=count), [])
        for total, count in zip(rule.sum(axis=1), high.sum(axis=1), strict=True)
    ]
    lots, chances = rng.random(shape), np.where(ambiguous, config.budget, config.audit)
    for match, turn in np.argwhere(lots < chances).tolist():
        sums, verdicts = found[match]
        goes_on = bool(high[match, turn] and lots[match, turn] < config.panel_budget)
        sums.drawn_for_light += 1
        sums.drawn_for_panel += goes_on
        first, second = (
            tier[match, turn] if rng.random() < answered else None for tier in (light, panel)
        )
        of_panel = (second, config.panel_budget) if goes_on else (None, None)
        verdicts.append(verdict(first, chances[match, turn], *of_panel, rule[match, turn]))

    def ci(sums):
        return interval(sums, np.full(matches, float(per_match)), (0, 1), 0)[:2]

    fixed = correct(found, TierBiases.of([[each for _, own in found for each in own]]))
    if not fixed.is_judged:
        return None
    intervals = fixed.widen(fixed.sums.mean() / per_match, ci(fixed.sums)), ci(rule.sum(axis=1))
    return [low <= truth <= high for low, high in intervals]


SCENARIOS = {
    "a small contest": {"matches": 18, "per_match": 12, "panel_bias": -0.1},
    "a biased panel": {"matches": 60, "per_match": 40, "panel_bias": -0.1},
    "many matches": {"matches": 300, "per_match": 40, "panel_bias": -0.1},
    "failing calls": {"matches": 60, "per_match": 20, "answered": 0.8, "panel_bias": -0.1}
    | {"budget": 0.3, "panel_budget": 0.2},
}


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.slow
def test_the_interval_covers_what_judging_everything_gives(scenario):
    runs = [simulate(seed, **SCENARIOS[scenario]) for seed in range(300)]
    runs = [run for run in runs if run]  # the others say that they are not corrected
    assert len(runs) > 260
    covered, rules_only = np.mean(runs, axis=0)
    print(f"{scenario}, {len(runs)} runs: {covered:.1%} corrected, {rules_only:.1%} on rules alone")
    assert covered >= 0.93
    assert rules_only < 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spread", "gamed", "slope"), [(0, 0, 1), (0.1, 0, 1), (0.05, -0.4, 1), (0, 0, 0)]
)
def test_a_borrowed_correction_covers_what_judging_everything_gives(spread, gamed, slope):
    """Eight agents make 60 decisions each. The judge's bias differs between them by `spread`.

    With a `slope` of 0, the judge's scores have nothing to do with those of the rules.
    """
    rng, covered, errors = np.random.default_rng(0), [], []
    for _ in range(200):
        biases = rng.normal(0.15, spread, 8) + np.eye(8)[0] * gamed
        rules = np.where(rng.random((8, 60)) < rng.uniform(0.2, 0.6, (8, 1)), 0.7, 0.3)
        noise = rng.normal(0, 0.15, (8, 60))
        scores = np.clip(RULE + slope * (rules - RULE) + biases[:, None] + noise, 0, 1)
        agents = [
            [verdict(scores[a, at], 0.05, rule=rules[a, at]) for at in np.flatnonzero(drawn)]
            for a, drawn in enumerate(rng.random((8, 60)) < 0.05)
        ]
        of_all = TierBiases.of(agents)
        for own, by_rules, verdicts in zip(scores, rules.sum(axis=1), agents, strict=True):
            if len(verdicts) < 5:
                sums = DecisionSums(60, by_rules, drawn_for_light=len(verdicts), open_to_light=60)
                found = correct([(sums, verdicts)], of_all)
                covered.append(abs(found.sums[0] / 60 - own.mean()) <= found.error)
                errors.append(found.error)
    print(f"{len(covered)} rows: {fmean(covered):.1%} covered, within {fmean(errors):.2f}")
    assert fmean(covered) >= 0.93 and fmean(errors) < 0.25
