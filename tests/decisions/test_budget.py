import pytest
from scipy.stats import binomtest

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.decisions.budget import Draw, draw, is_ambiguous
from gh_stream.records.judging import DecisionScore

IDS = [f"match-{number // 100}/{number % 100}" for number in range(20_000)]


def score(correctness=0.35, impact=0.9):
    return DecisionScore(overall=0.5, correctness=correctness, impact=impact)


def draws(decision_score, ids=IDS, **budgets):
    config = JudgeConfig(url="http://127.0.0.1:8080/v1", model="m", **budgets)
    return {each: drawn for each in ids if (drawn := draw(each, decision_score, config))}


@pytest.mark.parametrize(
    ("correctness", "expected"),
    [(0.2, False), (0.201, True), (0.799, True), (0.8, False), (0.7 + 0.1, False), (None, False)],
)
def test_the_ambiguous_band_leaves_out_its_ends(correctness, expected):
    assert is_ambiguous(score(correctness)) is expected


def test_default_budgets_draw_five_and_one_in_a_hundred():
    drawn = list(draws(score()).values())
    panel = drawn.count(Draw(0.05, 0.01))

    assert set(drawn) == {Draw(0.05, None), Draw(0.05, 0.01)}
    assert binomtest(len(drawn), len(IDS), 0.05).pvalue > 0.01
    assert binomtest(panel, len(IDS), 0.01).pvalue > 0.01


def test_a_larger_budget_keeps_the_decisions_already_paid_for():
    assert draws(score(), budget=0.05).keys() < draws(score(), budget=0.1).keys()


def test_the_panels_chance_is_capped_by_the_budget():
    assert set(draws(score(), budget=0.1, panel_budget=1).values()) == {Draw(0.1, 0.1)}


@pytest.mark.parametrize(("impact", "chance"), [(0.51, 1), (0.5, None), (None, None)])
def test_a_budget_of_one_draws_all_and_only_high_impact_goes_on(impact, chance):
    drawn = draws(score(impact=impact), IDS[:500], budget=1, panel_budget=1)
    assert list(drawn.values()) == [Draw(1, chance)] * 500


@pytest.mark.parametrize(
    ("budgets", "chance"), [({}, 0.025), ({"budget": 1}, 0.025), ({"audit": 1}, 0.05)]
)
def test_a_confident_decision_is_audited_within_the_budget(budgets, chance):
    drawn = list(draws(score(0.95), IDS[:5_000], **budgets).values())
    assert set(drawn) == {Draw(chance, None)}
    assert binomtest(len(drawn), 5_000, chance).pvalue > 0.01


def test_nothing_is_drawn_without_audit_budget_or_judge():
    assert not draws(score(0.95), IDS[:500], budget=1, audit=0)
    assert not draws(score(0.95), IDS[:500], budget=0)
    assert not draws(score(), IDS[:500], budget=0)
    assert draw("any", score(), JudgeConfig(budget=1)) is None
