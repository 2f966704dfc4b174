"""Work out each player's outcome and rank from a match's `winner`, or from its sides' scores."""

from typing import Any

from gh_stream.records.spelling import value_key

# A player's id, its facts and its result, as in `MatchRow`.
Seat = tuple[str, dict[str, Any], dict[str, Any]]

DRAWS = ("draw", "drawn", "tie", "tied", "1/2-1/2")


def settle(seats: list[Seat]) -> str | None:
    """Put outcomes and ranks in the place of `winner` and `score`. Those that are given stand.

    It returns a winner that names nobody in the match.

    >>> ann, bob = {"score": 3.0}, {"score": 1.0}
    >>> settle([("ann", {}, ann), ("bob", {}, bob)]), ann, bob
    (None, {'outcome': 'win'}, {'outcome': 'loss'})
    """
    if not any("winner" in result or "score" in result for _, _, result in seats):
        return None
    sides: dict[object, list[Seat]] = {}
    for number, seat in enumerate(seats):
        if "agent" in seat[1] or "team" in seat[1] or seat[2].keys() & {"score", "outcome"}:
            sides.setdefault(seat[1].get("team", number), []).append(seat)
    winners = dict.fromkeys(result.pop("winner") for _, _, result in seats if "winner" in result)
    unknown = _by_winner(list(sides.values()), list(winners)) if winners else None
    is_scored = _by_score(list(sides.values()))
    for _, _, result in seats:
        result.pop("score", None)
    return None if is_scored else unknown


def _by_winner(sides: list[list[Seat]], winners: list[str]) -> str | None:
    won = _named(sides, winners)
    if won and len(won) == len(sides) > 1:  # an agent beat itself, and nothing says in which seat
        return None
    is_draw = not won and value_key(winners[0]) in DRAWS
    if not won and not is_draw and not _may_be_another(sides, winners):
        return winners[0]
    for number, side in enumerate(sides):
        for _, _, result in side:
            result.setdefault("outcome", "draw" if is_draw else "win" if number in won else "loss")
    return None


def _named(sides: list[list[Seat]], winners: list[str]) -> set[int]:
    """The sides that have one of these names, of the first kind of name that leaves any a loser.

    Teams come first, since both they and players may be numbered.
    """
    keys = set(map(value_key, winners))
    everyone: set[int] = set()
    for kind in ("team", "player", "agent", "role"):
        named = {
            number
            for number, side in enumerate(sides)
            for player, facts, _ in side
            if value_key(player if kind == "player" else facts.get(kind, "")) in keys
        }
        if 0 < len(named) < len(sides):
            return named
        everyone |= named
    return everyone


def _may_be_another(sides: list[list[Seat]], winners: list[str]) -> bool:
    """Whether the winner can be an opponent that has no rows."""
    opponents = {value_key(f["opponent"]) for side in sides for _, f, _ in side if "opponent" in f}
    return len(sides) == 1 and (not opponents or value_key(winners[0]) in opponents)


def _by_score(sides: list[list[Seat]]) -> bool:
    """Where team-mates have scores of their own, a team's is their sum."""
    given = [[result["score"] for _, _, result in side if "score" in result] for side in sides]
    scored = [(side, scores) for side, scores in zip(sides, given, strict=True) if scores]
    if len(scored) < 2:
        return False
    is_shared = all(len(set(scores)) == 1 for _, scores in scored)
    totals = [scores[0] if is_shared else sum(scores) for _, scores in scored]
    falling = sorted(totals, reverse=True)
    ranks = {total: rank for rank, total in reversed(list(enumerate(falling, 1)))}
    best = "draw" if falling[0] == falling[1] else "win"
    for (side, _), total in zip(scored, totals, strict=True):
        for _, _, result in side:
            result.setdefault("outcome", best if ranks[total] == 1 else "loss")
            if len(scored) > 2:
                result.setdefault("rank", ranks[total])
    return True
