"""The metrics, by the horizon that each belongs to when the config names none."""

from gh_stream.metrics.action_confidence import ActionConfidence
from gh_stream.metrics.action_delay import ActionDelay
from gh_stream.metrics.action_deviation import ActionDeviation
from gh_stream.metrics.chances import BlunderRate, ConversionRate, WinChanceAdded
from gh_stream.metrics.decision_entropy import DecisionEntropy
from gh_stream.metrics.decision_latency import DecisionLatency
from gh_stream.metrics.goal_rate import GoalRate
from gh_stream.metrics.idle_ratio import IdleRatio
from gh_stream.metrics.metric import Metric
from gh_stream.metrics.outcomes import EpisodeLength, EpisodeReturn, MatchScore, Rank, WinRate
from gh_stream.metrics.recovery_ability import RecoveryAbility
from gh_stream.metrics.resource_efficiency import ResourceEfficiency
from gh_stream.metrics.resource_smoothness import ResourceSmoothness
from gh_stream.metrics.reward_rate import RewardRate
from gh_stream.metrics.sequence_coherence import SequenceCoherence

BY_HORIZON: dict[str, tuple[type[Metric], ...]] = {
    "short": (
        *(ActionDelay, DecisionLatency, ActionDeviation),
        *(DecisionEntropy, ActionConfidence, RewardRate, WinChanceAdded, BlunderRate),
    ),
    "mid": (GoalRate, ResourceEfficiency, SequenceCoherence, IdleRatio, WinChanceAdded),
    "long": (
        *(WinRate, MatchScore, Rank, EpisodeReturn, EpisodeLength),
        *(ResourceSmoothness, RecoveryAbility, WinChanceAdded, ConversionRate),
    ),
}
BUILT_IN = {metric.name: metric for metrics in BY_HORIZON.values() for metric in metrics}
