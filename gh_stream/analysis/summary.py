"""Verdicts, drops, ratings and feedback, as users see them. docs/statistics.md has the methods."""

from typing import Literal

import msgspec

from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.samples.luck import LuckCheck, LuckFit
from gh_stream.records.feedback import Feedback
from gh_stream.records.figures import Better
from gh_stream.records.frame import Range
from gh_stream.records.identity import MatchKey
from gh_stream.stats.win_chance_model import WinChanceModel

Verdict = Literal["better", "worse", "different", "equivalent", "undecided"]
StallReason = Literal["no_such_agents", "one_stopped", "no_metric", "no_common_ground", "in_doubt"]
Trend = Literal["rising", "flat", "falling", "unknown"]


class PlainResult(msgspec.Struct, kw_only=True, frozen=True):
    """The figures of an adjusted row, as they are without the adjustment."""

    adjusted_for: tuple[str, ...]  # "luck", "covariates" or both
    agent_mean: float
    baseline_mean: float
    difference: float
    ci: Range | None
    times_the_matches: float | None  # that these would need to be as sure; None unless more


class Luck(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    checks: list[LuckCheck]
    fits: list[LuckFit]


class ComparisonRow(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    labels: dict[str, str] | msgspec.UnsetType = msgspec.UNSET  # of its slice
    horizon: str
    metric: str
    difference: float | None  # agent minus baseline on common ground; None where there is none
    ci: Range | None  # 95%, by Student's t: it describes, and is not safe to watch
    paired: bool  # mostly by seed or by match
    intervals_overlap: bool | None  # of the two agents' own; None where one has no interval
    verdict: Verdict
    decided_after: int | None  # matches per agent when this `better` or `worse` was first reached
    matches_needed: int | None  # about how many more per agent, while undecided
    matches: int  # behind the verdict, of the agent that has fewer
    sequence_ci: Range | None  # the confidence sequence, at this row's `error_rate`
    error_rate: float
    margin: float | None  # differences smaller than this are `equivalent`
    agent_mean: float  # these two are on common ground, where there is any
    baseline_mean: float
    unit: str
    better: Better
    primary: bool = False
    plain: PlainResult | None = None  # where luck or covariates are taken out of the figures above
    notes: tuple[str, ...] = ()


DoubtKind = Literal[
    "missing_results", "extreme_values", "one_run", "changed_level", "hours", "payoff", "seats"
]


class Doubt(msgspec.Struct, kw_only=True, frozen=True):
    """Why a verdict is withheld, and what would settle it."""

    kind: DoubtKind
    text: str
    matches: tuple[MatchKey, ...] = ()  # those that it names


class EloDifference(msgspec.Struct, kw_only=True, frozen=True):
    difference: float
    ci: Range


class StretchPlay(msgspec.Struct, kw_only=True, frozen=True):
    """An episode that shows a gap in some steps. These count from 1, as a stretch's do."""

    run_id: str
    match_id: str
    agent: str
    episode_id: str
    first_step: int
    last_step: int
    gain: float  # of that agent in those steps: in win chance, or else in reward


class Stretch(msgspec.Struct, kw_only=True, frozen=True):
    """Steps count from 1 in each episode. The start, before any step, is 0 to 0."""

    first_step: int
    last_step: int
    difference: float  # what the agent gains there, less what the baseline does
    ci: Range | None  # a comparison's hold all at once
    play: StretchPlay | None = None  # where the interval leaves out 0: the plainest case of it


class EventGap(msgspec.Struct, kw_only=True, frozen=True):
    event: str  # its steps run to the next event. Empty for those before any
    difference: float
    ci: Range


class WinChance(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    source: Literal["win_chance", "lead"]
    has_skill: bool  # it is shown to foretell results better than a constant
    brier: float | None  # a fitted model's is on matches that it had not seen
    constant_brier: float | None
    matches: int
    model: WinChanceModel | None  # from `lead`, where that has skill
    text: str


class Comparison(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    agent: str
    baseline: str
    configured: bool  # False for a default comparison, which nobody asked to be paged on
    # That of the primary metric, or else of the game's result, unless a guardrail vetoes it.
    verdict: Verdict
    doubts: tuple[Doubt, ...] = ()  # with any, the verdict is undecided
    decided_by: str | None = None  # the metric that gave it
    decided_on: str | None = None  # that metric's horizon
    unit: str = "match"  # what was repeated: match, distinct game, block, seed, player or run
    units: tuple[int, int] = (0, 0)  # how many of them each agent has on common ground
    waiting: int = 0  # ended matches that wait for earlier ones
    elo: EloDifference | None = None
    where: str = ""  # a sentence on where in the game the gap arises
    plays: tuple[StretchPlay, ...] = ()  # the plainest cases of that
    split_metric: str | None = None  # the stretches add up to its difference
    stretches: list[Stretch] = []
    events: list[EventGap] = []
    primary: str | None = None
    error_rate: float = 0.05  # the chance of any false verdict among the rows, ever
    rows: list[ComparisonRow]
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> tuple[str, ...]:
        """The doubts in words, and then the notes."""
        return (*(doubt.text for doubt in self.doubts), *self.notes)

    @property
    def deciding_row(self) -> ComparisonRow | None:
        wanted = self.decided_on, self.decided_by
        return next((row for row in self.rows if (row.horizon, row.metric) == wanted), None)


class Drop(msgspec.Struct, kw_only=True, frozen=True):
    """A fall of one metric. Matches are counted from the agent's first."""

    game: str
    agent: str
    horizon: str
    metric: str
    active: bool  # False once it has recovered, or the agent has gone quiet
    first: bool  # of the agent's active drops, the one in its results, or else the earliest
    began_at_match: int  # an estimate
    detected_at_match: int
    before: float
    after: float
    matches: int = 0  # that it has lasted
    stopped: bool = False  # the agent has gone quiet, and had not recovered
    began_at: float | None = None  # Unix time, where the log or a live evaluator knows it
    detected_at: float | None = None
    run_id: str = ""  # these two name the match at which it began
    match_id: str = ""
    diagnostic: bool = False  # its metric has no say, and so it is never `first`
    first_step: int | None = None  # the stretch of the game in which most of it arose
    last_step: int | None = None
    where: str = ""  # the same, as a sentence
    plays: tuple[StretchPlay, ...] = ()  # the plainest cases of that
    fell_from: str | None = None  # the earlier checkpoint that had the level `before`


class Shift(msgspec.Struct, kw_only=True, frozen=True):
    """A change that befell all the agents that were playing, such as a patch or the night."""

    game: str
    horizon: str
    metric: str
    began_at: float | None  # Unix time, where the log or a live evaluator knows it
    match_id: str  # of the match at which it began
    before: float
    after: float
    matches: int = 0  # of all agents, at the new level
    active: bool = False  # it is the latest, is recent, and does not just undo the one before


class TrafficShare(msgspec.Struct, kw_only=True, frozen=True):
    """An agent's share of its own and its baseline's latest matches."""

    game: str
    agent: str
    baseline: str
    expected: float
    share: float
    matches: int  # of the two together
    strays: bool


class Stall(msgspec.Struct, kw_only=True, frozen=True):
    """A configured comparison that more of the same play would not decide."""

    game: str  # with `no_such_agents`, these three are as the config has them
    agent: str
    baseline: str
    reason: StallReason


class Imbalance(msgspec.Struct, kw_only=True, frozen=True):
    """A value of a label of `watch.balance` whose `match_score` is proven outside the band."""

    game: str
    label: str
    value: str
    mean: float  # in like matches
    sequence_ci: Range
    overall: float  # the game's mean, which the band lies around
    band: float
    matches: int


class Matchup(msgspec.Struct, kw_only=True, frozen=True):
    """One cell of the matrix, from `agent`'s side. Its mirror image is listed too."""

    agent: str
    opponent: str
    wins: int
    draws: int
    losses: int
    matches: int
    score: float  # a draw is half a win. A payoff is put on this scale
    ci: Range | None
    payoff: float | None = None  # the mean lead, in a game for stakes


class Rating(msgspec.Struct, kw_only=True, frozen=True):
    agent: str
    elo: float  # a group's mean is 1500
    ci: Range
    matches: int
    group: int = 0  # ratings compare only within a group: agents linked by matches


class SeatAdvantage(msgspec.Struct, kw_only=True, frozen=True):
    role: str
    over: str  # the worst seat
    elo: float
    ci: Range
    group: int = 0


class Place(msgspec.Struct, kw_only=True, frozen=True):
    agent: str
    mean: float
    ci: Range | None
    matches: int
    rating: Rating | None
    mirror_games: int = 0  # that are left out of its figure


class Leaderboard(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    horizon: str
    metric: str
    by_rating: bool  # and not by mean
    places: list[Place]  # best first
    # Whom the data are about: two agents of which the first is the candidate, or one alone.
    subjects: tuple[str, ...] = ()
    pooled: int = 0  # the opponents who have no place, as they don't come back


class Forgetting(msgspec.Struct, kw_only=True, frozen=True):
    agent: str
    loses_to: str  # an older checkpoint
    score: float
    matches: int


class RatingPoint(msgspec.Struct, kw_only=True, frozen=True):
    training_step: int
    elo: float
    ci: Range


class RatingCurve(msgspec.Struct, kw_only=True, frozen=True):
    """A learner's rating over its training, on the scale of the game's `ratings`."""

    agent: str  # of checkpoints, a pattern such as ckpt-*
    points: list[RatingPoint]
    trend: Trend
    gain: EloDifference  # from the first point to the last
    recent_gain: EloDifference  # from `recent_from` to the last point, which gives the trend
    recent_from: int  # a training step. A learner's matchups are of its matches since then
    fell_from: int | None = None  # the training step of its best, if it is proven to be below that
    fall: EloDifference | None = None  # from there to the last point


class SelfPlay(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    metric: str | None = None  # the payoff that decides, where the outcome does not
    ratings: list[Rating]  # by group, best first
    seats: list[SeatAdvantage] = []  # none where agents keep their seats
    matchups: list[Matchup]
    cycles: list[tuple[str, ...]]  # each beats the next, and the last beats the first
    forgetting: list[Forgetting]
    nash: dict[str, float] = {}  # the mixture of the largest group that none of its agents beats
    rating_curves: list[RatingCurve] = []


class Forecast(msgspec.Struct, kw_only=True, frozen=True):
    """What the choice of a game's next matches rests on. Each list is in the order of `agents`."""

    game: str
    agents: list[str] = []
    matches: list[int] = []
    groups: list[int] = []  # -1 for an agent with no rating
    elo: list[float] = []
    draws: bytes = b""  # from the ratings' distribution: a row of 32-bit floats for each agent
    # Two agents, by how much the first outscored its rating against the second, and in how many
    # matches. Those of a learner are its recent ones.
    surprises: list[tuple[int, int, float, float]] = []


class WeakSlice(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    agent: str
    labels: dict[str, str]
    horizon: str
    metric: str
    mean: float
    ci: Range | None
    elsewhere: float  # what the agent gets outside the slice, in like matches
    matches: int


class Summary(msgspec.Struct, kw_only=True, frozen=True):
    comparisons: list[Comparison] = []  # one for each game, agent and baseline
    drops: list[Drop] = []  # one at most for each game, agent, horizon and metric
    earlier_drops: list[Drop] = []  # the falls before those, which are all over
    shifts: list[Shift] = []  # in each game's result and its unfinished matches, oldest first
    shares: list[TrafficShare] = []  # for the comparisons with an `expected_share`
    stalls: list[Stall] = []
    imbalances: list[Imbalance] = []
    self_play: list[SelfPlay] = []  # one for each game with outcomes between agents
    feedback: list[Feedback] = []  # one at most for each comparison
    leaderboards: list[Leaderboard] = []  # one for each game with a metric that has a say
    win_chances: list[WinChance] = []  # one for each game with outcomes and a chance or a lead
    curves: list[LearningCurve] = []  # for each learner, the deciding metric's first
    luck: list[Luck] = []  # one for each game that logs any
    weak_slices: list[WeakSlice] = []  # the surest first
    forecasts: list[Forecast] = []  # live, one for each game
