"""Running totals: what SCORE and JUDGE tell AGGREGATE. Sending them twice changes nothing."""

import msgspec

from gh_stream.records.earlier_totals import EpisodeTotals, as_batches
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import Judgement, ScoredDecision
from gh_stream.records.removal import Removal
from gh_stream.records.totals_batch import Status, TotalsBatch
from gh_stream.records.versioned import Format

Tallies = dict[str, tuple[float, int]]  # by metric: a sum, and how many decisions it is of

MOST_HELD_STARTS = 128  # for a game. To pass over so many, analysis would need 260,000 matches


class DecisionSums(msgspec.Struct, omit_defaults=True):
    """One player's decisions of one kind."""

    decisions: int = 0
    rule_score: float = 0.0  # summed
    drawn_for_light: int = 0
    drawn_for_panel: int = 0
    worst: ScoredDecision | None = None
    open_to_light: int = 0  # those that had a chance of being drawn
    open_to_panel: int = 0
    flags: dict[str, int] = {}
    languages: dict[str, int] = {}
    least_skilled: ScoredDecision | None = None
    first_invalid: ScoredDecision | None = None

    @property
    def examples(self) -> list[ScoredDecision]:
        return [each for each in (self.worst, self.least_skilled, self.first_invalid) if each]


class PlayerTotals(msgspec.Struct, omit_defaults=True):
    """One player's decisions in a match so far. `episode.episode_id` is the player."""

    episode: EpisodeKey
    records: int
    status: Status
    definition: str  # a hash of the rules that made these scores
    role: str = ""
    sums: dict[str, DecisionSums] = {}  # by metric
    tallies: Tallies = {}  # what no judge corrects


class Progress(msgspec.Struct, omit_defaults=True):
    """What one partition's scorer has counted since its first record."""

    source: str
    envelopes: int = 0  # with `clock`, the version of these counts
    clock: float = 0.0
    counts: dict[str, int] = {}
    open_episodes: int = 0
    recorded_at: float = 0.0  # Unix time of the oldest step in the batch just scored, or 0
    rejection: str = ""  # why the latest rejected record was
    untranslated: dict[str, int] = {}  # by value, results that mean nothing to us
    # By game, the Unix times at which the first of the matches began that wait to be joined.
    held_starts: dict[str, list[float]] = {}

    def after(self, old: "Progress | None") -> "Progress":
        """What is known once this has come too. No count falls, but that of abandoned episodes.

        A scorer that starts again may read further than before, and yet have scored less: what it
        holds is let go by the clock. Prometheus would take a counter that fell for a new one.
        """
        if old is None:
            return self
        if (self.envelopes, self.clock) <= (old.envelopes, old.clock):
            return old
        higher = {
            name: count
            for name, count in old.counts.items()
            if name != "abandoned" and count > self.counts.get(name, 0)
        }
        return msgspec.structs.replace(self, counts=self.counts | higher)


class Totals(msgspec.Struct, omit_defaults=True):
    """The message on the `totals` topic. Each list is in order of first appearance."""

    batches: list[TotalsBatch] = []
    players: list[PlayerTotals] = []
    verdicts: list[Judgement] = []
    progress: Progress | None = None
    judge_trouble: str | None = None  # why JUDGE gets no answers; empty once it does again
    # On Kafka, the partition of `steps` that these come of, and the last offset read from it.
    position: tuple[int, int] | None = None
    removals: list[Removal] = []  # each is sent once, since it takes what is there when it comes


class _EarlierTotals(Totals):
    """Versions 1 and 2."""

    episodes: list[EpisodeTotals] = []
    layouts: dict[str, tuple[str, ...]] = {}

    def migrated(self) -> Totals:
        totals = Totals(**{name: getattr(self, name) for name in Totals.__struct_fields__})
        totals.batches = list(as_batches(self.episodes, self.layouts))
        return totals


TOTALS = Format("totals", 3, Totals, earlier=(_EarlierTotals, _EarlierTotals.migrated))
