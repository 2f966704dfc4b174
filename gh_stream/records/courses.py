"""An episode's course: how it stood at fixed steps, and what each event gained or cost it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from gh_stream.records.frame import Floats, Ints

MOST_STRETCHES = 10
STRETCH_LENGTHS = [digit * 10**power for power in range(9) for digit in (1, 2, 5)]
# How many steps lie before each mark. Stretches of any of those lengths begin at marks, and yet an
# episode of a million steps has under a hundred.
MARKS: Ints = np.unique(np.outer(STRETCH_LENGTHS, np.arange(MOST_STRETCHES + 1)))
NO_EVENT = ""


class Course(msgspec.Struct, array_like=True, gc=False):
    """A series has a float64 for each mark that the episode reached, or is empty."""

    lead: bytes = b""  # these two are the latest that the log gave
    win_chance: bytes = b""
    reward: bytes = b""  # so far
    chance_by_event: dict[str, float] = {}
    reward_by_event: dict[str, float] = {}


pack_course = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Course).decode
_NO_COURSE = Course()


def unpack_course(data: bytes) -> Course:
    return _decode(data) if data else _NO_COURSE


def as_matrix(series: Sequence[bytes]) -> Floats:
    """A row for each series and a column for each mark, with NaN where one has no value."""
    sizes = np.array([len(each) // 8 for each in series], np.int64)
    matrix = np.full((len(series), sizes.max(initial=1)), np.nan)
    matrix[np.arange(matrix.shape[1]) < sizes[:, None]] = np.frombuffer(b"".join(series), "<f8")
    return matrix
