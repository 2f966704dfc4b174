"""Score episodes that are one frame with a result and no steps, without opening them."""

from collections.abc import Sequence

import numpy as np

from gh_stream.limits import MAX_LABELS
from gh_stream.records.frame import Frame
from gh_stream.records.identity import POINTS, EpisodeKey
from gh_stream.records.scores import Scores
from gh_stream.records.totals import EpisodeTotals, Status
from gh_stream.scoring.batching import fields_after
from gh_stream.scoring.episode_state import LAST_ID
from gh_stream.scoring.layouts import Layouts


def score_results(
    frames: Sequence[Frame], layouts: Layouts, scores: Scores
) -> dict[EpisodeKey, EpisodeTotals]:
    """The totals that opening and ending each would give. Their windows are added to `scores`."""
    by_game: dict[str, list[Frame]] = {}
    for frame in frames:
        by_game.setdefault(frame.episode.game, []).append(frame)
    totals: dict[EpisodeKey, EpisodeTotals] = {}
    for game, own in by_game.items():
        keys, begun = [frame.episode for frame in own], list(map(_totals, own))
        results = [(POINTS[f.outcome], f.episode_return, f.episode_length, f.rank) for f in own]
        for layout, scorer in layouts.of_new_episodes(game).items():
            if scorer.horizon.config.is_whole_episode:
                with np.errstate(all="ignore"):
                    found = scorer.score_stepless(keys, np.array(results, np.float64))
                if found:
                    scores.windows.append(layouts.in_full(found.windows))
                    for owner, sums in zip(found.owners, found.sums, strict=True):
                        begun[owner].sums[layout] = sums
        totals.update(zip(keys, begun, strict=True))
    return totals


def _totals(frame: Frame) -> EpisodeTotals:
    has_return = frame.episode_return is not None
    return EpisodeTotals(
        frame.episode,
        0,
        Status.ENDED,
        fields=fields_after((), (), False, bool(frame.outcome), has_return, bool(frame.rank)),
        opponent=frame.opponent,
        role=frame.role,
        seed=frame.seed,
        outcome=frame.outcome,
        rank=frame.rank,
        team=frame.team,
        labels=frame.labels and dict(sorted(frame.labels.items())[:MAX_LABELS]),
        training_step=frame.training_step,
        began_at=frame.ended_at,
        ended_at=frame.ended_at,
        origin=frame.origin,
        terminated=frame.end == "terminated",
        first_id=LAST_ID,
    )
