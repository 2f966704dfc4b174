import numpy as np
import pytest
from scipy import stats

from gh_stream.analysis.findings.lengths import distribution
from gh_stream.records.envelope import Envelope
from tests.support.fading import REWARDS, details_of, frame, full_report

SIDE_BY_SIDE = [{"name": "short", "length": 20, "metrics": ["reward_rate"]}]
RETURNS = [*SIDE_BY_SIDE, {"name": "long", "length": "full", "metrics": ["episode_return"]}]


def test_the_curve_is_the_mean_at_each_place():
    rewards = np.random.default_rng(0).normal(size=(40, 200))
    curve = details_of(full_report(map(frame, range(40), rewards), SIDE_BY_SIDE)).curve
    by_place = rewards.reshape(40, 10, 20).mean(axis=2).T
    assert [point.starts for point in curve] == [(at, at + 19) for at in range(0, 200, 20)]
    for point, means in zip(curve, by_place, strict=True):
        assert point.mean == pytest.approx(means.mean())
        assert point.ci == pytest.approx(
            stats.ttest_1samp(means, 0).confidence_interval(), abs=0.015
        )


def test_worst_and_typical_windows_name_their_steps():
    rewards = np.tile(np.arange(9.0)[:, None], 100)  # match m scores m throughout
    rewards[7, 40:60] = -5
    frames = (frame(f"m{m}", own, first_step=1000) for m, own in enumerate(rewards))
    details = details_of(full_report(frames, SIDE_BY_SIDE))
    assert [(w.match_id, w.value) for w in details.worst] == [
        *(("m7", -5), ("m0", 0), ("m1", 1), ("m2", 2), ("m3", 3))
    ]
    assert (details.worst[0].first_step, details.worst[0].last_step) == (1040, 1059)
    assert [w.match_id for w in details.typical] == ["m4", "m3", "m5", "m2", "m6"]


def test_lower_is_better_turns_worst_around():
    frames = [frame(m, np.zeros(40), timestamp=np.arange(40) * (m + 1.0)) for m in range(6)]
    full = full_report(frames, [{"name": "h", "length": 20, "metrics": ["decision_latency"]}])
    assert [w.value for w in details_of(full, "decision_latency").worst] == [6, 5, 4, 3, 2]


@pytest.mark.parametrize(("slope", "reading"), [(3, "agree"), (-3, "disagree"), (0, "unclear")])
def test_correlation_with_the_outcome_is_spearmans(slope, reading):
    rng = np.random.default_rng(1)
    levels = rng.normal(size=80)
    won = slope * levels + rng.normal(size=80) > 0
    full = full_report(frame(m, np.full(40, levels[m]), won=bool(won[m])) for m in range(80))
    (link,) = details_of(full).correlations
    assert link.value == pytest.approx(stats.spearmanr(levels, won).statistic)
    assert (link.metric, link.matches, link.reading) == ("win_rate", 80, reading)
    assert link.ci[0] < link.value < link.ci[1]
    said = [one.text for one in full.findings]
    assert len(said) == (reading == "disagree")
    assert all("better on short reward_rate are worse on long win_rate" in text for text in said)


def test_horizons_that_rank_two_agents_in_opposite_ways_are_said_to_disagree():
    rng = np.random.default_rng(2)
    frames = [
        frame(f"{agent}{m}", rng.normal(level, 1, 40), agent, won=bool(rng.random() < chance))
        for agent, level, chance in (("greedy", 2, 0.1), ("patient", 1, 0.9))
        for m in range(40)
    ]
    (finding,) = full_report(frames).findings
    assert "greedy is ahead of patient on short reward_rate, and behind on long" in finding.text


@pytest.mark.parametrize(("between_sd", "variance"), [(0.05, "within"), (0.6, "between")])
def test_a_wide_interval_says_where_its_variance_lies(between_sd, variance):
    rng = np.random.default_rng(3)
    rewards = rng.normal(rng.normal(0, between_sd, (300, 1)), 2, (300, 100))
    wide = details_of(full_report(map(frame, range(300), rewards))).wide_interval
    assert wide.variance == f"{variance} matches"
    assert wide.between_share == pytest.approx(between_sd**2 / (between_sd**2 + 0.04), abs=0.12)


def test_the_matches_that_it_asks_for_reach_the_aim():
    def win_rate(matches):
        return full_report(frame(m, [0.0], won=m % 2 == 0) for m in range(matches))

    wide = details_of(win_rate(100), "win_rate").wide_interval
    assert 100 + wide.more_matches == pytest.approx((1.96 * 0.5 / 0.05) ** 2, rel=0.05)
    assert details_of(win_rate(400), "win_rate").wide_interval is None


@pytest.mark.parametrize("max_windows", [100_000, 150])
def test_batching_and_order_change_nothing(max_windows):
    rng = np.random.default_rng(4)
    frames = [
        frame(m, rng.normal(size=rng.integers(50, 400)), "ab"[m % 2], m % 3 == 0) for m in range(60)
    ]
    whole = full_report(frames, max_windows=max_windows)
    starts, ends = zip(*(each.split(int(rng.integers(1, 50))) for each in frames), strict=True)
    # The order in which matches begin says which is the latest, so only their ends are reordered.
    batches = [
        Envelope(list(side[at : at + 7])) for side in (starts, ends[::-1]) for at in range(0, 60, 7)
    ]
    pieces = full_report(None, max_windows=max_windows, batches=batches)
    assert pieces.format("json", True) == whole.format("json", True)
    assert details_of(whole).sampled_windows == (150 if max_windows == 150 else None)


def test_a_sample_still_finds_the_fade_and_the_very_worst_window():
    rewards = np.random.default_rng(5).normal(np.linspace(1, 0, 1000), 1, (30, 1000))
    rewards[11, 500:520] = -9
    details = details_of(full_report(map(frame, range(30), rewards), REWARDS, max_windows=300))
    assert details.sampled_windows == 300
    assert details.fade.fades
    assert (details.worst[0].match_id, details.worst[0].first_step) == ("11", 500)


def test_an_endless_episode_gets_a_curve_without_intervals():
    full = full_report([frame(0, np.repeat([1.0, 0.0], 15_000))], RETURNS)
    details = details_of(full)
    assert [(point.mean, point.ci) for point in details.curve] == [(1, None)] * 5 + [(0, None)] * 5
    assert len(details.typical) == 5
    assert details_of(full, "episode_return").worst[0].value == 15_000


def test_lengths_are_counted_once_each():
    lengths = distribution(np.array([5, 20, 20, 20, 16]))
    assert lengths.quartiles == (5, 16, 20, 20, 20)
    assert [bar for bar in lengths.histogram if bar[2]] == [(5, 6, 1), (15, 16, 1), (19, 20, 3)]


def test_two_peaks_are_told_from_one():
    rng = np.random.default_rng(6)
    one_peak = [rng.integers(1, 200, 300), rng.geometric(0.02, 300), rng.poisson(40, 300)]
    one_peak.append(np.r_[np.full(280, 20), rng.integers(1, 20, 20)])  # full windows, and tails
    assert [distribution(lengths).two_peaks for lengths in one_peak] == [None] * 4
    peaks = distribution(np.r_[rng.poisson(20, 200), rng.poisson(150, 100)]).two_peaks
    assert peaks == pytest.approx((20, 150), rel=0.1)


def test_warnings_name_their_cause_and_clean_data_has_none():
    def warnings(lengths, reward, horizons=RETURNS):
        frames = (frame(m, [reward] * (n - 1) + [1.0]) for m, n in enumerate(lengths))
        return full_report(frames, horizons).warnings

    assert warnings([200] * 30, 0.5) == []
    (sparse,) = warnings([200] * 30, 0.0)
    assert "too sparse for `short`" in sparse and "90% score 0" in sparse
    (peaks,) = warnings([40, 400] * 15, 0.5)
    assert "`long` episodes have two peaks" in peaks and "near 40 and 400 steps" in peaks
    (few,) = warnings([200] * 12, 0.5)
    assert "`long` has too few episodes" in few and "about 18 more matches" in few
    (overlap,) = warnings([200] * 30, 0.5, [SIDE_BY_SIDE[0] | {"stride": 5}])
    assert "overlap by more than half" in overlap
