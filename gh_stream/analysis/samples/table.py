"""The columns of the table of samples."""

from dataclasses import dataclass, field

import numpy as np

from gh_stream.metrics.unfinished import UNFINISHED_RATE
from gh_stream.records.frame import Bools, Floats, Ints, Objects
from gh_stream.results.episodes import Selectable
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE, Memberships
from gh_stream.stats.estimate import Estimate, estimate
from gh_stream.stats.grouping import compact


@dataclass(frozen=True, eq=False)
class Samples(Selectable):
    """One row for each seat of each match: all that one agent did there.

    A block of an endless episode stands in for a match. An opponent that is named and recorded
    nothing has a row too, with the result that the other row implies. Names are numbers, in the
    order of the alphabet, and what is absent is `NONE` or NaN.

    In a league's table, `scores` have had luck and covariates taken out. `plain` has them as they
    fell. `points` and `rank` are always plain.
    """

    # Who played
    order: Ints  # rises as matches first appear
    episode: Ints  # the row of the episodes that has its result, or that implies it
    agent: Ints
    is_recorded: Bools
    match: Ints
    meeting: Ints  # the part of a match whose sides played each other
    side: Ints  # `NONE` where no one was played against
    has_mates: Bools
    is_mirror: Bools  # one agent was on all sides

    # The stratum: what must be alike for two samples to be compared
    opponent: Ints  # where there was just one
    line_up: Ints  # its opponents and team-mates; `NONE` for the pool of those who don't come back
    role: Ints
    labels: Objects

    # The clusters: what it may share its luck with
    distinct_game: Ints  # the match, but the same for copies of one game
    seed: Ints
    player: Ints  # the person whom it met, or else its opponent, if that is of the pool
    run: Ints

    # Time
    moment: Ints  # rises with time; `NONE` where the data give no order
    time: Floats  # Unix time
    training_step: Floats
    turn: Ints  # counts the agent's matches from 1, in the order in which they arrived
    changed_at: Floats
    is_running: Bools  # any player of its match still is
    is_at_stop: Bools  # it began so late in a run that only a short match could end

    # The result
    points: Floats
    rank: Floats
    is_block: Bools
    is_unfinished: Bools
    is_forfeit: Bools
    run_id: Objects
    match_id: Objects
    scores: dict[str, Floats]  # by definition: a row of sum, weight and windows for each

    # The adjustment. Each of the dicts has only the definitions that it applies to
    luck: Floats  # as logged: a column for `luck`, and one for that from `action_values`
    plain_scores: dict[str, Floats] = field(default_factory=dict)
    luck_parts: dict[str, Floats] = field(default_factory=dict)  # what luck added to each sum
    slope_errors: dict[str, Floats] = field(default_factory=dict)  # see `CovariateFit.errors`

    @property
    def plain(self) -> "Samples":
        """The same samples, with their results as they fell."""
        if not self.plain_scores:
            return self
        scores = self.scores | self.plain_scores
        return self.replacing(scores=scores, plain_scores={}, luck_parts={}, slope_errors={})

    def with_luck_in(self, measure: Measure) -> "Samples":
        """The same samples, with this measure adjusted for covariates alone."""
        definition = measure.definition
        luck_parts, plain_scores = dict(self.luck_parts), dict(self.plain_scores)
        part = luck_parts.pop(definition)
        if definition in self.slope_errors:
            own = self.scores[definition] + np.outer(part, [1, 0, 0])
        else:
            own = plain_scores.pop(definition)
        scores = self.scores | {definition: own}
        return self.replacing(scores=scores, plain_scores=plain_scores, luck_parts=luck_parts)

    def sums(self, measure: Measure) -> Floats:
        return self.scores[measure.definition][:, 0]

    def weights(self, measure: Measure) -> Floats:
        """0 where a sample has no value."""
        return self.scores[measure.definition][:, 1]

    def values(self, measure: Measure) -> Floats:
        """Each sample's mean, or NaN where it has none."""
        weights, unknown = self.weights(measure), np.full(len(self), np.nan)
        return np.divide(self.sums(measure), weights, out=unknown, where=weights > 0)

    def having(self, measure: Measure) -> "Samples":
        """The samples that have a value."""
        has_value = self.weights(measure) > 0
        return self if has_value.all() else self.take(has_value)

    def shows_change(self, measure: Measure) -> Bools:
        """The samples that a detector of change may read: a stop is no change in play."""
        return (self.moment != NONE) & (~self.is_at_stop | measure.is_named(UNFINISHED_RATE))

    def estimate(self, measure: Measure, seed: int) -> Estimate:
        """Their plain mean with its interval. At least one must have a value."""
        sums, weights, windows = self.plain.scores[measure.definition].T
        return estimate(
            sums,
            weights,
            units=compact(self.distinct_game),
            windows=windows.sum(),
            bounds=measure.bounds,
            seed=seed,
        )

    @property
    def memberships(self) -> Memberships:
        return Memberships(
            self.distinct_game, self.seed, self.player, self.run, self.moment, self.is_at_stop
        )

    @property
    def match_count(self) -> int:
        return int(compact(self.match).max(initial=-1)) + 1
