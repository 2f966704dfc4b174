"""The horizons of a config, with their metrics found and checked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec

from gh_stream.config import Config
from gh_stream.config.horizons import HorizonConfig, ZScore
from gh_stream.config.mistakes import suggest
from gh_stream.errors import ConfigError
from gh_stream.metrics import BY_HORIZON
from gh_stream.metrics.event_rate import PER_MINUTE
from gh_stream.metrics.extra_mean import EXTRAS
from gh_stream.metrics.lookup import make_metric
from gh_stream.metrics.metric import Metric, unmet_needs
from gh_stream.metrics.unfinished import UNFINISHED_DEFINITION, UNFINISHED_RATE
from gh_stream.records.figures import Better
from gh_stream.records.frame import Range
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.scoring.decision_measures import DecisionMeasures

DEFAULT_HORIZONS = [
    HorizonConfig("short", [m.name for m in BY_HORIZON["short"]], length=20, stride=10),
    HorizonConfig("mid", [m.name for m in BY_HORIZON["mid"]], length=200, stride=100),
    HorizonConfig("long", [m.name for m in BY_HORIZON["long"]], length="full"),
]


class Measure(NamedTuple):
    """One metric on one horizon of one game: a score column of the table of results."""

    horizon: str
    metric: str
    definition: str
    unit: str = "score"
    bounds: Range = (0.0, 1.0)
    better: Better = "higher"
    diagnostic: bool = False
    whole_episode: bool = False

    @property
    def merit(self) -> int:
        """1 where higher is better, -1 where lower is, and otherwise 0."""
        return {"higher": 1, "lower": -1, None: 0}[self.better]

    def is_named(self, name: str) -> bool:
        return name in (self.metric, f"{self.horizon}.{self.metric}")


@dataclass(frozen=True)
class Horizon:
    config: HorizonConfig
    metrics: tuple[Metric, ...]
    # For each metric: `horizon.metric:hash`, where the hash covers all that shapes its values.
    definitions: tuple[str, ...]

    @cached_property
    def layout(self) -> str:
        """Names these definitions in this order, for records that hold a row of sums for each."""
        return f"{self.name}:{digest(self.definitions)}"

    def only(self, definitions: Sequence[str]) -> "Horizon":
        metrics = dict(zip(self.definitions, self.metrics, strict=True))
        return Horizon(self.config, tuple(metrics[d] for d in definitions), tuple(definitions))

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def length(self) -> int | None:
        """Steps in a full window, or None where windows have no set length."""
        length = self.config.length
        return length if isinstance(length, int) and self.config.strategy != "event" else None

    @property
    def stride(self) -> int | None:
        return self.length and (self.config.stride or self.length)


class Catalog:
    def __init__(self, config: Config) -> None:
        self.config = config
        given = DEFAULT_HORIZONS if config.horizons is None else config.horizons
        given = _with_named_metrics(given, config)
        horizons = [_horizon(h, f"horizons[{i}]") for i, h in enumerate(given)]
        names = [horizon.name for horizon in horizons]
        _refuse_repeats(names, "horizons")
        names.append(DECISION_HORIZON)
        wanted = config.only_horizons or names
        for name in wanted:
            if name not in names:
                raise ConfigError(f"there is no horizon {name!r}. {suggest(name, names)}")
        self.horizons = [horizon for horizon in horizons if horizon.name in wanted]
        self.decisions = DecisionMeasures(config)
        self.scores_decisions = DECISION_HORIZON in wanted
        self._by_game = {
            game: [define(h.config, h.metrics, zscore) for h in self.horizons]
            for game, zscore in config.zscore.items()
        }

    def horizons_of(self, game: str) -> list[Horizon]:
        """As `horizons`, with the definitions that this game's own settings give."""
        return self._by_game.get(game, self.horizons)

    def measures(
        self, game: str, scored: Collection[str], fields: Collection[str]
    ) -> list[Measure]:
        """Those of the `scored` definitions that are current, and that these step fields feed."""
        of_windows = [
            Measure(
                *(h.name, m.name, definition, m.unit, m.bounds_given(fields)),
                *(m.better, m.diagnostic, h.config.is_whole_episode),
            )
            for h in self.horizons_of(game)
            for m, definition in zip(h.metrics, h.definitions, strict=True)
            if definition in scored and not unmet_needs(m, fields)
        ]
        whole = [h.name for h in self.horizons if h.config.is_whole_episode]
        if whole and UNFINISHED_DEFINITION in scored:
            names = whole[-1], UNFINISHED_RATE, UNFINISHED_DEFINITION
            of_windows.append(
                Measure(*names, "share", better="lower", diagnostic=True, whole_episode=True)
            )
        return of_windows + [Measure(**each) for each in self.decisions.among(scored)]

    def warnings(self) -> list[str]:
        return [
            f"Windows of `{h.name}` overlap by more than half (length {h.length}, stride "
            f"{h.stride}): that costs time, and adds almost no information."
            for h in self.horizons
            if h.length and h.stride and 2 * h.stride < h.length
        ]


def _with_named_metrics(horizons: list[HorizonConfig], config: Config) -> list[HorizonConfig]:
    """The means of `extras` join the last horizon, and `event_rates` the last of whole episodes."""
    means = {EXTRAS + n.removeprefix(EXTRAS): b for n, b in _directions(config.extras).items()}
    rates = {flag + PER_MINUTE: better for flag, better in _directions(config.event_rates).items()}
    horizons, last = list(horizons), len(horizons) - 1
    whole = max((at for at, each in enumerate(horizons) if each.is_whole_episode), default=last)
    for at, named in ((last, means), (whole, rates)) if horizons else ():
        added = [{"name": name, "better": better} for name, better in named.items()]
        metrics = [*horizons[at].metrics, *added]
        horizons[at] = msgspec.structs.replace(horizons[at], metrics=metrics)
    return horizons


def _directions(names: list[str] | dict[str, Better]) -> dict[str, Better]:
    return names if isinstance(names, dict) else dict.fromkeys(names)


def _horizon(horizon: HorizonConfig, where: str) -> Horizon:
    metrics = tuple(
        make_metric(entry, f"{where}.metrics[{i}]") for i, entry in enumerate(horizon.metrics)
    )
    _refuse_repeats([metric.name for metric in metrics], f"{where}.metrics")
    for metric in metrics:
        if metric.whole_episode_only and not horizon.is_whole_episode:
            raise ConfigError(
                f"{where}: {metric.name} scores whole episodes: it needs `length: full`"
            )
    return define(horizon, metrics)


def define(
    horizon: HorizonConfig, metrics: tuple[Metric, ...], zscore: ZScore | None = None
) -> Horizon:
    """A change to how these hashes are made discards what users have stored."""
    definitions = (
        f"{horizon.name}.{metric.name}:"
        + digest(
            *window_settings(horizon),
            metric.revision,
            own_settings(metric),
            zscore if reads_state(metric) else None,
        )
        for metric in metrics
    )
    return Horizon(horizon, metrics, tuple(definitions))


def decision_definition(metric: str, rules: str) -> str:
    return f"{DECISION_HORIZON}.{metric}:{rules}"


def window_settings(horizon: HorizonConfig) -> tuple[object, object]:
    cuts = [horizon.length, horizon.stride or horizon.length, horizon.strategy, horizon.tail]
    return cuts, horizon.events


def reads_state(metric: Metric) -> bool:
    return any("state" in need.split("|") for need in metric.needs)


def own_settings(metric: Metric) -> dict[str, object]:
    """Without the defaults, so that a release can add a setting and keep users' history."""
    defaults = {field.name: field.default for field in msgspec.structs.fields(metric)}
    return {k: v for k, v in msgspec.structs.asdict(metric).items() if v != defaults[k]}


def digest(*parts: object) -> str:
    return f"{stable_hash(msgspec.to_builtins(parts, order='sorted')):016x}"


def _refuse_repeats(names: list[str], where: str) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ConfigError(f"{where}: `{name}` is listed twice")
