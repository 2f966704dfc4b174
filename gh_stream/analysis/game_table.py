"""All that the analysis of one game reads. It holds no lock, and can go to another process."""

from collections.abc import Sequence
from typing import NamedTuple

from gh_stream.analysis.checkpoint_names import fits
from gh_stream.config import Config
from gh_stream.results import Results
from gh_stream.results.episodes import Episodes
from gh_stream.results.selection import Selection

_QUIET_ROUNDS = 20


class GameTable(NamedTuple):
    versions: dict[str, int]  # by agent
    followed: list[str] | None  # live, the agents that get answers
    episodes: Episodes  # their whole matches
    early_training: Episodes
    is_in_order: bool
    selection: Selection | None
    held_starts: Sequence[float] = ()  # as `Results.held_starts`


def table_of(results: Results, game: str, followed: list[str] | None = None) -> GameTable:
    return GameTable(
        results.versions_in(game),
        followed,
        results.whole_matches(game, followed),
        results.early_training(game),
        results.is_in_order,
        results.selection,
        results.held_starts(game),
    )


def live_table(results: Results, game: str, config: Config) -> GameTable:
    return table_of(results, game, _followed_agents(results, game, config))


def _followed_agents(results: Results, game: str, config: Config) -> list[str]:
    """As many as there is room for, in order of arrival. Named baselines come first.

    Of those that still play, the newest are followed, so that a crowd which takes turns does not
    keep replacing each other.
    """
    spans, room = results.spans(game), config.watch.agents_per_game
    newest = max((last for _, last in spans.values()), default=0)
    recent = newest - _QUIET_ROUNDS * max(room, len(spans) // 2)
    baselines = {rule.baseline for rule in config.comparisons if fits(game, rule.game)}

    def claim(name: str) -> tuple[bool, bool, int]:
        first, last = spans[name]
        return name in baselines, last >= recent, first if last >= recent else last

    kept = set(sorted(spans, key=claim)[-room:])
    return [name for name in spans if name in kept]
