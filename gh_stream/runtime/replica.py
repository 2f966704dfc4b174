"""A copy of a live evaluator's table, from which a client works out what it is asked."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import msgspec

from gh_stream.config import Config
from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.errors import GhStreamError
from gh_stream.records.figures import Report
from gh_stream.records.totals import Progress
from gh_stream.results import Aggregator, Results
from gh_stream.results.chunks import Chunk, pack, unpack
from gh_stream.state import State


class Replica(msgspec.Struct):
    config: Config  # with nothing of the judge but its rubric
    report: Report
    clock: float
    episodes: dict[str, Chunk]  # by game
    early_training: dict[str, Chunk]
    progress: tuple[Progress, ...]

    @classmethod
    def of(cls, config: Config, report: Report, results: Results) -> Self:
        return cls(
            msgspec.structs.replace(config, judge=JudgeConfig(rubric=config.judge.rubric)),
            report,
            results.clock,
            {game: pack(results.episodes(game)) for game in results.games},
            {game: pack(results.early_training(game)) for game in results.games},
            results.progress,
        )

    def results(self) -> Results:
        """It imports no plug-in at an evaluator's word: the program must have done that itself."""
        for module in self._plugin_modules():
            if module not in sys.modules:
                raise GhStreamError(
                    f"the evaluator's config has a plug-in from {module!r}: import that first"
                )
        games = {game: unpack([chunk], str) for game, chunk in self.episodes.items()}
        aggregator = Aggregator(self.config, State(), is_live=False).holding(games)
        for game, chunk in self.early_training.items():
            aggregator.early_training.add(game, unpack([chunk], str), sys.maxsize)
        return replace(aggregator.results(), clock=self.clock, progress=self.progress)

    def _plugin_modules(self) -> Iterator[str]:
        metrics = (metric for horizon in self.config.horizons or () for metric in horizon.metrics)
        names = [str(each.get("name")) if isinstance(each, dict) else each for each in metrics]
        names += [*self.config.decisions.packs.values(), *self.config.decisions.settings]
        return (name.partition(":")[0] for name in names if ":" in name)
