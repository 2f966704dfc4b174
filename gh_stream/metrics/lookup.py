"""From a metric's entry in the config to the metric."""

from importlib.metadata import entry_points
from typing import Any

import msgspec

from gh_stream.config.mistakes import explain, suggest
from gh_stream.config.plugins import load_plugin
from gh_stream.errors import ConfigError
from gh_stream.metrics import BUILT_IN
from gh_stream.metrics.event_rate import PER_MINUTE, event_rate
from gh_stream.metrics.extra_mean import EXTRAS, extra_mean
from gh_stream.metrics.metric import Metric

ENTRY_POINT_GROUP = "gh_stream.metrics"


def make_metric(entry: str | dict[str, Any], where: str) -> Metric:
    settings = dict(entry) if isinstance(entry, dict) else {"name": entry}
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise ConfigError(f"{where}: a metric with settings is `{{name: action_delay, cap: 5}}`")
    kind: object
    if name.startswith(EXTRAS) or _is_a_rate(name):
        if (better := settings.pop("better", None)) not in ("higher", "lower", None):
            raise ConfigError(f"{where}: `better` is higher or lower, not {better!r}")
        flag = name.removesuffix(PER_MINUTE)
        kind = extra_mean(name, better) if name.startswith(EXTRAS) else event_rate(flag, better)
    else:
        kind = BUILT_IN.get(name) or load_plugin(name, ENTRY_POINT_GROUP, where)
    if kind is None:
        known = [*BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names]
        raise ConfigError(f"{where}: there is no metric {name!r}. {suggest(name, known)}")
    if not (isinstance(kind, type) and issubclass(kind, Metric) and hasattr(kind, "name")):
        raise ConfigError(f"{where}: {name} must be a subclass of gh_stream.Metric with a `name`")
    try:
        return msgspec.convert(settings, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(explain(error, kind, where)) from None


def _is_a_rate(name: str) -> bool:
    """A plug-in may have such a name too."""
    if not name.endswith(PER_MINUTE) or ":" in name:
        return False
    return name not in entry_points(group=ENTRY_POINT_GROUP).names
