"""Work on many spans of one array at once, such as each episode's rows."""

from collections.abc import Iterable, Iterator

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints, Objects


def objects(values: Iterable[object]) -> Objects:
    """An array of these values, which stay whole even if they are tuples."""
    return np.fromiter(values, object)


def bounds_of(sizes: Ints) -> Ints:
    """Where spans of these sizes begin when they are laid end to end, and where the last stops.

    >>> bounds_of(np.array([2, 0, 3]))
    array([0, 2, 2, 5])
    """
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds


def rows_in(starts: Ints | int, sizes: Ints) -> Ints:
    """Every row of each span, one span after another.

    >>> rows_in(np.array([7, 0, 2]), np.array([2, 0, 3]))
    array([7, 8, 2, 3, 4])
    """
    bounds = bounds_of(sizes)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], sizes)


def as_matrices(starts: Ints, stops: Ints) -> Iterator[tuple[Ints, Ints, Bools]]:
    """Lay spans of about one size side by side, so that NumPy can work along each of them.

    It gives the chosen spans, a matrix of their rows, and a mask of the cells that lie inside
    their span. The other cells repeat the span's last row. Empty spans are left out.
    """
    sizes = stops - starts
    size_classes = np.frexp(sizes)[1]
    for size_class in np.unique(size_classes[sizes > 0]).tolist():
        chosen = np.flatnonzero(size_classes == size_class)
        places, own_sizes = np.arange(sizes[chosen].max()), sizes[chosen, None]
        yield chosen, starts[chosen, None] + np.minimum(places, own_sizes - 1), places < own_sizes


def running_sums(values: Floats, bounds: Ints) -> Floats:
    """The cumulative sum within each span. Values are added one by one, as in a plain loop.

    >>> running_sums(np.array([1.0, 2.0, 5.0, 1.0, 1.0]), np.array([0, 2, 5]))
    array([1., 3., 5., 6., 7.])
    """
    sums = np.empty_like(values)
    for _, rows, is_inside in as_matrices(bounds[:-1], bounds[1:]):
        sums[rows[is_inside]] = values[rows].cumsum(axis=1)[is_inside]
    return sums
