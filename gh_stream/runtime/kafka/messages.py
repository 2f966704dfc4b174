"""Results as messages that each fit Kafka's limit on size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from gh_stream.limits import MAX_MESSAGE_BYTES
from gh_stream.records.judging import REVIEW, Review
from gh_stream.records.scores import SCORES, Scores, WindowScores
from gh_stream.records.totals import TOTALS, Totals
from gh_stream.records.totals_batch import TotalsBatch
from gh_stream.records.versioned import Format

T = TypeVar("T")


def totals_messages(totals: Totals) -> list[bytes]:
    """In order, with `progress` last: it must not count steps whose totals have not come yet."""
    return [] if totals == Totals() else list(_fit(totals, TOTALS, _divide_totals))


def scores_messages(scores: Scores) -> list[bytes]:
    return [] if scores == Scores() else list(_fit(scores, SCORES, _divide_scores))


def review_message(review: Review) -> bytes:
    (message,) = _fit(review, REVIEW, _shorten_review)
    return message


def _fit(record: T, encoding: Format[T], divide: Callable[[T], list[T]]) -> Iterator[bytes]:
    message = encoding.encode(record)
    if len(message) <= MAX_MESSAGE_BYTES:
        yield message
        return
    parts = divide(record)
    if record in parts:
        raise ValueError(f"a {encoding.name} message of {len(message)} bytes can't be divided")
    for part in parts:
        yield from _fit(part, encoding, divide)


def _halves(items: list[T]) -> list[list[T]]:
    middle = len(items) // 2
    return [half for half in (items[:middle], items[middle:]) if half]


def _divide_totals(totals: Totals) -> list[Totals]:
    if len(totals.verdicts) == 1 and totals == Totals(verdicts=totals.verdicts):
        return [Totals(verdicts=[replace(totals.verdicts[0], answers=[])])]  # its scores stay
    part = partial(Totals, position=totals.position)
    return [
        *(part(batches=half) for half in _halves(_divisible(totals.batches))),
        *(part(players=half) for half in _halves(totals.players)),
        *(Totals(verdicts=half) for half in _halves(totals.verdicts)),
        *([Totals(progress=totals.progress)] if totals.progress else []),
    ]


def _divisible(batches: list[TotalsBatch]) -> list[TotalsBatch]:
    """A single batch as its two halves."""
    if len(batches) != 1:
        return batches
    halves = np.array_split(np.arange(len(batches[0])), 2)
    return [batches[0].take(rows) for rows in halves if len(rows)]


def _divide_scores(scores: Scores) -> list[Scores]:
    if len(scores.windows) == 1 and not scores.decisions:
        (windows,) = scores.windows
        middle = len(windows.arrays()[0]) // 2
        return [Scores([_take(windows, rows)]) for rows in (slice(middle), slice(middle, None))]
    return [
        *(Scores(windows=half) for half in _halves(scores.windows)),
        *(Scores(decisions=half) for half in _halves(scores.decisions)),
    ]


def _take(windows: WindowScores, rows: slice) -> WindowScores:
    places, values, weights = (array[rows].copy() for array in windows.arrays())
    kept, places[:, 0] = np.unique(places[:, 0], return_inverse=True)
    return replace(
        windows,
        episodes=[windows.episodes[index] for index in kept],
        places=places.tobytes(),
        values=values.tobytes(),
        weights=weights.tobytes(),
    )


def _shorten_review(review: Review) -> list[Review]:
    """The judge loses the older half of the longer record."""
    public, own = review.public_record, review.own_knowledge
    if sum(map(len, public)) >= sum(map(len, own)):
        return [replace(review, public_record=public[(len(public) + 1) // 2 :])]
    return [replace(review, own_knowledge=own[(len(own) + 1) // 2 :])]
