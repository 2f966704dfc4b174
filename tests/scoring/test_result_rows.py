"""A row of results takes a short way through SCORE, which must change nothing."""

import random

import numpy as np
import pytest

from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame, pack_columns
from gh_stream.records.identity import EpisodeKey
from gh_stream.scoring import Scorer
from gh_stream.state import State
from tests.support.play import rows_of

CHOICES = {
    "outcome": [None, "win", "loss", "draw"],
    "end": ["terminated", "terminated", "truncated", "abandoned"],
    "episode_return": [None, 0.0, -2.5],
    "episode_length": [None, 0, 7],
    "rank": [None, 1, 3],
    "labels": [{}, {"map": "ice", "hero": "x"}],
    "training_step": [None, 0, 50],
    "ended_at": [None, 1.7e9],
    **{name: ["", name] for name in ("opponent", "role", "seed", "team", "origin")},
}


def frames(rng):
    """Results, their repeats, and steps of the same episodes that come before or after them."""
    for _ in range(120):
        key = EpisodeKey(rng.choice("gh"), "", str(rng.randrange(40)), "a", "1")
        if rng.random() < 0.2:
            yield Frame(key, np.arange(3).tobytes(), *pack_columns({"reward": np.ones(3)}))
        else:
            yield Frame(key, **{name: rng.choice(values) for name, values in CHOICES.items()})


def scored(batches):
    scorer, totals, windows, letters = Scorer(parse_config({}), State()), [], [], []
    for batch in batches:
        out = scorer.apply([Envelope(batch)])
        totals += rows_of(out.totals)
        windows += [window for each in out.scores.windows for window in each.windows()]
        letters += out.dead_letters
    counts = {name: count for name, count in out.totals.progress.counts.items() if count}
    return totals, sorted(windows, key=lambda w: (w.episode, w.horizon)), letters, counts


@pytest.mark.parametrize("seed", range(5))
def test_it_gives_what_opening_and_ending_the_episode_gives(seed):
    given = list(frames(random.Random(seed)))
    batches = [given[start : start + 30] for start in range(0, len(given), 30)]
    opened = [[each for f in batch for each in (Frame(f.episode), f)] for batch in batches]
    short_way = scored(batches)
    assert short_way == scored(opened)
    assert sum(each.steps == 0 and bool(each.sums) for each in short_way[0]) > 10
