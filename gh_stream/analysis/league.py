"""One game's samples by agent, as far as they are ready to be compared."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gh_stream.analysis.checkpoint_names import fits
from gh_stream.analysis.deciding import RESULT_METRICS, with_judged_speech
from gh_stream.analysis.samples import Samples, samples_of
from gh_stream.analysis.samples.adjusting import adjusted
from gh_stream.analysis.samples.settling import held_up, settled
from gh_stream.analysis.summary import Luck
from gh_stream.records.frame import Bools, Ints
from gh_stream.records.spans import objects
from gh_stream.results.episodes import Episodes
from gh_stream.results.selection import Selection
from gh_stream.scoring.catalog import Catalog, Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import add_up, compact, count_distinct, crossed, group, rows_by_group
from gh_stream.stats.thresholds import MIN_MATCHES


class League:
    """The table of samples, with the names and settings that go with it.

    `clock` is the aggregator's, and None for finished logs. `episodes` are whole matches, of which
    the `selection` may take only some seats. `held_starts` are of running matches with no rows.
    """

    def __init__(
        self,
        game: str,
        episodes: Episodes,
        catalog: Catalog,
        clock: float | None = None,
        is_in_order: bool = True,
        selection: Selection | None = None,
        held_starts: Sequence[float] = (),
    ) -> None:
        self.game, self.clock, self.held_starts = game, clock, held_starts
        self.catalog, self.config = catalog, catalog.config
        # Without an order of play, that of the ids makes every sum the same for any order of rows.
        self.episodes = episodes if is_in_order else episodes.take(episodes.order_by_id())
        measures = self.episodes.measures(catalog, game)
        self.rules = [rule for rule in self.config.comparisons if fits(game, rule.game)]
        primaries = (m for rule in self.rules for m in measures if m.is_named(rule.primary or ""))
        primary = next(primaries, None)

        sampled = samples_of(self.episodes, measures, self.config, is_in_order, primary)
        samples, self.names, self.roles, self.stakes, self.corrections = sampled
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.measures = with_judged_speech(measures, self.corrections)
        self.primary = next((m for m in self.measures if primary and m[:3] == primary[:3]), None)
        self._has_let_go = clock is not None and selection is None
        counted = np.arange(len(samples))
        if selection:
            counted = np.flatnonzero(self._is_selected(samples, selection))
            samples = samples.take(counted)

        is_ready = settled(samples, clock or 0.0)
        if held_starts:
            is_ready &= ~held_up(samples, self.episodes.game_time[samples.episode], held_starts)
        waits = samples.take(~is_ready & ~samples.is_running)
        self.waiting = {  # the matches that are over, and wait for earlier ones
            self.names[waits.agent[rows[0]]]: waits.take(rows).match_count
            for rows in rows_by_group(waits.agent)
        }
        self.samples, self.luck = self._adjusted(sampled.samples, counted[is_ready])
        self._rows = {
            self.names[self.samples.agent[rows[0]]]: rows
            for rows in rows_by_group(self.samples.agent)
        }
        # Those with a row of their own, ready or not. Other names have only been opponents.
        self.agents = {self.names[agent] for agent in np.unique(samples.agent[samples.is_recorded])}
        self._played: dict[str, Samples] = {}
        self._fingerprints: dict[str, int] = {}

    def _adjusted(self, samples: Samples, rows: Ints) -> tuple[Samples, Luck]:
        """These rows, with their results adjusted. The other seats of their matches have a part."""
        is_counted = np.zeros(len(samples), np.bool_)
        is_counted[rows] = True
        if not is_counted.all():
            is_beside = (add_up(samples.match, is_counted) > 0)[samples.match]
            samples, is_counted = samples.take(is_beside), is_counted[is_beside]
        primaries = [rule.primary for rule in self.rules if rule.primary]
        results = [m for m in self.measures if self.is_result(m) or any(map(m.is_named, primaries))]
        covariates = self.config.watch.covariates
        samples, checks, fits = adjusted(samples, self.names, results, covariates, self.strata)
        luck = Luck(game=self.game, checks=checks, fits=fits)
        return samples if is_counted.all() else samples.take(is_counted), luck

    def rows_of(self, name: str) -> Ints:
        """Its rows of `samples`, those that its opponents' results imply included."""
        return self._rows.get(name, np.empty(0, np.int64))

    def played(self, agent: str) -> Samples:
        """The samples that it recorded itself."""
        if agent not in self._played:
            rows = self.rows_of(agent)
            self._played[agent] = self.samples.take(rows[self.samples.is_recorded[rows]])
        return self._played[agent]

    def let_go(self, agent: str) -> int:
        """How many of its earliest matches a live evaluator no longer keeps."""
        turns = self.played(agent).turn
        return int(turns.min()) - 1 if self._has_let_go and len(turns) else 0

    def contested(self, samples: Samples, measure: Measure) -> Samples:
        """Those whose value says something of strength: all but the results of mirror games."""
        own = samples.having(measure)
        return own.take(~own.is_mirror) if self.is_result(measure) and own.is_mirror.any() else own

    def is_result(self, measure: Measure) -> bool:
        return measure.metric in RESULT_METRICS or measure == self.stakes

    def conditions(self, samples: Samples, blind_to: Sequence[str] = ()) -> dict[str, Ints]:
        """For each of `watch.conditions`, a number that like samples share."""
        columns = {}
        for name in self.config.watch.conditions:
            if name in ("opponent", "role"):
                columns[name] = samples.line_up if name == "opponent" else samples.role
            else:
                columns[name] = group(objects(own.get(name, "") for own in samples.labels.tolist()))
        return {name: column for name, column in columns.items() if name not in blind_to}

    def strata(self, samples: Samples, blind_to: Sequence[str] = ()) -> Ints:
        """One number for the samples that agree on all conditions."""
        return crossed(
            np.zeros(len(samples), np.int64), *self.conditions(samples, blind_to).values()
        )

    def strata_within_runs(self, samples: Samples, blind_to: Sequence[str] = ()) -> Ints:
        """The same, for an agent beside its own past. A new run is not set beside an old one."""
        is_long = count_distinct(crossed(samples.agent, samples.run), samples.match) >= MIN_MATCHES
        is_long &= ~np.isin(samples.run, self._sessions)
        runs = np.where(is_long, samples.run, NONE)
        return crossed(samples.agent, self.strata(samples, blind_to), runs)

    @cached_property
    def is_timed(self) -> bool:
        """Whether the game's own clock says when most matches were played."""
        return bool(2 * np.isnan(self.episodes.game_time).sum() < len(self.episodes))

    @cached_property
    def _sessions(self) -> Ints:
        """The runs that are only a part of one timed contest, as a league's daily files are."""
        own = self.samples.take(self.samples.is_recorded)
        if not self.is_timed or not np.isnan(own.training_step).all():
            return np.empty(0, np.int64)
        return np.unique(own.run[count_distinct(own.run, own.agent) > 1])

    def fingerprint(self, name: str) -> int:
        """The same for as long as all that can be said of the name's settled matches is."""
        if name not in self._fingerprints:
            own = self.samples.take(self.rows_of(name))
            numbers = own.order, compact(own.moment), group(own.line_up), group(own.distinct_game)
            columns = *numbers, own.points, own.is_unfinished, own.is_at_stop, *own.scores.values()
            self._fingerprints[name] = hash(
                (self.waiting.get(name), *(c.tobytes() for c in columns))
            )
        return self._fingerprints[name]

    @cached_property
    def match_counts(self) -> Ints:
        """How many matches each name has, by its number."""
        counts = np.zeros(len(self.names), np.int64)
        counts[self.samples.agent] = count_distinct(self.samples.agent, self.samples.match)
        return counts

    def _is_selected(self, samples: Samples, selection: Selection) -> Bools:
        """A seat that another implies has a role and an opponent of its own."""
        seats = self.episodes.take(samples.episode)
        is_chosen = selection.rows(seats)
        if not samples.is_recorded.all():
            roles = objects([*self.roles, ""])[samples.role]
            opposite = selection.rows(
                seats.replacing(role=roles, agent=seats.opponent, opponent=seats.agent)
            )
            is_chosen = np.where(samples.is_recorded, is_chosen, opposite)
        return is_chosen
