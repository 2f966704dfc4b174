"""Gather whole episodes into the tables that a source yields."""

from collections import Counter
from collections.abc import Mapping, Sequence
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

    def add(self, facts: dict[str, Any], time: float | None = None, **steps: Sequence[Any]) -> None:
        """One episode, with a value a step for each field. Every call names the same ones.

        `time` is the Unix time at which it was played, where its steps have a clock of their own.
        """
        size = len(next(iter(steps.values())))
        if size:
            self._add_rows(facts, list(range(1, size + 1)), steps)
        if time is not None or not size:
            whole = {"episode_length": size}
            self._add_rows(
                facts | whole, [None], {name: [None] for name in steps} | {"timestamp": [time]}
            )

    def take(self) -> pa.Table:
        """The episodes added since the last call."""
        if not self._facts:
            return pa.table({})
        episode = np.repeat(np.arange(len(self._sizes)), self._sizes)
        table = pa.Table.from_struct_array(pa.array(self._facts)).take(episode)
        for name, values in {"step_id": self._step_ids, **self._steps}.items():
            values += [None] * (len(episode) - len(values))
            table = table.append_column(name, pa.array(values))
        if not any(self._step_ids):  # results without their moves say nothing of length
            table = table.drop_columns("episode_length")
        self._clear()
        return table.select([at for at, kind in enumerate(table.schema.types) if kind != pa.null()])

    def _add_rows(
        self, facts: dict[str, Any], step_ids: list[int | None], steps: Mapping[str, Sequence[Any]]
    ) -> None:
        for name, values in steps.items():
            column = self._steps.setdefault(name, [])
            column += [*[None] * (len(self._step_ids) - len(column)), *values]
        self._facts.append(facts)
        self._sizes.append(len(step_ids))
        self._step_ids += step_ids

    def _clear(self) -> None:
        self._facts: list[dict[str, Any]] = []
        self._sizes: list[int] = []
        self._step_ids: list[int | None] = []
        self._steps: dict[str, list[Any]] = {}


def most_common(counts: Counter[str]) -> str:
    """The commonest few for a warning, each with its count."""
    named = "; ".join(f"{name} ({count})" for name, count in counts.most_common(_NAMED))
    return named + (f"; and {len(counts) - _NAMED} more" if len(counts) > _NAMED else "")
