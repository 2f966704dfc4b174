"""Turn the aggregator's state of version 1 into totals, from which the table is filled.

That state held each agent's rolling matches in full, its older ones as sums, and for each two
agents a count of all their results.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from gh_stream.decisions import pack_lookup
from gh_stream.records.earlier_totals import EpisodeTotals, as_batches
from gh_stream.records.identity import EpisodeKey, MatchKey, Outcome, stable_hash
from gh_stream.records.judging import DECISION_HORIZON, Judgement
from gh_stream.records.totals import PlayerTotals, Totals
from gh_stream.records.totals_batch import Status, Sum
from gh_stream.scoring.catalog import Catalog, decision_definition
from gh_stream.scoring.version_1 import version_1_layouts
from gh_stream.state import State

_Place = tuple[str, str, str, int, str]  # game, run, match, block and agent
_OUTCOMES: dict[float, Outcome] = {1.0: "win", 0.5: "draw", 0.0: "loss"}
_MIRRORED: dict[Outcome, Outcome] = {"win": "loss", "draw": "draw", "loss": "win"}


class _Appearance(msgspec.Struct):
    order: int
    episodes: tuple[EpisodeTotals, ...] = ()
    players: tuple[PlayerTotals, ...] = ()
    verdicts: tuple[Judgement, ...] = ()


class _Play(msgspec.Struct, array_like=True):
    match: int
    opponents: tuple[str, ...]
    role: str
    seed: str
    packed_sums: bytes


class Version1Names:
    """The definitions of what version 1 stored, as far as the config still has them.

    A metric was `layout#place` in totals, and `#number` among older matches. Names that this config
    does not explain stay in the table, for the config that made them.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._by_game: dict[str, dict[str, str]] = {}

    def rename(self, game: str, name: str) -> str:
        if "#" not in name:
            return name
        if game not in self._by_game:
            names = self._by_game[game] = {}
            for layout, horizon in version_1_layouts(self.catalog, game).items():
                for at, definition in enumerate(horizon.definitions):
                    number = _column_number((horizon.name, horizon.metrics[at].name), layout)
                    names[f"{layout}#{at}"] = names[f"#{number}"] = definition
        return self._by_game[game].get(name, name)


def _column_number(name: tuple[str, str], layout: str) -> int:
    return stable_hash(name, layout) % 2**48


def migrate(state: State, names: Version1Names) -> tuple[Totals, list[Judgement]]:
    """Oldest first. The old tables are deleted; where there are none, the result is empty."""
    appearances = dict(state.table("appearances", _Place, _Appearance))
    chunks = dict(state.table("standings.plays", tuple[tuple[str, str], int], list[_Play]))
    columns = dict(state.table("standings.columns", int, tuple[str, str]))
    records = dict(
        state.table("standings.meetings", tuple[str, str, str], tuple[int, int, int, float])
    )
    state.discard("appearances")
    state.discard("standings.")

    plays: defaultdict[tuple[str, str], list[_Play]] = defaultdict(list)
    for chunk in sorted(chunks):
        plays[chunk[0]] += chunks[chunk]
    totals = Totals()
    episodes = list(_only_counted(records, plays, columns))
    layouts: dict[str, tuple[str, ...]] = {}
    in_full = {(stable_hash(MatchKey(*p[:3]), p[3]), p[4]) for p in appearances}
    older = [
        (at - len(own), game, agent, play)
        for (game, agent), own in plays.items()
        for at, play in enumerate(own)
        if (play.match, agent) not in in_full
    ]
    for _, game, agent, play in sorted(older, key=lambda entry: entry[:3]):
        key = EpisodeKey(game, "", f"earlier-{play.match:x}", agent, "")
        episodes.append(_from_sums(key, play, columns, names, layouts))
    judgements: list[Judgement] = []
    for appearance in sorted(appearances.values(), key=lambda each: each.order):
        episodes += appearance.episodes
        totals.players += appearance.players
        judgements += appearance.verdicts
    totals.batches += as_batches(episodes, layouts)
    return totals, judgements


def _sums(play: _Play) -> dict[int, tuple[float, float]]:
    return msgspec.msgpack.decode(play.packed_sums, type=dict[int, tuple[float, float]])


def _outcome(play: _Play, columns: dict[int, tuple[str, str]]) -> Outcome | None:
    means = {
        columns[n][1]: total / weight for n, (total, weight) in _sums(play).items() if n in columns
    }
    return _OUTCOMES.get(means.get("match_score", means.get("win_rate", -1)))


def _from_sums(
    key: EpisodeKey,
    play: _Play,
    columns: dict[int, tuple[str, str]],
    names: Version1Names,
    layouts: dict[str, tuple[str, ...]],
) -> EpisodeTotals:
    sums, rules = (
        _sums(play),
        pack_lookup.definition(names.catalog.config.decisions, werewolf_version=1),
    )
    definitions = tuple(
        decision_definition(columns[number][1], rules)
        if number in columns
        and number == _column_number((DECISION_HORIZON, columns[number][1]), rules)
        else names.rename(key.game, f"#{number}")
        for number in sums
    )
    cells = np.zeros((len(sums), len(Sum)))
    for cell, (total, weight) in zip(cells, sums.values(), strict=True):
        cell[: Sum.LENGTH], cell[Sum.WORST_VALUE] = (total, weight, 1), total / weight
    layout = " ".join(definitions)
    layouts[layout] = definitions
    return EpisodeTotals(
        key,
        0,
        Status.ENDED,
        {layout: cells.tobytes()} if sums else {},
        opponent=play.opponents[0] if len(play.opponents) == 1 else "",
        role=play.role,
        seed=play.seed,
        outcome=_outcome(play, columns),
    )


def _only_counted(
    records: dict[tuple[str, str, str], tuple[int, int, int, float]],
    plays: dict[tuple[str, str], list[_Play]],
    columns: dict[int, tuple[str, str]],
) -> Iterator[EpisodeTotals]:
    """A row with an outcome alone for each game of two agents that only their count remembers."""
    known: defaultdict[tuple[str, str, str], dict[int, Outcome]] = defaultdict(dict)
    for (game, agent), own in plays.items():
        for play in own:
            if outcome := _outcome(play, columns):
                for other in play.opponents:
                    pair = game, min(agent, other), max(agent, other)
                    known[pair][play.match] = outcome if agent < other else _MIRRORED[outcome]
    for (game, a, b), (*counts, weight) in records.items():
        missing = Counter(dict(zip(_OUTCOMES.values(), counts, strict=True)))
        missing -= Counter(known[game, a, b].values())
        if weight != sum(counts) or len(known[game, a, b]) >= weight:
            continue  # nothing is missing, or they met among others, and no row could say how
        # Spread evenly, so that they show no change over time.
        spread = sorted(((n + 0.5) / all_, o) for o, all_ in missing.items() for n in range(all_))
        agent, other = (a, b) if (game, a) in plays else (b, a)
        for number, (_, result) in enumerate(spread):
            outcome = result if agent == a else _MIRRORED[result]
            key = EpisodeKey(game, "", f"earlier-{other}-{number}", agent, "")
            yield EpisodeTotals(key, 0, Status.ENDED, opponent=other, outcome=outcome)
