"""However steps are batched, the windows and scores are those of the plain reference."""

import random

import pytest

from gh_stream.config.loading import parse_config
from gh_stream.metrics import BUILT_IN
from tests.support import reference
from tests.support.play import (
    chunks,
    envelope,
    interleave,
    random_episode,
    score_batches,
    with_chances,
)

ON_ANY_WINDOW = [name for name, metric in BUILT_IN.items() if not metric.whole_episode_only]
GOALS = {"start": ["goal_start"], "end": ["goal_reached", "hit"]}


def random_horizons(rng):
    def sized():
        return {"length": rng.randint(1, 25), "stride": rng.randint(1, 30)}

    cuts = [
        {"strategy": "equal", **sized()},
        {"strategy": "hybrid", **sized()},
        {"strategy": "hybrid", "events": GOALS, **sized()},
        {"strategy": "event"},
        {"strategy": "event", "events": GOALS},
    ]
    horizons = [
        {"name": f"h{i}", "tail": rng.choice(["keep", "drop"]), **cut}
        | {"metrics": rng.sample(ON_ANY_WINDOW, rng.choice([1, 4, len(ON_ANY_WINDOW)]))}
        for i, cut in enumerate(cuts)
    ]
    whole = [name for name in BUILT_IN if name != "sequence_coherence" or rng.random() < 0.3]
    return [*horizons, {"name": "whole", "length": "full", "metrics": whole}]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_any_batching_gives_the_windows_of_the_reference(seed):
    rng = random.Random(seed)
    horizons = random_horizons(rng)
    config = parse_config({"horizons": horizons, "block_steps": rng.choice([64, 10_000])})
    lengths = [1, 2, rng.randint(3, 40), rng.randint(40, 90), rng.choice([100, 256, 560])]
    episodes = [random_episode(rng, f"m{i}", length) for i, length in enumerate(lengths)]
    episodes = [with_chances(rng, steps) if rng.random() < 0.7 else steps for steps in episodes]

    at_once = score_batches(config, [[envelope(steps) for steps in episodes]])

    expected = {
        (steps[0]["match_id"], horizon["name"], start): (steps[start : start + length], scores)
        for steps in episodes
        for horizon in horizons
        for (start, length), scores in reference.score(steps, horizon).items()
    }
    assert at_once[0].keys() == expected.keys()
    for place, window in at_once[0].items():
        steps, scores = expected[place]
        extent = (len(steps), steps[0]["step_id"], steps[-1]["step_id"])
        assert (window.length, window.first_step, window.last_step) == extent
        assert window.scores == {name: pytest.approx(s, abs=1e-7) for name, s in scores.items()}

    for most_steps, most_envelopes, restart in [(10, 8, False), (90, 1, True)]:
        envelopes = [envelope(some) for some in chunks(rng, interleave(rng, episodes), most_steps)]
        batches = chunks(rng, envelopes, most_envelopes)
        assert score_batches(config, batches, restart) == at_once  # to the last bit
