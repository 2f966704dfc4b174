"""Which ended matches can count, live, without favouring short games."""

from collections.abc import Sequence

import numpy as np

from gh_stream.analysis.samples.table import Samples
from gh_stream.records.frame import Bools, Floats
from gh_stream.stats.censoring import fair_count, may_pass_over
from gh_stream.stats.grouping import rows_by_group
from gh_stream.stats.thresholds import STALLED_SECONDS


def settled(samples: Samples, clock: float) -> Bools:
    """An agent's matches count in the order they began, up to those that are still running.

    One that has stalled holds up no other. A match counts for all of its players, or for none.
    """
    is_ready = ~samples.is_running
    if is_ready.all():
        return is_ready
    holds_up = samples.is_running & (clock - samples.changed_at < STALLED_SECONDS)
    by_order = np.argsort(samples.order, kind="stable")
    by_order = by_order[samples.is_recorded[by_order]]
    for own in rows_by_group(samples.agent[by_order]):
        rows = by_order[own]
        is_new_match = np.diff(samples.order[rows], prepend=-1) > 0
        has_ended = ~samples.is_running[rows] & is_new_match
        is_ready[rows[fair_count(holds_up[rows] & is_new_match, has_ended) :]] = False
    return ~np.isin(samples.match, samples.match[~is_ready])


def held_up(samples: Samples, began: Floats, held_starts: Sequence[float]) -> Bools:
    """The samples that began after the running matches that have no rows, and so no `order`."""
    passed_over = int(may_pass_over(samples.match_count))
    if len(held_starts) <= passed_over:
        return np.zeros(len(samples), np.bool_)
    return np.isin(samples.match, samples.match[began >= held_starts[passed_over]])
