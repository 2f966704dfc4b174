"""Fold episodes into one row for each agent in each match: the one way from episodes to matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints, Objects
from gh_stream.records.identity import stable_hash
from gh_stream.records.totals import Status, Sum
from gh_stream.results.episodes import Episodes, Selectable, objects
from gh_stream.stats.grouping import add_up, by_kind_of_group, first_rows, group, rows_by_group
from gh_stream.stats.hashing import mix

Agents = tuple[str, ...]

NO_SIDE = -1
_LEAST_MOVES = 3  # shorter games repeat by chance, and are no copies
_UNIX_TIMES = (1e8, 1e11)


@dataclass(frozen=True, eq=False)
class Matches(Selectable):
    """All that one agent did in one match, however many seats and blocks it had. In order."""

    order: Ints  # of the match
    match: Ints  # the same for all who played in it
    agent: Objects
    turn: Ints
    run_id: Objects
    match_id: Objects
    time: Floats  # Unix time, by the game's clock if that is one
    changed_at: Floats
    training_step: Floats
    labels: Objects
    role: Objects  # of several seats, joined by +
    seed: Objects
    opponents: Objects  # sorted tuples of names
    mates: Objects
    side: Ints  # `NO_SIDE` where the episodes only share an id
    game_played: Ints  # copies of one game have the same
    points: Floats
    running: Bools  # any of its players still is
    stands_in: Bools  # it is a block of an endless episode
    unfinished: Bools
    forfeit: Bools
    scores: dict[str, Floats]  # by definition: a row of sum, weight and windows for each

    def values(self, definition: str) -> Floats:
        """Each match's mean; NaN where it has none."""
        sums, weights, _ = self.scores[definition].T
        return np.divide(sums, weights, out=np.full(len(self), np.nan), where=weights > 0)

    def setting(self, conditions: Sequence[str]) -> list[Objects]:
        """The columns on which two matches must agree to be alike."""
        columns = {"role": [self.role], "opponent": [self.opponents, self.mates]}
        for name in set(conditions) - columns.keys():
            columns[name] = [objects(labels.get(name, "") for labels in self.labels.tolist())]
        return [column for name in conditions for column in columns[name]]


def last_blocks(episodes: Episodes) -> Ints:
    """The row of each episode that has its result."""
    rows = np.arange(len(episodes))
    if episodes.block.any():
        rows = np.argsort(-episodes.block, kind="stable")
        own = episodes.match[rows], episodes.agent[rows], episodes.episode_id[rows]
        rows = np.sort(rows[first_rows(group(*own))])
    return rows


def sides_of(episodes: Episodes) -> Ints:
    """For each row, its side in its match, from 0; or `NO_SIDE` where no one was played against.

    Sides are the teams. Failing those, they are two roles that each share a result, or several
    winners against several losers. Otherwise each player is a side.
    """
    sides = np.full(len(episodes), NO_SIDE)
    rows = last_blocks(episodes)
    match = group(episodes.match[rows])
    rows = rows[np.bincount(match)[match] > 1]
    match, seeds = group(episodes.match[rows]), episodes.seed[rows]
    columns = [c[rows] for c in (episodes.team, episodes.role, episodes.points, episodes.rank)]
    found, at = by_kind_of_group(
        match, [*columns, seeds != seeds[first_rows(match)][match]], _sides
    )
    sides[rows] = np.array(found, np.int64)[at]
    return sides


def _sides(players: list[tuple[str, str, float, float, bool]]) -> list[int]:
    teams, roles, points, ranks, other_seeds = zip(*players, strict=True)
    results = [None if isnan(each) else each for each in points]
    is_ranked = not all(map(isnan, ranks))
    names: Sequence[object] = range(len(teams))
    if all(teams):
        names = teams
    elif len(set(roles)) == 1 and (any(other_seeds) or not (is_ranked or set(results) != {None})):
        return [NO_SIDE] * len(teams)
    elif len(teams) > 2:
        if len(set(roles)) == 2 == len(set(zip(roles, results, strict=True))):
            names = roles
        elif min(results.count(1), results.count(0)) > 1 and not (
            is_ranked and len(set(ranks)) > 2
        ):
            names = results
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return [numbers[name] for name in names]


def games_played(episodes: Episodes) -> Ints:
    """For each row, a number for its match that is shared by the copies of that game."""
    moves = np.where(episodes.steps >= _LEAST_MOVES, episodes.moves, 0).view(np.uint64)
    if not moves.any():
        return episodes.match
    points = np.nan_to_num(episodes.points, nan=-1)
    columns = episodes.agent, episodes.role, episodes.opponent, points
    seats, match = group(*columns), group(episodes.match)
    names = zip(*(column[first_rows(seats)].tolist() for column in columns), strict=True)
    salts = np.array([stable_hash(name) for name in names], np.uint64)[seats]
    hashes = np.zeros(match.max() + 1, np.uint64)
    np.add.at(hashes, match, mix(moves + salts))
    below_zero = -(hashes >> np.uint64(2)).view(np.int64) - 1  # and so no match's own number
    return np.where(np.bincount(match, moves > 0)[match] > 0, below_zero[match], episodes.match)


def fold(episodes: Episodes, sides: Ints, games: Ints) -> Matches:
    """Of one game's episodes, with what `sides_of` and `games_played` gave."""
    stands_in, is_open = np.zeros(len(episodes), np.bool_), episodes.running.copy()
    for rows in rows_by_group(group(episodes.agent)) if episodes.block.any() else ():
        own = episodes.take(rows)
        stands_in[rows] = own.is_endless
        if not own.is_endless and len(np.unique(own.match[own.running])) == len(
            np.unique(own.match)
        ):
            is_open[rows[own.block > 0]] = False  # many endless episodes: none is waited for
    match = group(episodes.match, episodes.block * stands_in)
    unit = group(match, episodes.agent)
    first, size = first_rows(unit), int(unit.max(initial=-1)) + 1

    def total(values: Floats | Bools) -> Floats:
        return add_up(unit, values, size)

    seated = last_blocks(episodes)
    columns = episodes.agent, sides, episodes.role, episodes.opponent
    settings, at = by_kind_of_group(match[seated], [c[seated] for c in columns], _settings)
    # A block that stands in for a match has only its own labels.
    blocks = first[stands_in[first]]
    own_labels, of_block = by_kind_of_group(
        np.arange(len(blocks)), [c[blocks] for c in columns], _settings
    )
    setting, side = np.zeros(size, np.int64), np.full(size, NO_SIDE)
    setting[unit[blocks]] = len(settings) + of_block
    setting[unit[seated]], side[unit[seated]] = at, sides[seated]
    role, opponents, mates = (
        objects(each[n] for each in settings + own_labels)[setting] for n in range(3)
    )

    placed, changed_at = total(~np.isnan(episodes.points)), np.zeros(len(episodes))
    np.maximum.at(changed_at, match, episodes.changed_at)
    ended_at, order = episodes.ended_at[first], episodes.order[first_rows(match)][match[first]]
    is_unix_time = (ended_at > _UNIX_TIMES[0]) & (ended_at < _UNIX_TIMES[1])
    return Matches(
        order=order,
        match=order,
        agent=episodes.agent[first],
        turn=episodes.turn[first],
        run_id=episodes.run_id[first],
        match_id=episodes.match_id[first],
        time=np.where(is_unix_time, ended_at, episodes.seen_at[first]),
        changed_at=changed_at[match[first]],
        training_step=episodes.training_step[first],
        labels=episodes.labels[first],
        role=role,
        seed=episodes.seed[first],
        opponents=opponents,
        mates=mates,
        side=side,
        game_played=np.where(stands_in[first], order, games[first]),
        points=total(np.nan_to_num(episodes.points)) / np.where(placed, placed, np.nan),
        running=np.bincount(match, is_open)[match[first]] > 0,
        stands_in=stands_in[first],
        unfinished=total((episodes.status == Status.ABANDONED) & ~episodes.forfeit) > 0,
        forfeit=total(episodes.forfeit) > 0,
        scores={
            definition: np.column_stack([total(column) for column in sums[:, : Sum.LENGTH].T])
            for definition, sums in episodes.scores.items()
        },
    ).take(np.argsort(order, kind="stable"))


def _settings(players: list[tuple[str, int, str, str]]) -> list[tuple[str, Agents, Agents]]:
    """For each player of a match, its agent's roles, opponents and team-mates."""
    settings = {}
    for agent, own_side in {player[0]: player[1] for player in players}.items():
        roles = sorted(role for name, _, role, _ in players if name == agent and role)
        named = {opponent for name, *_, opponent in players if name == agent and opponent}
        others = [
            (name, side) for name, side, *_ in players if name != agent and own_side != NO_SIDE
        ]
        rivals = named or {name for name, side in others if side != own_side}
        mates = {name for name, side in others if side == own_side}
        settings[agent] = "+".join(roles), tuple(sorted(rivals)), tuple(sorted(mates))
    return [settings[player[0]] for player in players]
