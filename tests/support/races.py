"""A made-up game whose win chance is known: a random walk, won by the side on which it ends."""

import numpy as np
from scipy.stats import norm

from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame, pack_columns
from gh_stream.records.identity import EpisodeKey

GAME = "race"


def races(seed, count, weak=(), fields=("lead",), names="AB", first=0, steps=60, slip=0.5):
    """Two frames a match. The first agent slips back on the steps in `weak`, which count from 1.

    `win_chance` is the true one between equal agents, and `noise` is a `lead` that says nothing.
    """
    rng, frames = np.random.default_rng(seed), []
    for number in range(first, first + count):
        moves = rng.normal(size=steps) - slip * np.isin(np.arange(1, steps + 1), weak)
        for seat, (agent, own) in enumerate(zip(names, (moves, -moves), strict=True)):
            lead = own.cumsum() - own
            known = {
                "lead": lead,
                "noise": rng.normal(1, size=steps).cumsum() if "noise" in fields else None,
                "win_chance": norm.cdf(lead / np.sqrt(np.arange(steps, 0, -1)))
                if "win_chance" in fields
                else None,
                "reward": own,
            }
            columns = {name.replace("noise", "lead"): known[name] for name in fields}
            frames.append(
                Frame(
                    EpisodeKey(GAME, "", str(number), agent, str(seat)),
                    np.arange(steps).tobytes(),
                    *pack_columns(columns),
                    opponent=names[1 - seat],
                    outcome=None if "reward" in fields else "win" if own.sum() > 0 else "loss",
                    end="terminated",
                )
            )
    return Envelope(frames)
