"""Split episodes by their labels, such as by map."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from gh_stream.config.comparisons import SEATING
from gh_stream.config.mistakes import suggest
from gh_stream.errors import BadRecordError
from gh_stream.metrics.steps import LARGEST
from gh_stream.records.frame import Ints, Objects
from gh_stream.records.spans import objects
from gh_stream.records.spelling import read_number
from gh_stream.results.episodes import Episodes
from gh_stream.stats.grouping import group, rows_by_group

_BUILT_IN = ("agent", "opponent", "role", "seed", "team", "run_id")
_NAMES_SHOWN = 20


class Slice(NamedTuple):
    labels: dict[str, str]
    rows: Ints


def label_column(episodes: Episodes, name: str) -> Objects:
    """Each episode's value; empty where it has none."""
    given = objects(labels.get(name, "") for labels in episodes.labels.tolist())
    return getattr(episodes, name) if name in _BUILT_IN and not given.any() else given


def slices_of(episodes: Episodes, names: Sequence[str], limit: int) -> list[Slice]:
    """One for each combination of values, in their order. Past `limit`, the most played."""
    if not names:
        return []
    found = sorted(_every_slice(episodes, names), key=lambda each: list(each.labels.values()))
    kept = sorted(range(len(found)), key=lambda at: -len(found[at].rows))[:limit]
    return [found[at] for at in sorted(kept)]


def left_out(episodes: Episodes, names: Sequence[str], limit: int) -> Iterator[str]:
    """What `slices_of` leaves out, as warnings."""
    for name in names:
        has_value = label_column(episodes, name) != ""
        if not has_value.any():
            yield f"No episode has the label `{name}`{label_hint(episodes, name)}"
        elif not has_value.all():
            yield f"Episodes that lack the label `{name}` are in no slice"
    if names and sum(1 for _ in _every_slice(episodes, names)) > limit:
        yield (
            f"Slicing by {', '.join(names)} gives more than {limit:,} slices, so only the most "
            "played are shown. `limits.slices` raises that"
        )


def unknown_conditions(episodes: Episodes, conditions: Sequence[str]) -> Iterator[str]:
    for name in conditions:
        if name not in SEATING and not any(name in own for own in episodes.labels.tolist()):
            hint = label_hint(episodes, name, SEATING)
            yield f"`watch.conditions` names `{name}`, and no episode has that label{hint}"


def unknown_covariates(episodes: Episodes, covariates: Sequence[str]) -> Iterator[str]:
    for name in covariates:
        texts = {own.get(name, "") for own in episodes.labels.tolist()} - {""}
        if not texts:
            hint = label_hint(episodes, name, ())
            yield f"`watch.covariates` names `{name}`, and no episode has that label{hint}"
        elif wrong := sorted(text for text in texts if isnan(number_in(text))):
            yield (
                f"`watch.covariates` names `{name}`, and some of its values are no number, such as "
                f"{wrong[0]!r}. Their matches are not adjusted for it"
            )


def number_in(label: str) -> float:
    """NaN where the label's text is no finite number."""
    try:
        number = read_number(label)
    except BadRecordError:
        return nan
    return number if abs(number) < LARGEST else nan


def unknown_labels(episodes: Episodes, key: str, names: Iterable[str]) -> Iterator[str]:
    """A warning for each of the labels that this key of the config names, and no episode has."""
    for name in names:
        if not label_column(episodes, name).any():
            hint = label_hint(episodes, name)
            yield f"`{key}` names `{name}`, and no episode has that label{hint}"


def label_hint(episodes: Episodes, name: str, built_in: Sequence[str] = _BUILT_IN) -> str:
    """The end of a message about a label that no episode has."""
    known = {*built_in, *(key for labels in episodes.labels.tolist() for key in labels)}
    return "" if name in known else f". {suggest(name, sorted(known)[:_NAMES_SHOWN])}"


def _every_slice(episodes: Episodes, names: Sequence[str]) -> Iterator[Slice]:
    columns = [label_column(episodes, name) for name in names]
    labelled = np.flatnonzero(np.logical_and.reduce([column != "" for column in columns]))
    for rows in rows_by_group(group(*(c[labelled] for c in columns))):
        values = (column[labelled[rows[0]]] for column in columns)
        yield Slice(dict(zip(names, values, strict=True)), labelled[rows])
