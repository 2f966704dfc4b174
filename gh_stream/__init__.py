"""Score game agents while they play.

This is all of the Python interface, with the wrappers in `gh_stream.gymnasium` and
`gh_stream.pettingzoo` and the rule packs' types in `gh_stream.decisions`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gh_stream.api import compare, evaluate
    from gh_stream.client import connect
    from gh_stream.errors import GhStreamError
    from gh_stream.metrics.metric import Metric, Windows
    from gh_stream.metrics.steps import Steps
    from gh_stream.recording import Episode, Match, Player, Recorder
    from gh_stream.recording.feedback_client import fetch_feedback
    from gh_stream.sources import Source
    from gh_stream.stats.gate import Gate

__all__ = [
    "Episode",
    "Gate",
    "GhStreamError",
    "Match",
    "Metric",
    "Player",
    "Recorder",
    "Source",
    "Steps",
    "Windows",
    "compare",
    "connect",
    "evaluate",
    "fetch_feedback",
]

# Imported on first use, so that `gh-stream --help` does not wait for numpy.
_HOMES = {
    "Gate": "stats.gate",
    "compare": "api",
    "connect": "client",
    "evaluate": "api",
    "GhStreamError": "errors",
    "Metric": "metrics.metric",
    "Windows": "metrics.metric",
    "Source": "sources",
    "Steps": "metrics.steps",
    "fetch_feedback": "recording.feedback_client",
    **dict.fromkeys(("Episode", "Match", "Player", "Recorder"), "recording"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gh_stream' has no attribute {name!r}")
    return getattr(import_module(f"gh_stream.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
