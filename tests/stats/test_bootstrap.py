from math import inf

import numpy as np
import pytest
from scipy import stats

from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame, pack_columns
from gh_stream.records.identity import EpisodeKey
from gh_stream.runtime.offline import run_stages
from gh_stream.stats import bootstrap
from gh_stream.stats.bootstrap import Sample, interval, intervals

ANY = (-inf, inf)


@pytest.mark.slow
def test_intervals_cover_the_truth_at_30_matches_that_differ():
    """Through both stages, with overlapping windows. Each agent is one trial; the truth is 0."""
    rng = np.random.default_rng(0)

    def match(agent, number):
        length = int(rng.integers(40, 120))
        rewards = rng.normal() + rng.normal(size=length)
        key = EpisodeKey("g", str(agent), str(number), str(agent), "e")
        columns = pack_columns({"reward": rewards})
        return Frame(key, np.arange(length).tobytes(), *columns, end="terminated")

    config = parse_config([{"name": "h", "length": 20, "stride": 10, "metrics": ["reward_rate"]}])
    frames = [match(agent, number) for agent in range(600) for number in range(30)]
    rows = run_stages([Envelope(frames)], config).report.rows
    assert len(rows) == 600
    assert 0.92 <= np.mean([row.ci[0] <= 0 <= row.ci[1] for row in rows]) <= 0.98


@pytest.mark.parametrize("wins", [0, 1, 17, 29, 30])
def test_wins_get_wilsons_interval(wins):
    found = interval((np.arange(30) < wins) * 1.0, np.ones(30), (0, 1), seed=0)
    expected = stats.binomtest(wins, 30).proportion_ci(method="wilson")
    assert found[:2] == pytest.approx(expected)


@pytest.mark.parametrize("count", [40, 5000])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, 1e-30), (0, 1e90)])
def test_normal_scores_get_about_students_interval_on_any_scale(count, offset, scale):
    values = offset + scale * stats.norm.ppf((np.arange(count) + 0.5) / count)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    found = interval(values, np.ones(count), ANY, seed=1)
    assert found[:2] == pytest.approx((low, high), rel=0, abs=0.06 * (high - low))


def test_skewed_scores_get_a_skewed_interval():
    values = stats.expon.ppf((np.arange(30) + 0.5) / 30)
    low, high, _ = interval(values, np.ones(30), ANY, seed=1)
    assert high - values.mean() > 1.2 * (values.mean() - low)


def test_one_odd_match_among_equals_gets_a_finite_interval():
    values = np.array([200.0] * 29 + [100.0])
    low, high, _ = interval(values, np.ones(30), ANY, seed=1)
    assert 100 < low < values.mean() < high < 200


def test_an_interval_is_the_same_whatever_is_resampled_beside_it(monkeypatch):
    rng = np.random.default_rng(0)
    samples = [Sample(np.ones(20), np.ones(20), (0, 1), 0)]
    for seed, size in enumerate([12, 300, 700] * 20):
        weights = rng.integers(1, 9, size).astype(float)
        samples.append(Sample(rng.exponential(size=size) * weights, weights, ANY, seed))
    samples.append(Sample(np.r_[5.0, np.zeros(29)], np.ones(30), ANY, 0))  # most resamples are flat
    together = intervals(samples)
    monkeypatch.setattr(bootstrap, "_remembered", {})
    assert together == [interval(*sample) for sample in samples]
    assert [each.method for each in together] == ["wilson", *["bootstrap"] * 60, "wilson"]
