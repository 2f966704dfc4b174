"""The interface of a metric."""

from collections.abc import Collection
from math import inf
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from gh_stream.metrics.steps import Steps
from gh_stream.records.figures import Better
from gh_stream.records.frame import Bools, Floats, Ints


class Windows(NamedTuple):
    """One entry a window. All but `length` are NaN unless the window is a whole episode."""

    length: Ints
    match_score: Floats  # 1 for a win, 0.5 for a draw and 0 for a loss
    stated_return: Floats  # from a log that keeps episodes and no steps
    stated_length: Floats
    rank: Floats  # the final place, 1 being best
    seconds: Floats  # from its beginning to its end, by the game's clock


class Metric(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Gives each window a value and a weight, or no value. Its fields are its settings.

    Most metrics define only `per_step`: a window's value is then the mean over the steps that have
    one, and its weight is their number.

    >>> class Speed(Metric):
    ...     name = "speed"
    ...     needs = ("extras.speed",)
    ...     unit = "m/s"
    ...     better = "higher"
    ...
    ...     def per_step(self, steps):
    ...         return steps["extras.speed"]
    """

    name: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()  # step fields; "a|b" is either
    unit: ClassVar[str] = ""
    bounds: ClassVar[tuple[float, float]] = (-inf, inf)
    better: ClassVar[Better] = None
    # True where a random or stuck agent tops it, or it follows the machine's load. It then has no
    # say in a verdict, a drop or a loss weight unless the config names it.
    diagnostic: ClassVar[bool] = False
    revision: ClassVar[int] = 1  # raise it when the meaning changes: old figures are set aside

    whole_episode_only: ClassVar[bool] = False
    terms: ClassVar[int] = 1  # numbers that `per_step` gives for each step
    # A window with no set length is summarized this many steps at a time, and the pieces merged.
    piece_steps: ClassVar[int] = 256

    def bounds_given(self, fields: Collection[str]) -> tuple[float, float]:
        """Narrower bounds, where the settings or the fields that the steps have allow them."""
        return self.bounds

    def per_step(self, steps: Steps) -> Floats:
        """A row of `terms` numbers for each step; NaN where the step has no value."""
        return np.empty((len(steps), 0))

    def conclude(self, terms: Floats, last_rows: Ints, match_score: Floats) -> None:
        """Fill in terms that depend on the result, in the last rows of episodes that have ended."""

    def settle(self, terms: Floats, bounds: Ints, ended: Bools) -> Ints:
        """Fill in terms that depend on later steps, and return the rows that must wait for more.

        Episode `i` has the rows from `bounds[i]` to `bounds[i + 1]`.
        """
        return np.empty(0, np.int64)

    def summarize(self, terms: Floats, starts: Ints, stops: Ints) -> Floats:
        """A row of numbers for each span of rows. By default each term's sum and count."""
        return sums_and_counts(terms, starts, stops)

    def merge(self, earlier: Floats, later: Floats) -> Floats:
        """The summaries of spans that are each two spans joined."""
        return earlier + later

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        """Each window's value and weight. NaN, or a weight of 0, is no value."""
        return summaries[:, 0] / summaries[:, 1], summaries[:, 1]


def sums_and_counts(terms: Floats, starts: Ints, stops: Ints) -> Floats:
    """For each span of rows and each column: the sum of what is not NaN, then its count."""
    edges = np.column_stack([starts, stops]).ravel()
    summaries = np.empty((len(starts), 2 * terms.shape[1]))
    values = np.zeros(len(terms) + 1)  # reduceat needs a row at the last stop
    for term in range(terms.shape[1]):
        values[:-1] = terms[:, term]
        missing = np.isnan(values)
        counts = stops - starts
        if missing.any():
            values[missing] = 0.0
            counts = counts - np.add.reduceat(missing, edges, dtype=np.int64)[::2]
        summaries[:, 2 * term] = np.add.reduceat(values, edges)[::2]
        summaries[:, 2 * term + 1] = counts
    return summaries


def unmet_needs(metric: Metric, fields: Collection[str]) -> list[str]:
    return [need for need in metric.needs if not any(f in fields for f in need.split("|"))]
