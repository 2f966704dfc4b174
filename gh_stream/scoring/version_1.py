"""How version 1 of the stored formats named figures: by one hash for a whole horizon."""

from gh_stream.config.horizons import HorizonConfig
from gh_stream.metrics import BUILT_IN
from gh_stream.metrics.lookup import make_metric
from gh_stream.metrics.metric import Metric
from gh_stream.scoring.catalog import (
    Catalog,
    Horizon,
    define,
    digest,
    own_settings,
    reads_state,
    window_settings,
)

# Frozen: version 1 hashed these lists, whichever metrics have been added since.
_SHORT = "action_delay decision_latency action_deviation decision_entropy action_confidence"
_MID = "goal_rate resource_efficiency sequence_coherence idle_ratio"
_LONG = "win_rate match_score episode_return episode_length resource_smoothness recovery_ability"
_DEFAULT_HORIZONS = [
    HorizonConfig("short", [*_SHORT.split(), "reward_rate"], length=20, stride=10),
    HorizonConfig("mid", [*_MID.split()], length=200, stride=100),
    HorizonConfig("long", [*_LONG.split()], length="full"),
]


def version_1_layouts(catalog: Catalog, game: str) -> dict[str, Horizon]:
    """The config's horizons by the names that version 1 gave their figures."""
    config, layouts = catalog.config, {}
    for horizon in _DEFAULT_HORIZONS if config.horizons is None else config.horizons:
        metrics = tuple(make_metric(entry, "horizons") for entry in horizon.metrics)
        name = digest(
            *window_settings(horizon),
            [(metric.name, _revision(metric), own_settings(metric)) for metric in metrics],
            config.zscore if any(map(reads_state, metrics)) else None,
        )
        definitions = define(horizon, metrics, config.zscore.get(game)).definitions
        still_meant = (
            definition if _revision(metric) == metric.revision else f"{definition}-v1"
            for metric, definition in zip(metrics, definitions, strict=True)
        )
        layouts[f"{horizon.name}:{name}"] = Horizon(horizon, metrics, tuple(still_meant))
    return layouts


def _revision(metric: Metric) -> int:
    return 1 if type(metric) is BUILT_IN.get(metric.name) else metric.revision
