import numpy as np
from rapidfuzz.distance import Levenshtein

from gh_stream.metrics.actions import action_codes
from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats, Ints


class SequenceCoherence(Metric):
    """1 minus the normalized edit distance between the window's two halves of actions.

    With an odd number of actions the last is left out, so that the halves can be equal.
    """

    name = "sequence_coherence"
    needs = ("action",)
    unit = "similarity"
    bounds = (0.0, 1.0)
    better = "higher"
    diagnostic = True
    piece_steps = 4096  # an edit distance has no running form; longer windows average their pieces

    def per_step(self, steps: Steps) -> Floats:
        return action_codes(steps)

    def summarize(self, terms: Floats, starts: Ints, stops: Ints) -> Floats:
        known = ~np.isnan(terms[:, 0])
        if not known.all():
            place = np.concatenate([[0], np.cumsum(known)])
            starts, stops = place[starts], place[stops]
        actions = _symbols(terms[known, 0])
        halves = (stops - starts) // 2
        distances = [
            Levenshtein.distance(actions[at : at + half], actions[at + half : at + 2 * half])
            for at, half in zip(starts.tolist(), halves.tolist(), strict=True)
        ]
        counts = np.where(halves > 0, stops - starts, 0)
        return np.column_stack([(1 - distances / np.maximum(halves, 1)) * counts, counts])


def _symbols(codes: Floats) -> bytes | list[int]:
    """The codes as small integers: bytes where they fit, since those compare fastest."""
    small = codes.astype(np.uint8)
    if np.array_equal(small, codes):
        return small.tobytes()
    distinct, ranks = np.unique(codes, return_inverse=True)
    return ranks.astype(np.uint8).tobytes() if len(distinct) <= 256 else list(ranks.tolist())
