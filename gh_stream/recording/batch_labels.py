"""What a batch says of the matches that begin, and who has won those that end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gh_stream.recording.batch_track import Labelling
from gh_stream.recording.batch_values import names_by_environment, names_by_seat, shaped
from gh_stream.recording.values import to_labels, to_whole_number
from gh_stream.records.frame import Floats, Objects
from gh_stream.records.slots import boxed
from gh_stream.records.spans import objects

_BY_SEAT = {"agents": "agent", "roles": "role", "teams": "team"}
_BY_ENVIRONMENT = ("opponent", "seed", "training_step", "labels")
LABELS = (*_BY_SEAT, *_BY_ENVIRONMENT)


def relabelled(old: Labelling, changes: Mapping[str, Any], size: int, seats: int) -> Labelling:
    """None takes a label away. With two seats, each is the other's opponent."""
    facts = dict(old.facts)
    for name, value in changes.items():
        if name not in LABELS:
            raise TypeError(f"a batch's episodes have no {name!r}; use {', '.join(LABELS)}")
        if value is None and name != "agents":
            facts.pop(_BY_SEAT.get(name, name), None)
        elif name in _BY_SEAT:
            facts[_BY_SEAT[name]] = names_by_seat(name, value, size, seats)
        else:
            by_environment = _by_environment(name, value, size)
            facts[name] = np.broadcast_to(by_environment[:, None], (size, seats))
    if "agents" in changes and not facts["agent"].astype(np.bool_).all():
        raise ValueError("each of agents needs a name")
    if seats == 2:
        facts["opponent"] = facts["agent"][:, ::-1]
    return Labelling(facts)


def _by_environment(name: str, value: Any, size: int) -> Objects:
    if name == "training_step":
        if not np.ndim(value):
            return np.broadcast_to(boxed(to_whole_number(value, 0, 2**53)), size)
        steps = shaped(name, value, (size,)).tolist()
        return objects(to_whole_number(step, 0, 2**53) for step in steps)
    if name != "labels":
        return names_by_environment(name, value, size)
    if not isinstance(value, Mapping):
        raise TypeError("labels must map names to text, or to arrays of it")
    columns = [names_by_environment(str(key), each, size).tolist() for key, each in value.items()]
    rows = list(zip(*columns, strict=True)) or [()] * size
    # An environment whose value is empty does not have that label.
    distinct = {
        row: to_labels({key: text or None for key, text in zip(value, row, strict=True)}, {})
        for row in set(rows)
    }
    return objects(map(distinct.__getitem__, rows))


def placed_by_return(returns: Floats, teams: Objects | None) -> tuple[Floats, Floats]:
    """Each seat's points, and its rank where there are more than two sides. A row is a match.

    A team's return is the mean of its players'. Where all sides have the same, they have drawn.
    """
    is_mate = np.broadcast_to(
        np.eye(returns.shape[1], dtype=np.bool_), (len(returns), *returns.shape[1:] * 2)
    )
    if teams is not None:
        is_mate = is_mate | ((teams[:, :, None] == teams[:, None, :]) & (teams != "")[:, None, :])
    players = is_mate.sum(axis=2)
    means = np.where(is_mate, returns[:, None, :], 0.0).sum(axis=2) / players
    rank = 1 + ((means[:, None, :] > means[:, :, None]) / players[:, None, :]).sum(axis=2).round()
    sides = (1 / players).sum(axis=1, keepdims=True).round()
    points = np.where((rank == 1).all(axis=1, keepdims=True), 0.5, rank == 1)
    is_known = np.isfinite(returns).all(axis=1, keepdims=True) & (sides > 1)
    return np.where(is_known, points, np.nan), np.where(is_known & (sides > 2), rank, np.nan)
