"""Where windows start and stop. Positions are rows of a table that holds many episodes."""

from typing import NamedTuple

import numpy as np

from gh_stream.config.horizons import HorizonConfig
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.spans import rows_in

OPENS, CLOSES = 1, 2
_FAR = 2**62


class EventSpans(NamedTuple):
    """Stretches of steps that no window crosses, by episode and then in order."""

    episode: Ints
    start: Ints
    next_window: Ints  # the start of its first window that is not yet cut
    stop: Ints  # as far as it is known
    complete: Bools  # a flag has put an end to it


class Spans(NamedTuple):
    event: Ints
    start: Ints
    stop: Ints


def marks(horizon: HorizonConfig, steps: Steps) -> Floats | float:
    """For each step, whether it opens an event, closes one, both or neither."""
    if horizon.events:
        starts, ends = steps.flagged(horizon.events.start), steps.flagged(horizon.events.end)
        was_open = steps.latest("open", np.where(ends, 0.0, np.where(starts, 1.0, np.nan))) == 1
        opens, closes = starts & ~was_open, ends & (starts | was_open)
        return (OPENS * opens + CLOSES * closes).astype(np.float64)
    if horizon.strategy == "equal" or horizon.is_whole_episode or not steps.flag_names:
        return 0.0
    return OPENS * steps.began(steps.flag_names).astype(np.float64)


def find_events(
    marked: Floats,
    bounds: Ints,
    done: Ints,
    ready: Ints,
    inside: Ints,
    start: Ints,
    next_window: Ints,
) -> EventSpans:
    """The events that open from each episode's row `done` up to `ready`, and those that run on.

    `inside` lists the episodes that are in an event; `start` and `next_window` are those events'.
    """
    rows = np.flatnonzero(marked > 0)
    owners = np.searchsorted(bounds, rows, side="right") - 1
    fresh = (rows >= done[owners]) & (rows < ready[owners])
    rows, owners = rows[fresh], owners[fresh]
    kinds = marked[rows].astype(np.int64)
    opening = kinds & OPENS > 0
    opens, closes = rows[opening], rows[kinds & CLOSES > 0]

    episode = np.concatenate([inside, owners[opening]])
    since = np.concatenate([done[inside], opens])
    is_new = np.arange(len(episode)) >= len(inside)
    next_open = np.append(opens, _FAR)[np.searchsorted(opens, since + is_new)]
    after_close = np.append(closes, _FAR)[np.searchsorted(closes, since)] + 1
    limit = ready[episode]
    events = EventSpans(
        episode,
        np.concatenate([start, opens]),
        np.concatenate([next_window, opens]),
        np.minimum(np.minimum(next_open, after_close), limit),
        (next_open < limit) | (after_close <= limit),
    )
    order = np.argsort(episode, kind="stable")
    return EventSpans._make(column[order] for column in events)


def cut(events: EventSpans, length: int, stride: int, with_tail: Bools) -> tuple[Spans, Ints]:
    """Every window that now fits, in order, and where each event's next one will start.

    Events marked `with_tail` also get one shorter window, for the steps that are left uncovered.
    """
    full = np.maximum((events.stop - events.next_window - length) // stride + 1, 0)
    next_window = events.next_window + full * stride
    overlap = np.where(next_window > events.start, max(length - stride, 0), 0)
    tail = next_window + overlap
    counts = full + (with_tail & (tail < events.stop))

    event = np.repeat(np.arange(len(counts)), counts)
    rank = rows_in(0, counts)
    start = np.where(rank < full[event], events.next_window[event] + rank * stride, tail[event])
    return Spans(event, start, np.minimum(start + length, events.stop[event])), next_window
