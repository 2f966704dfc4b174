"""The Nash mixture of a symmetric zero-sum game, by the double oracle method."""

from collections.abc import Callable

import numpy as np

from gh_stream.records.frame import Floats


def nash_mixture(leads_of: Callable[[int], Floats], first: int) -> Floats:
    """A weight for each player, such that no player beats the mixture.

    `leads_of` gives one player's expected lead over each. The mixture begins as the player `first`,
    and takes in the best reply to it until there is none, so only a few players are asked about.

    >>> leads = np.array([[0, 1, -1, 1], [-1, 0, 1, 1], [1, -1, 0, 1], [-1, -1, -1, 0]])
    >>> nash_mixture(leads.__getitem__, 3).round(2).tolist()
    [0.33, 0.33, 0.33, 0.0]
    """
    players, leads, weights = [first], leads_of(first)[None], np.ones(1)
    while True:
        against_each = weights @ leads
        reply = int(against_each.argmin())
        if against_each[reply] > -1e-9 or reply in players:
            break
        players.append(reply)
        leads = np.vstack([leads, leads_of(reply)])
        weights = _equilibrium(leads[:, players])
    mixture = np.zeros(leads.shape[1])
    mixture[players] = weights
    return mixture


def _equilibrium(leads: Floats) -> Floats:
    """The value of a symmetric game is 0, so any mixture that loses to no player is one."""
    is_unbeaten = (leads >= 0).all(axis=1)
    if is_unbeaten.any():
        return is_unbeaten / is_unbeaten.sum()
    from scipy.optimize import linprog

    size = len(leads)
    found = linprog(np.zeros(size), -leads.T, np.zeros(size), np.ones((1, size)), [1])
    return found.x.clip(0) / found.x.clip(0).sum()
