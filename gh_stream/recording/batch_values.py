"""Copy the arrays that a batched game hands over, and check their shapes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gh_stream.limits import MAX_EXTRAS, MAX_FLAG_NAMES, MAX_VECTOR_WIDTH
from gh_stream.recording.values import TooWideError, to_array
from gh_stream.records.columns import SCALAR_NAMES, VECTOR_NAMES, action_code, action_names
from gh_stream.records.frame import EXTRAS_PREFIX, SCALAR_COLUMNS, Bools, Floats, Objects
from gh_stream.records.identity import POINTS, as_flag, as_name
from gh_stream.records.spans import objects
from gh_stream.records.step import as_outcome

Shape = tuple[int, ...]
_NUMBER_FIELDS = ("timestamp", "potential_reward", "lead", "win_chance", "resources", "luck")
_VECTOR_FIELDS = ("state", "action_prob", "action_logits", "action_values")
STEP_FIELDS = (*_NUMBER_FIELDS, *_VECTOR_FIELDS, *VECTOR_NAMES, "extras", "event_flag")


class StepValues(NamedTuple):
    """A row for each player who may have moved."""

    columns: dict[str, NDArray[Any]]  # by a frame's names for them
    flags: dict[str, Bools]
    action_names: set[str]


def shaped(field: str, value: Any, *shapes: Shape) -> NDArray[Any]:
    """As an array of one of these shapes. One value for all is spread over the first."""
    array = to_array(value)
    if not array.ndim:
        return np.broadcast_to(array, shapes[0])
    if array.shape not in shapes:
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ValueError(f"{field} has the shape {array.shape}, and this batch needs {wanted}")
    return array


def add_field(values: StepValues, field: str, value: Any, shape: Shape) -> None:
    """`shape` is that of one number for each player who may have moved."""
    if field == "extras":
        if not isinstance(value, Mapping) or len(value) > MAX_EXTRAS:
            raise ValueError(f"extras must map up to {MAX_EXTRAS} names to arrays")
        for name, each in value.items():
            column = as_name(f"{EXTRAS_PREFIX}{name}", "a name")
            values.columns[column] = _numbers(shaped(column, each, shape, (*shape, 1)).ravel())
    elif field == "event_flag":
        values.flags.update(_flags(value, shape))
    elif field in SCALAR_COLUMNS and field not in VECTOR_NAMES:
        values.columns[field] = _numbers(shaped(field, value, shape, (*shape, 1)).ravel())
    else:
        _add_vectors(values, field, _rows(field, value, shape))


def _add_vectors(values: StepValues, field: str, rows: NDArray[Any]) -> None:
    """Of a field that may also be one number a step, or for an action a name."""
    if field in VECTOR_NAMES and rows.ndim == 1 and rows.dtype.kind in "UO":
        names = rows.tolist()
        values.action_names.update(action_names(names))
        codes = (action_code(each) if isinstance(each, str) else each for each in names)
        values.columns[field] = np.array(list(codes), np.float64)
    elif rows.ndim == 1 and field in (*VECTOR_NAMES, *SCALAR_NAMES):
        values.columns[SCALAR_NAMES.get(field, field)] = _numbers(rows)
    else:
        fits_single = np.can_cast(rows.dtype, np.float32)
        vectors = _numbers(rows.reshape(len(rows), -1), np.float32 if fits_single else np.float64)
        values.columns[VECTOR_NAMES.get(field, field)] = vectors


def _rows(field: str, value: Any, shape: Shape) -> NDArray[Any]:
    """A number or a vector for each player. The parts of a mapping go in the order of its keys."""
    if isinstance(value, Mapping):
        parts = [_rows(field, value[key], shape) for key in sorted(value, key=str)]
        rows = np.column_stack(parts)
    elif (array := to_array(value)).shape[: len(shape)] != shape:
        raise ValueError(f"{field} has the shape {array.shape}, which must begin with {shape}")
    else:
        rows = array.reshape(np.prod(shape), -1) if array.ndim > len(shape) else array.ravel()
    if rows.size > len(rows) * MAX_VECTOR_WIDTH:
        raise TooWideError
    return rows


def _numbers(array: NDArray[Any], dtype: type = np.float64) -> NDArray[Any]:
    """A copy, as a frame spells it: NaN stands for an absent value there, so it becomes +inf."""
    numbers: NDArray[Any] = np.array(array, dtype)
    if array.dtype.kind == "f" and np.isnan(numbers.max(initial=0)):
        numbers[np.isnan(numbers)] = np.inf
    return numbers


def _flags(value: Any, shape: Shape) -> dict[str, Bools]:
    """From a mask for each flag's name, or from a name for each player, with "" for none."""
    if not isinstance(value, Mapping):
        names = shaped("event_flag", value, shape)
        value = {name: names == name for name in set(names.ravel().tolist()) if name}
    if len(value) > MAX_FLAG_NAMES:
        raise ValueError(f"{len(value)} different event flags; the limit is {MAX_FLAG_NAMES}")
    masks = {as_flag(name): shaped(f"flag {name}", mask, shape) for name, mask in value.items()}
    return {name: np.array(mask, np.bool_).ravel() for name, mask in masks.items() if mask.any()}


def points_of(outcomes: NDArray[Any]) -> Floats:
    """From "win", "loss" and "draw", or from 1, 0 and 0.5. NaN is no outcome."""
    if outcomes.dtype.kind in "UO":
        words = outcomes.ravel().tolist()
        points = {word: POINTS[as_outcome(str(word)) if word else None] for word in set(words)}
        return np.array([points[word] for word in words], np.float64).reshape(outcomes.shape)
    numbers = outcomes.astype(np.float64)
    if not (np.isin(numbers, (0, 0.5, 1)) | np.isnan(numbers)).all():
        raise ValueError('an outcome is "win", "loss" or "draw", or else 1, 0 or 0.5')
    return numbers


def names_by_seat(field: str, value: Any, size: int, seats: int) -> Objects:
    """A name for each environment and seat.

    They come as one for all, or as an entry a seat, which is a name or a name an environment. An
    array with a row for each environment will do too, where it can't be taken for that.
    """
    is_ragged = isinstance(value, Sequence) and len({np.shape(each) for each in value}) > 1
    if not is_ragged:
        array = to_array(value)
        if array.shape in ((), (seats,)) or array.shape == (size, seats) != (seats, size):
            return np.broadcast_to(_names(field, array), (size, seats))
        if seats == 1 and array.shape == (size,):
            return _names(field, array)[:, None]
    if len(value) != seats:
        raise ValueError(f"{field} needs an entry for each of {seats} seats, not {len(value)}")
    return np.column_stack([names_by_environment(field, each, size) for each in value])


def names_by_environment(field: str, value: Any, size: int) -> Objects:
    array = to_array(value)
    return np.broadcast_to(
        _names(field, shaped(field, array, (size,)) if array.ndim else array), size
    )


def _names(field: str, array: NDArray[Any]) -> Objects:
    values = array.ravel().tolist()
    names = {value: as_name(value, field) for value in set(values)}
    return objects(map(names.__getitem__, values)).reshape(array.shape)
