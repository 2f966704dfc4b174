"""The match that each environment of a batch is playing, and what a step adds to it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gh_stream.limits import MAX_LABELS
from gh_stream.recording.batch_labels import placed_by_return
from gh_stream.recording.batch_track import (
    RUNNING,
    BatchTrack,
    Labelling,
    Matches,
    Moves,
    Rewards,
)
from gh_stream.recording.batch_values import StepValues
from gh_stream.recording.tracks import EpisodeTrack
from gh_stream.records.frame import ENDS, Bools, Floats, Ints
from gh_stream.records.frame_batch import FACTS
from gh_stream.records.identity import MatchKey
from gh_stream.records.slots import boxed
from gh_stream.stats.grouping import group, rows_by_group

_BYTES_A_STEP = 16  # beside its columns


class Results(NamedTuple):
    """Of the environments whose matches end. `points` and `rank` have a column for each seat."""

    environments: Ints
    end: Ints  # a place in `ENDS`
    points: Floats
    rank: Floats


class Environments:
    """Each array has an entry an environment, which is of its present match or else its last.

    A caller holds `track.lock` over all the calls of one step.
    """

    def __init__(self, first_match: MatchKey, size: int, seats: int, sample: float) -> None:
        self.track = BatchTrack(first_match, seats, self._running)
        self._seats, self._sample, self._rng = seats, sample, np.random.default_rng()
        self._is_playing, self._is_sampled, self._has_reward = np.zeros((3, size), np.bool_)
        self._number = np.zeros(size, np.int64)
        self._labelling = np.full(size, None, object)
        self._lengths = np.zeros((size, seats), np.int64)
        self._returns = np.zeros((size, seats))
        self._luck = np.full((size, seats), np.nan)

    def begin(self, is_active: Bools, labelling: Labelling) -> None:
        """Begin a match in those of the active environments that have none."""
        new = np.flatnonzero(is_active & ~self._is_playing)
        self._number[new] = self.track.next_match + np.arange(len(new))
        self.track.next_match += len(new)
        self._is_playing[new], self._has_reward[new] = True, False
        self._is_sampled[new] = self._rng.random(len(new)) < self._sample
        self._labelling[new] = labelling
        self._lengths[new] = self._returns[new] = 0
        if self._sample < 1:
            self._luck[new] = np.nan

    def add_facts(self, environment: int, told: EpisodeTrack) -> None:
        """Label one running match further. What it has already stays."""
        labelling = self._labelling[environment]
        facts = dict(labelling.facts)
        for name in ("team", "labels", "training_step"):
            known = facts[name][environment, 0] if name in facts else FACTS[name]
            given = getattr(told, name)
            value = given if known == FACTS[name] else known
            if name == "labels":
                value = dict(sorted((given | known).items())[:MAX_LABELS])
            if value != known:
                facts[name] = np.broadcast_to(boxed(value), self._lengths.shape)
                labelling = Labelling(facts)
        self._labelling[environment] = labelling

    def add_moves(
        self, values: StepValues, moved: Bools, rewards: Floats | None, takes_turns: bool
    ) -> int:
        """`moved` and `rewards` are by environment and seat. It returns the bytes that are kept."""
        cells = np.flatnonzero(moved & self._is_sampled[:, None] if self._sample < 1 else moved)
        environments, seats = np.divmod(cells, self._seats)
        rows = environments if takes_turns else cells

        def of_movers(column: NDArray[Any]) -> NDArray[Any]:
            return column if len(rows) == len(column) else column.take(rows, axis=0)

        columns = {name: of_movers(column) for name, column in values.columns.items()}
        if rewards is not None:
            columns["reward"] = rewards.ravel()[cells]
        flags = {name: of_movers(mask) for name, mask in values.flags.items()}
        episodes = self._number[environments] * self._seats + seats
        self.track.moves.append(Moves(episodes, self._lengths.ravel()[cells], columns, flags))
        self.track.action_names |= values.action_names
        self._lengths += moved
        if self._sample < 1 and "luck" in values.columns:
            self._add_luck(values.columns["luck"].reshape(len(moved), -1), moved)
        return len(cells) * _BYTES_A_STEP + sum(column.nbytes for column in columns.values())

    def _add_luck(self, luck: Floats, moved: Bools) -> None:
        """A match that sends no steps states their sum with its result."""
        is_added = moved & ~self._is_sampled[:, None] & np.isfinite(luck)
        self._luck = np.where(is_added, np.nan_to_num(self._luck) + luck, self._luck)

    def add_rewards(self, rewards: Floats, moved: Bools, is_active: Bools, ending: Ints) -> None:
        """Add to the returns, and note the rewards of the players who did not move."""
        if not is_active.all():
            rewards[~is_active] = 0.0
        with np.errstate(invalid="ignore"):
            self._returns += rewards
        self._has_reward |= is_active
        is_told = rewards != 0
        is_told[ending] = True  # a last reward of 0 says that the return is known
        environments, seats = np.divmod(np.flatnonzero(is_told & ~moved), self._seats)
        is_sampled = self._is_sampled[environments]
        environments, seats = environments[is_sampled], seats[is_sampled]
        if len(environments):
            episodes = self._number[environments] * self._seats + seats
            latest_steps = np.maximum(self._lengths[environments, seats] - 1, 0)
            self.track.rewards.append(Rewards(episodes, latest_steps, rewards[environments, seats]))

    def end(self, results: Results, highest_return_wins: bool = False) -> Matches:
        matches = self._matches(results)
        for own in rows_by_group(group(matches.labelling)) if highest_return_wins else ():
            teams = matches.labelling[own[0]].facts.get("team")
            undecided = own[np.isnan(matches.points[own]).all(axis=1)]
            own_teams = None if teams is None else teams[matches.environment[undecided]]
            points, rank = placed_by_return(matches.returns[undecided], own_teams)
            given_rank = matches.rank[undecided]
            matches.points[undecided] = points
            matches.rank[undecided] = np.where(np.isnan(given_rank), rank, given_rank)
        self.track.ended.append(matches)
        self._is_playing[results.environments] = False
        return matches

    def abandon(self, chosen: Bools | bool = True) -> None:
        """Give up the running matches of these environments."""
        with self.track.lock:
            self.end(self._without_results(chosen & self._is_playing, ENDS.index("abandoned")))

    def _running(self) -> Matches:
        return self._matches(self._without_results(self._is_playing, RUNNING))

    def _without_results(self, chosen: Bools, end: int) -> Results:
        environments = np.flatnonzero(chosen)
        points, rank = np.full((2, len(environments), self._seats), np.nan)
        return Results(environments, np.full(len(environments), end), points, rank)

    def _matches(self, results: Results) -> Matches:
        environments = results.environments
        has_reward = self._has_reward[environments, None]
        return Matches(
            number=self._number[environments],
            environment=environments,
            labelling=self._labelling[environments],
            is_sampled=self._is_sampled[environments],
            end=results.end,
            lengths=self._lengths[environments],
            returns=np.where(has_reward, self._returns[environments], np.nan),
            luck=self._luck[environments],
            points=results.points,
            rank=results.rank,
        )
