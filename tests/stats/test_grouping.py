import numpy as np
import pytest

from gh_stream.stats.grouping import first_rows, group

SIZE = 1000
COLUMNS = {
    "equal": np.full(SIZE, 7),
    "distinct": np.random.default_rng(0).permutation(SIZE),
    "few": np.random.default_rng(1).integers(5, size=SIZE),
    "equal at the ends": np.r_[0, np.arange(SIZE - 2) % 400, 0],
}


@pytest.mark.parametrize("kind", [np.int64, np.float64, object])
@pytest.mark.parametrize("second", COLUMNS)
@pytest.mark.parametrize("first", COLUMNS)
def test_groups_are_numbered_as_a_dict_numbers_them(first, second, kind):
    pairs = list(zip(COLUMNS[first].tolist(), COLUMNS[second].tolist(), strict=True))
    numbers = {}
    expected = [numbers.setdefault(pair, len(numbers)) for pair in pairs]
    found = group(COLUMNS[first].astype(kind), COLUMNS[second].astype(kind))
    assert found.tolist() == expected
    assert first_rows(found).tolist() == [pairs.index(pair) for pair in numbers]
