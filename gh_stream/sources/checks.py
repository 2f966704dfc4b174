"""Notice where a log's ids seem to mean something else than ours do, and say so."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame

log = logging.getLogger(__name__)


def with_doubts(envelopes: Iterable[Envelope]) -> Iterator[Envelope]:
    """Passes on sorted envelopes, in which each match's frames follow one another."""
    clashes = 0
    pairs: Counter[str] = Counter()
    seats: list[Frame] = []
    for envelope in envelopes:
        for frame in envelope.frames:
            clashes += _clashes(frame)
            if seats and seats[0].episode.match != frame.episode.match:
                pairs[_kind_of_pair(seats)] += 1
                seats = []
            if frame.end and len(seats) < 3:
                seats.append(frame)
        yield envelope
    pairs[_kind_of_pair(seats)] += 1
    if clashes:
        log.warning(
            "%d steps have the ids of an earlier step but other values, and are left out as "
            "repeats. Map the column that tells their episodes apart to `run_id` or `agent`",
            clashes,
        )
    if pairs["alike"] and pairs["opposed"]:
        log.warning(
            "Agents that share a match or episode id count as having played each other, yet in %d "
            "such matches both won or both lost. If they played apart, matchups and ratings are "
            "wrong: map their `agent` column to `run_id` too",
            pairs["alike"],
        )


def _clashes(frame: Frame) -> int:
    """How many steps repeat the id of the one before, and not its values."""
    ids = frame.ids()
    rows = np.flatnonzero(ids[1:] == ids[:-1])
    differs = np.zeros(len(rows), bool)
    if len(rows):
        for name, values in frame.arrays().items():
            if name != "timestamp":  # a step that is sent again may be stamped again
                same = np.isclose(values[rows], values[rows + 1], atol=0, equal_nan=True)
                differs |= ~same.reshape(len(rows), -1).all(axis=1)
    return int(differs.sum())


def _kind_of_pair(seats: list[Frame]) -> str:
    """For two agents that nothing but an id puts in one match."""
    if len(seats) != 2 or any(seat.opponent or seat.role for seat in seats):
        return ""
    one, other = seats
    if one.episode.agent == other.episode.agent or {one.outcome, other.outcome} - {"win", "loss"}:
        return ""
    return "alike" if one.outcome == other.outcome else "opposed"
