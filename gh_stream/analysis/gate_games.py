"""The games between two agents, as a promotion gate takes them."""

from typing import NamedTuple

from gh_stream.analysis.league import League
from gh_stream.analysis.meetings import meetings_of


class GateGames(NamedTuple):
    samples: list[tuple[float, ...]]  # the candidate's score in a game, or its two in a pair
    warnings: list[str]


class _Game(NamedTuple):
    score: float
    seats: tuple[str, ...]  # the candidate's first
    game_played: int


def gate_games(league: League, candidate: str, baseline: str) -> GateGames:
    """In the order played. Two games on one seed, with the seats swapped, are a pair."""
    samples: list[list[_Game]] = []
    waiting: dict[tuple[str, tuple[str, ...]], list[list[_Game]]] = {}
    meetings = meetings_of(league)
    columns = meetings.encounter, meetings.seed, meetings.game_played
    for at, seed, game_played in zip(*(column.tolist() for column in columns), strict=True):
        meeting = meetings.encounters[at]
        sides = [set(side) for side in meeting.sides]
        if sides == [{candidate}, {baseline}]:
            game = _Game(meeting.score, meeting.seats, game_played)
        elif sides == [{baseline}, {candidate}]:
            game = _Game(1 - meeting.score, meeting.seats[::-1], game_played)
        else:
            continue
        if firsts := waiting.get((seed, game.seats[::-1])):
            firsts.pop(0).append(game)
        else:
            samples.append([game])
            if seed and len(set(game.seats)) == 2:
                waiting.setdefault((seed, game.seats), []).append(samples[-1])
    distinct = {frozenset(game.game_played for game in each): each for each in samples}
    warnings = []
    if copies := sum(map(len, samples)) - sum(map(len, distinct.values())):
        warnings.append(
            f"{copies:,} games repeat an earlier one move for move, and are left out. Vary the "
            "openings or the seeds."
        )
    seats = [game.seats for each in distinct.values() for game in each if len(set(game.seats)) == 2]
    usual = max(set(seats), key=seats.count, default=None)
    if usual and seats.count(usual) - seats.count(usual[::-1]) > 2 * len(seats) ** 0.5:
        warnings.append(
            f"{candidate} played {usual[0]} in {seats.count(usual):,} of {len(seats):,} games, so "
            "an advantage of the seat counts as skill."
        )
    for name in (candidate, baseline):
        if unfinished := int(league.played(name).unfinished.sum()):
            warnings.append(f"{unfinished:,} of {name}'s games never ended, and are left out.")
        if forfeits := int(league.played(name).forfeit.sum()):
            warnings.append(f"{name} has no result in {forfeits:,} games, which count as lost.")
    return GateGames([tuple(game.score for game in each) for each in distinct.values()], warnings)
