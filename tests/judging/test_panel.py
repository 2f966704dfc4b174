import pytest

from gh_stream.judging.panel import calls_for, make_judgement
from gh_stream.records.judging import Answer
from tests.support.fake_judge import review


@pytest.mark.parametrize(
    ("models", "seated"), [([], "mmm"), (["a", "b"], "aba"), (["a", "b", "c"], "abc")]
)
def test_the_panel_has_three_distinct_seats(models, seated):
    light, *panel = calls_for(review(panel=True), "m", models)

    assert (light.tier, light.model) == ("light", "m")
    assert "".join(seat.model for seat in panel) == seated
    assert len(set(panel)) == 3
    assert calls_for(review(), "m", models) == [light]


@pytest.mark.parametrize(
    ("scores", "median", "agreement"),
    [
        ([0.9, 0.2, 0.8], 0.8, 0.3),
        ([0.0, 0.0, 0.0], 0.0, 1.0),
        ([0.9, None, 0.7], 0.8, 0.8),
        ([None, 0.7, None], None, None),
    ],
)
def test_the_panel_gives_its_median_if_two_answer(scores, median, agreement):
    answers = [Answer(tier="panel", model="m", score=score) for score in scores]
    verdict = make_judgement(review(panel=True), [Answer(tier="light", model="m"), *answers])

    assert verdict.light_score is None
    assert (verdict.panel_score, verdict.agreement) == pytest.approx((median, agreement))
