"""State in arrays. An open episode has a slot, which is its index in each of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Floats, Ints, Objects
from gh_stream.records.spans import bounds_of, objects, rows_in


def boxed(value: object) -> Objects:
    """A value that NumPy assigns whole to each of many cells, even if it is a tuple."""
    return objects([value]).reshape(())


class Slots:
    """Named arrays with an entry for each slot. A slot that is not in use holds the blanks.

    >>> slots = Slots(steps=0, reward=np.nan)
    >>> slots.reserve(np.array([1]))
    >>> slots["steps"][1] = 7
    >>> slots.clear(np.array([1]))
    >>> int(slots["steps"][1])
    0
    """

    def __init__(self, **blanks: Any) -> None:
        self.capacity = 0
        self._blanks: dict[str, NDArray[Any]] = {}
        self._arrays: dict[str, NDArray[Any]] = {}
        for name, blank in blanks.items():
            self.add(name, blank)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def add(self, name: str, blank: Any) -> None:
        """The blank's type is the array's. An array as a blank gives each slot that shape."""
        is_numeric = isinstance(blank, int | float | np.ndarray)
        self._blanks[name] = np.asarray(blank) if is_numeric else boxed(blank)
        self._arrays[name] = self._filled(name, self.capacity)

    def remove(self, name: str) -> NDArray[Any]:
        del self._blanks[name]
        return self._arrays.pop(name)

    def reserve(self, slots: Ints) -> None:
        """Make sure that the arrays reach to all of these slots."""
        if (needed := int(slots.max(initial=-1)) + 1) > self.capacity:
            old_capacity, self.capacity = self.capacity, max(needed, self.capacity * 3 // 2)
            for name, old in self._arrays.items():
                self._arrays[name] = self._filled(name, self.capacity)
                self._arrays[name][:old_capacity] = old

    def clear(self, slots: Ints) -> None:
        slots = slots[slots < self.capacity]
        for name, array in self._arrays.items():
            array[slots] = self._blanks[name]

    def _filled(self, name: str, size: int) -> NDArray[Any]:
        blank = self._blanks[name]
        return np.full((size, *blank.shape), blank, blank.dtype)


class RaggedRows:
    """For each slot, any number of rows of `width` numbers. Rows go in and out column by column.

    They all lie in one array, where each slot has a stretch with some room to spare. A slot that
    outgrows its stretch moves to the end, and the array is packed again when it is full.

    >>> rows, slots = RaggedRows(width=1, usual_rows=4), np.array([0, 1])
    >>> rows.append(slots, np.array([[1.0, 2.0, 3.0]]), np.array([1, 2]))
    >>> rows.append(slots, np.array([[4.0]]), np.array([1, 0]))
    >>> rows.read(slots)
    array([[1., 4., 2., 3.]])
    """

    def __init__(self, width: int, usual_rows: int) -> None:
        self._data = np.empty((width, 0))
        self._used = 0
        self._usual_rows = usual_rows
        self._stretches = Slots(start=0, size=0, room=0)

    def sizes(self, slots: Ints) -> Ints:
        self._stretches.reserve(slots)
        return self._stretches["size"][slots]

    def read(self, slots: Ints) -> Floats:
        sizes = self.sizes(slots)
        return self._data.take(rows_in(self._stretches["start"][slots], sizes), axis=1)

    def append(self, slots: Ints, columns: Floats, counts: Ints) -> None:
        sizes, stretches = self.sizes(slots), self._stretches
        needed = sizes + counts
        if (is_tight := needed > stretches["room"][slots]).any():
            needed_here = needed[is_tight]
            rooms = np.maximum(needed_here, np.minimum(4 * needed_here, self._usual_rows))
            self._move(slots[is_tight], np.where(rooms > self._usual_rows, rooms * 5 // 4, rooms))
        self._write(rows_in(stretches["start"][slots] + sizes, counts), columns)
        stretches["size"][slots] = needed

    def clear(self, slots: Ints) -> None:
        """The slots keep their room, until the array is next packed."""
        self._stretches["size"][slots[slots < self._stretches.capacity]] = 0

    def _move(self, slots: Ints, rooms: Ints) -> None:
        stretches = self._stretches
        stretches["room"][slots] = rooms
        is_full = self._used + rooms.sum() > self._data.shape[1]
        if is_full:
            stays = stretches["room"] > 0
            stays[slots] = False
            # An empty stretch that is larger than usual was some earlier episode's.
            is_idle = stays & (stretches["size"] == 0) & (stretches["room"] > self._usual_rows)
            stretches["room"][is_idle] = 0
            slots = np.flatnonzero(stretches["room"])
        old_data, sizes = self._data, stretches["size"][slots]
        old_rows = rows_in(stretches["start"][slots], sizes)
        bounds = bounds_of(stretches["room"][slots])
        if is_full:
            self._data, self._used = np.empty((len(old_data), bounds[-1] * 3 // 2)), 0
        stretches["start"][slots] = self._used + bounds[:-1]
        self._used += bounds[-1]
        new_rows = rows_in(stretches["start"][slots], sizes)
        for column, old_column in zip(self._data, old_data, strict=True):
            column[new_rows] = old_column[old_rows]

    def _write(self, rows: Ints, columns: Floats) -> None:
        for column, values in zip(self._data, columns, strict=True):
            column[rows] = values
