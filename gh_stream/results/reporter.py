"""From the table to the report. This is the costly part, fit for a thread of its own."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from gh_stream.config import Config
from gh_stream.metrics import BUILT_IN
from gh_stream.metrics.metric import unmet_needs
from gh_stream.records.figures import InputCounts, Report, Row
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.records.notes import Note
from gh_stream.records.totals_batch import Status
from gh_stream.results.cascade import (
    AgentDecisions,
    agent_decisions,
    cascade_counts,
    cascade_warnings,
)
from gh_stream.results.episodes import Episodes
from gh_stream.results.judged import Biases, judges_biases
from gh_stream.results.live_checks import live_warnings
from gh_stream.results.lost_steps import why_not_whole
from gh_stream.results.omissions import omission_warnings
from gh_stream.results.reading import AgentKey, Results
from gh_stream.results.recording_faults import recording_faults
from gh_stream.results.rows import Draft, agent_drafts, finished
from gh_stream.results.slices import (
    left_out,
    unknown_conditions,
    unknown_covariates,
    unknown_labels,
)
from gh_stream.results.table import MAX_EPISODES_IN_MATCH
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.estimate import work_out

_AGENTS_NAMED = 3
_AGENTS_AT_ONCE = 32


class _AgentFigures(NamedTuple):
    version: int
    rows: list[Row]
    problems: list[str]
    decisions: AgentDecisions
    waits: bool  # some of its ended matches wait for ones that still run


class Reporter:
    """Works out again only the agents that have changed since the last report."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._catalog = Catalog(config)
        self._figures: dict[AgentKey, _AgentFigures] = {}
        self._biases: dict[str, Biases] = {}  # by game
        self._with_unfinished: set[str] = set()  # the games that have that metric
        self._settled_times: dict[str, float | None] = {}  # by game

    def report(self, results: Results) -> Report:
        self._refresh(results)
        counts: Counter[str] = Counter()
        for progress in results.progress:
            counts.update(progress.counts, open=progress.open_episodes)
        counted_again = int(results.counts.get("further parts", 0))  # by another partition
        counts["episodes"] = max(counts["episodes"] - counted_again, 0)
        agents = {key: figures.decisions for key, figures in self._figures.items()}
        cascade = cascade_counts(results, counts, list(agents.values()), self._config)
        input_counts = msgspec.convert(counts, InputCounts)
        return Report(
            rows=[row for figures in self._figures.values() for row in figures.rows],
            input=input_counts,
            cascade=cascade,
            notes=[
                *(live_warnings(results, counts) if results.is_live else ()),
                *omission_warnings(input_counts, results.progress, self._config),
                *cascade_warnings(cascade, counts, agents),
                *(Note(text, kind="figures") for text in self._catalog.warnings()),
                *self._warnings(results),
            ],
        )

    def _refresh(self, results: Results) -> None:
        # An agent's rows may borrow from the others' judgements, and so change with those.
        earlier, judged = self._biases, results.games if results.counts.get("verdicts") else []
        self._biases = {game: judges_biases(results.judged(game)) for game in judged}
        had_unfinished = self._with_unfinished
        self._with_unfinished = set(filter(results.has_unfinished, results.games))
        settled = self._settled_times
        self._settled_times = {game: results.settled_time(game) for game in results.games}
        known = {
            key: each
            for key, each in self._figures.items()
            if each.version == results.versions.get(key)
            if earlier.get(key[0], {}) == self._biases.get(key[0], {})
            if (key[0] in had_unfinished) == (key[0] in self._with_unfinished)
            if not each.waits or settled.get(key[0]) == self._settled_times.get(key[0])
        }
        due = sorted(key for key in results.versions if key not in known)
        for game, keys in _in_portions(due):
            windows = results.rolling_of(game, [agent for _, agent in keys], by_id=True)
            begun = {
                key: self._begin(key, results.versions[key], *window)
                for key, window in zip(keys, windows, strict=True)
            }
            work_out(draft.estimate for _, drafts in begun.values() for draft in drafts)
            for key, (figures, drafts) in begun.items():
                known[key] = figures._replace(rows=list(map(finished, drafts)))
        self._figures = dict(sorted(known.items()))

    def _begin(
        self, key: AgentKey, version: int, episodes: Episodes, settled_before: int | None
    ) -> tuple[_AgentFigures, list[Draft]]:
        biases = self._biases.get(key[0], {})
        drafts = agent_drafts(episodes, key[0], self._catalog, settled_before, biases)
        problems = [*self._problems(key[0], episodes, drafts), *recording_faults(episodes)]
        if settled_before is not None:
            problems.append(
                "Many matches run at once, and the short ones end first. So whole-episode rows "
                "count only the matches that began before all of those still running"
            )
        decisions = agent_decisions(episodes, key[0], self._config.seed)
        return _AgentFigures(version, [], problems, decisions, settled_before is not None), drafts

    def _problems(self, game: str, episodes: Episodes, drafts: list[Draft]) -> Iterator[str]:
        scored = {(row.horizon, row.metric) for row, *_ in drafts}
        horizons = self._catalog.horizons_of(game)
        # With no config the metrics are those that the data can feed, so none is missing.
        for horizon in horizons if (episodes.steps >= 0).any() else ():
            for metric in horizon.metrics:
                is_asked_for = self._config.horizons or metric.name not in BUILT_IN
                if is_asked_for and (horizon.name, metric.name) not in scored:
                    unmet = unmet_needs(metric, episodes.step_fields)
                    missing = " and no ".join(map(_spell, unmet))
                    reason = f"the steps have no {missing}" if missing else "no window has one yet"
                    yield f"{horizon.name} {metric.name} has no value: {reason}"
        if any(metric == "win_rate" for _, metric in scored) and _many_lack_outcomes(episodes):
            yield "Over a tenth of the ended episodes have no outcome, and win_rate leaves them out"
        yield from why_not_whole(episodes)
        yield from left_out(episodes, self._config.slices, self._config.limits.slices)
        yield from unknown_conditions(episodes, self._config.watch.conditions)
        yield from unknown_covariates(episodes, self._config.watch.covariates)
        yield from unknown_labels(episodes, "watch.balance", self._config.watch.balance)
        if episodes.forfeit.any():
            yield "Matches that another player won, and that have no result here, count as forfeits"
        if game not in self._config.zscore and any(m == "idle_ratio" for _, m in scored):
            yield "idle_ratio reads the state unscaled, as the config has no `zscore` for the game"
        current = {d.rpartition(":")[0]: d for horizon in horizons for d in horizon.definitions}
        names, changed = {horizon.name for horizon in horizons}, set()
        for definition in episodes.scored:
            name, _, digest = definition.rpartition(":")
            if name.startswith(f"{DECISION_HORIZON}.") and not self._catalog.decisions.knows(
                digest
            ):
                name = DECISION_HORIZON
            elif current.get(name, definition) == definition and name not in names:
                continue
            changed.add(name)
        for name in sorted(changed):
            yield f"`{name}` changed in the config and started afresh, without its older figures"

    def _warnings(self, results: Results) -> Iterator[Note]:
        affected: dict[str, list[AgentKey]] = {}
        for key, figures in self._figures.items():
            for problem in figures.problems:
                affected.setdefault(problem, []).append(key)
        for problem, keys in affected.items():
            names = ", ".join(f"{game}/{agent}" for game, agent in keys[:_AGENTS_NAMED])
            more = f" and {len(keys) - _AGENTS_NAMED} more" if len(keys) > _AGENTS_NAMED else ""
            games = tuple(dict.fromkeys(game for game, _ in keys))
            yield Note(f"{problem} ({names}{more}).", kind="figures", games=games)
        if results.counts.get("left out"):
            yield Note(
                f"Episodes were left out: a match had over {MAX_EPISODES_IN_MATCH} of one agent. "
                "Give each game played a `match_id` of its own."
            )
        if results.is_live:
            yield from (Note(text, kind="evaluator") for text in results.live_counts().warnings())
        if retired := int(results.counts.get("retired", 0)):
            limit = self._config.limits.agents
            yield Note(
                f"Quiet agents have retired ({retired} so far), as `limits.agents` is {limit}.",
                kind="evaluator",
            )


def _in_portions(keys: list[AgentKey]) -> Iterator[tuple[str, list[AgentKey]]]:
    """Some agents of one game at a time, from keys that are sorted."""
    for game, of_game in groupby(keys, itemgetter(0)):
        while portion := list(islice(of_game, _AGENTS_AT_ONCE)):
            yield game, portion


def _many_lack_outcomes(episodes: Episodes) -> bool:
    rows = episodes.last_blocks()
    rows = rows[episodes.whole[rows]]
    ended = rows[(episodes.status[rows] == Status.ENDED) & (episodes.steps[rows] >= 0)]
    return bool(np.isnan(episodes.points[ended]).sum() > len(ended) / 10)


def _spell(need: str) -> str:
    """A metric's need in the words of the step fields."""
    words = {"action_prob": "`action_prob` (the whole distribution)"}
    fields = need.split("|")
    if "chosen_prob" in fields:
        fields.remove("chosen_prob")
        words = {}
    return " or ".join(words.get(field, f"`{field}`") for field in fields)
