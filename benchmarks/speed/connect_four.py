"""Connect Four in many environments at once, played by a small network, in NumPy."""

from collections.abc import Iterator

import numpy as np

ENVIRONMENTS = 4096
_COLUMNS, _ROWS, _HIDDEN = 7, 6, 128
_CELLS = _COLUMNS * _ROWS


def play(seed: int = 0) -> Iterator[dict[str, np.ndarray]]:
    """The arrays of each step, as `MatchBatch.step` takes them. A finished game starts anew."""
    rng, everyone = np.random.default_rng(seed), np.arange(ENVIRONMENTS)
    shapes = (2 * _CELLS, _HIDDEN), (_HIDDEN, _HIDDEN), (_HIDDEN, _COLUMNS)
    layers = [rng.normal(0, 1 / np.sqrt(n), (n, m)).astype(np.float32) for n, m in shapes]
    planes = np.zeros((ENVIRONMENTS, 2, _CELLS), np.float32)
    bitboards = np.zeros((ENVIRONMENTS, 2), np.int64)  # with a spare bit above each column
    heights = np.zeros((ENVIRONMENTS, _COLUMNS), np.int64)
    seat = rng.integers(2, size=ENVIRONMENTS)
    while True:
        seen = np.hstack([planes[everyone, seat], planes[everyone, 1 - seat]])
        logits = np.tanh(np.tanh(seen @ layers[0]) @ layers[1]) @ layers[2]
        weights = np.exp(logits) * (heights < _ROWS)
        probabilities = weights / weights.sum(axis=1, keepdims=True)
        action = (probabilities / rng.exponential(size=weights.shape)).argmax(axis=1)

        row = heights[everyone, action]
        planes[everyone, seat, action * _ROWS + row] = 1
        bitboards[everyone, seat] |= 1 << (action * (_ROWS + 1) + row)
        heights[everyone, action] += 1
        has_won = _has_four(bitboards[everyone, seat])
        is_over = has_won | (heights.sum(axis=1) == _CELLS)
        reward = np.where(seat[:, None] == [0, 1], 1, -1).astype(np.float32) * has_won[:, None]
        yield {
            "seat": seat,
            "action": action,
            "action_prob": probabilities,
            "reward": reward,
            "terminated": is_over,
        }
        planes[is_over] = bitboards[is_over] = heights[is_over] = 0
        seat = np.where(is_over, rng.integers(2, size=ENVIRONMENTS), 1 - seat)


def _has_four(boards: np.ndarray) -> np.ndarray:
    lines = np.zeros_like(boards)
    for shift in (1, _ROWS, _ROWS + 1, _ROWS + 2):
        pairs = boards & (boards >> shift)
        lines |= pairs & (pairs >> 2 * shift)
    return lines != 0
