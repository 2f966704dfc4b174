"""Training runs as the unit of a comparison, where they differ by more than their matches do."""

import numpy as np

from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.stats.difference import Design, Difference
from gh_stream.stats.grouping import first_rows, group

# Lenient, since missing a spread between runs costs false verdicts, and imagining one costs little.
_SPREAD_ERROR_RATE = 0.1


def _sides(difference: Difference) -> Ints:
    """0 for a sample of A alone, 1 for one of B alone, and 2 for one of both."""
    samples = difference.samples
    return np.where(samples.design == Design.UNPAIRED, samples.cell % 2, 2)


def runs_differ(difference: Difference) -> bool:
    sides = _sides(difference)
    runs = np.unique(difference.samples.run * 3 + sides, return_inverse=True)[1]
    return is_spread_beyond_chance(difference.leads, difference.cell, runs, len(np.unique(sides)))


def is_spread_beyond_chance(values: Floats, cell: Ints, runs: Ints, sets: int) -> bool:
    """An analysis of variance: do runs lie further from their cells' means than by chance?

    The runs fall into so many `sets`, such as agents, which share no cell.
    """
    sizes = np.bincount(runs)
    between_freedom, within_freedom = len(sizes) - sets, len(runs) - len(sizes)
    if not between_freedom or not within_freedom:
        return False
    from scipy.special import fdtrc  # slow to import, and most logs have one run an agent

    residuals = values - np.bincount(cell, values)[cell] / np.bincount(cell)[cell]
    between = float((np.bincount(runs, residuals) ** 2 / sizes).sum())
    within = max(float(residuals @ residuals) - between, 1e-12 * between)
    if between <= 1e-20 * float(values @ values):
        return False
    ratio = between / between_freedom / (within / within_freedom)
    return bool(fdtrc(between_freedom, within_freedom, ratio) < _SPREAD_ERROR_RATE)


class ByRun:
    """The difference with each run weighing the same, and Welch's interval over the runs."""

    def __init__(self, difference: Difference) -> None:
        samples = difference.samples
        own = group(samples.cell, samples.run)
        evenly = np.ones((len(own), 3))
        evenly[:, :2] /= np.bincount(own)[own, None]
        self.difference = Difference(samples._replace(a=samples.a * evenly, b=samples.b * evenly))
        runs, sides = group(samples.run), _sides(difference)
        pulls = np.bincount(runs, self.difference.pulls)
        # A run that holds play of both agents is a pair, and is set beside other such runs.
        mixed = np.bincount(runs, sides != sides[first_rows(runs)][runs]) > 0
        kinds = np.where(mixed, 2, sides[first_rows(runs)])
        groups = [pulls[kinds == kind] for kind in np.unique(kinds)]
        counts = np.array([len(each) for each in groups])
        several = counts > 1
        self._error, self._freedom = np.inf, 1.0
        if several.any():
            variances = np.array([len(g) * g.var(ddof=1) for g in groups if len(g) > 1])
            # A lone run is taken to stray as far as one of the other agent's does.
            variances *= 1 + counts[several] * np.count_nonzero(~several) / several.sum()
            self._error = float(np.sqrt(variances.sum()))
            if self._error:
                shares = variances / variances.sum()  # whose squares can't overflow
                self._freedom = 1 / (shares**2 / (counts[several] - 1)).sum()

    def interval(self, error_rate: float = 0.05) -> Range | None:
        """None where each agent has one run."""
        if self._error == np.inf:
            return None
        from scipy.special import stdtrit

        reach = float(-stdtrit(self._freedom, error_rate / 2)) * self._error
        return self.difference.value - reach, self.difference.value + reach
