"""Gather whole episodes into the tables that a source yields."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

_ROWS_A_TABLE = 2**16
_NAMED = 4


class EpisodeRows:
    """For formats that keep a match in one place, such as a game's moves or a replay."""

    def __init__(self) -> None:
        self._clear()

    @property
    def is_full(self) -> bool:
        return len(self._step_ids) >= _ROWS_A_TABLE

    def add(self, facts: dict[str, Any], **steps: Sequence[Any]) -> None:
        """One episode, with a value a step for each field. Every call names the same ones."""
        size = len(next(iter(steps.values())))
        self._facts.append(facts | {"episode_length": None if size else 0})
        self._sizes.append(size or 1)
        self._step_ids += range(1, size + 1) if size else [None]
        for name, values in steps.items():
            self._steps.setdefault(name, []).extend(values if size else [None])

    def take(self) -> pa.Table:
        """The episodes added since the last call."""
        if not self._facts:
            return pa.table({})
        episode = np.repeat(np.arange(len(self._sizes)), self._sizes)
        table = pa.Table.from_pylist(self._facts).take(episode)
        if any(self._step_ids):
            for name, values in {"step_id": self._step_ids, **self._steps}.items():
                table = table.append_column(name, pa.array(values))
        else:  # results were kept without their moves, which says nothing of length
            table = table.drop_columns("episode_length")
        self._clear()
        return table.select([at for at, kind in enumerate(table.schema.types) if kind != pa.null()])

    def _clear(self) -> None:
        self._facts: list[dict[str, Any]] = []
        self._sizes: list[int] = []
        self._step_ids: list[int | None] = []
        self._steps: dict[str, list[Any]] = {}


def most_common(counts: Counter[str]) -> str:
    """The commonest few for a warning, each with its count."""
    named = "; ".join(f"{name} ({count})" for name, count in counts.most_common(_NAMED))
    return named + (f"; and {len(counts) - _NAMED} more" if len(counts) > _NAMED else "")
