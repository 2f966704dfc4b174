"""The review of a whole match: all its players side by side, with nothing to tell who they are."""

import re
from collections.abc import Callable, Mapping, Sequence

from gh_stream.decisions.transcript import Transcript
from gh_stream.records.decisions import Player
from gh_stream.records.identity import EpisodeKey, MatchKey, stable_hash
from gh_stream.records.judging import (
    REVIEW_METRIC,
    DecisionScore,
    RankedPlayer,
    Review,
    ScoredDecision,
)

_SHORTEST_NAME = 3


def match_id(match: MatchKey) -> str:
    return f"{stable_hash(match):016x}"


def review_of_match(
    match: MatchKey,
    players: Sequence[Player],
    ranked: Sequence[Player],
    transcript: Transcript,
    rules_of_game: str,
    rubric: Mapping[str, str],
) -> Review:
    """`ranked` are those of the `players` who did anything that could be judged."""
    names = _names(players)
    hide = _hider(players, names)
    # Models favour what comes first, and seats are often given out in a fixed order.
    shuffled = sorted(ranked, key=lambda player: stable_hash("order", match, player.player))
    seats = [
        RankedPlayer(
            name=names[player.player],
            role=player.role,
            episode=EpisodeKey(
                match.game, match.run_id, match.match_id, player.agent, player.player
            ),
        )
        for player in shuffled
    ]
    return Review(
        decision=ScoredDecision(
            id=f"{match_id(match)}-match",
            episode=seats[0].episode,
            metric=REVIEW_METRIC,
            role="",
            day=0,
            summary="the whole match",
            score=DecisionScore(overall=0.5),
        ),
        light_chance=1.0,
        rules_of_game=rules_of_game,
        public_record=list(map(hide, transcript.without_ending([p.label for p in players]))),
        own_knowledge=[],
        choice="",
        rubric=dict(rubric),
        players=seats,
        partial=transcript.has_lost_lines,
    )


def _names(players: Sequence[Player]) -> dict[str, str]:
    """By player id: the name in the game, unless it is shared or gives an agent away."""
    agents = {player.agent.casefold() for player in players}
    labels = [player.label for player in players]

    def is_safe(label: str) -> bool:
        folded = label.casefold()
        tells = any(a == folded or (len(a) >= _SHORTEST_NAME and a in folded) for a in agents)
        return labels.count(label) == 1 and not tells

    return {
        player.player: player.label if is_safe(player.label) else f"Seat {number}"
        for number, player in enumerate(players, 1)
    }


def _hider(players: Sequence[Player], names: Mapping[str, str]) -> Callable[[str], str]:
    """An agent's name that is a plain word, such as `random`, stays: in talk it is that word."""
    hidden = {
        agent: "(a name)"
        for agent in (player.agent for player in players)
        if len(agent) >= _SHORTEST_NAME and not (agent.isalpha() and agent.islower())
    }
    hidden |= {p.label: names[p.player] for p in players if names[p.player] != p.label}
    either = "|".join(map(re.escape, sorted(hidden, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(f"(?<![A-Za-z0-9])(?:{either})(?![A-Za-z])")
    return lambda line: pattern.sub(lambda name: hidden[name[0]], line)
