"""What is stored of a match in progress, and how its scores become totals and reviews."""

from collections import Counter

import msgspec

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.decisions import budget
from gh_stream.decisions.transcript import Transcript, shorten
from gh_stream.records.decisions import Decision, Player
from gh_stream.records.envelope import Rejection
from gh_stream.records.identity import EpisodeKey, MatchKey, stable_hash
from gh_stream.records.judging import DecisionScore, Review, ScoredDecision
from gh_stream.records.totals import DecisionSums, PlayerTotals, Status

_SUMMARY_CHARS = 200
_REVIEW_TEXT_CHARS = 2_000


class DecisionOutput(msgspec.Struct):
    """`players` count a decision at once; the rest tell of it when its score is final."""

    players: list[PlayerTotals] = []
    decisions: list[ScoredDecision] = []
    reviews: list[Review] = []
    rejections: list[Rejection] = []
    counts: Counter[str] = msgspec.field(default_factory=Counter)


class Provisional(msgspec.Struct):
    """A scored decision that later records may still revise."""

    decision: Decision
    first: DecisionScore
    current: DecisionScore


class PlayerSums(msgspec.Struct):
    player: Player
    changes: int = 0  # the version of its totals
    sums: dict[str, DecisionSums] = {}  # of final scores


class MatchState(msgspec.Struct, kw_only=True):
    match: MatchKey
    turn: int = 0  # the higher, the more recently heard from
    heard_at: float = 0.0
    sequences: list[int] = []  # the latest, rising
    waiting: int = 0  # records that wait for the roles
    ended: bool = False
    # The rest is set once the roles are known.
    seats: list[PlayerSums] = []
    definition: str = ""
    rules_of_game: str = ""
    memory: bytes = b""
    provisional: list[int] = []  # their sequences, rising
    transcript: Transcript = msgspec.field(default_factory=Transcript)

    def seat_of(self, player: str) -> int | None:
        return next((i for i, seat in enumerate(self.seats) if seat.player.player == player), None)

    def settle(self, seat: int, held: Provisional, judge: JudgeConfig, out: DecisionOutput) -> None:
        """Make a score final, which is when it may be drawn for the judge."""
        scored = self._scored(seat, held)
        sums = self.seats[seat].sums.setdefault(scored.metric, DecisionSums())
        _add(sums, scored)
        out.decisions.append(scored)
        out.counts.update(f"risk:{flag}" for flag in scored.score.risk_flags)
        if budget.is_ambiguous(scored.score):
            out.counts["ambiguous"] += 1
        if drawn := budget.draw(scored.id, scored.score, judge):
            sums.drawn_for_light += 1
            sums.drawn_for_panel += drawn.panel_chance is not None
            out.counts["drawn"] += 1
            out.reviews.append(self._review(seat, held.decision, scored, drawn))

    def totals(self, seat: int, status: Status, held: list[Provisional]) -> PlayerTotals:
        """A seat's final scores, and its provisional ones as they stand."""
        player = self.seats[seat].player
        sums = {name: msgspec.structs.replace(s) for name, s in self.seats[seat].sums.items()}
        for one in held:
            if one.decision.player == player.player:
                scored = self._scored(seat, one)
                _add(sums.setdefault(scored.metric, DecisionSums()), scored)
        changes = self.seats[seat].changes
        return PlayerTotals(
            self._episode(seat), changes, status, self.definition, player.role, sums
        )

    def _episode(self, seat: int) -> EpisodeKey:
        player, match = self.seats[seat].player, self.match
        return EpisodeKey(match.game, match.run_id, match.match_id, player.agent, player.player)

    def _scored(self, seat: int, held: Provisional) -> ScoredDecision:
        decision = held.decision
        return ScoredDecision(
            id=f"{stable_hash(self.match):016x}-{decision.sequence}",
            episode=self._episode(seat),
            metric=f"{decision.kind}_score",
            role=self.seats[seat].player.role,
            day=decision.day,
            summary=shorten(self._choice(decision), _SUMMARY_CHARS),
            score=held.current,
        )

    def _choice(self, decision: Decision) -> str:
        choice = decision.action or decision.kind
        if decision.target:
            seat = self.seat_of(decision.target)
            choice += f" {decision.target if seat is None else self.seats[seat].player.label}"
        return f"{choice}: {decision.text}" if decision.text else choice

    def _review(
        self, seat: int, decision: Decision, scored: ScoredDecision, drawn: budget.Draw
    ) -> Review:
        player = self.seats[seat].player
        return Review(
            decision=scored,
            light_chance=drawn.light_chance,
            panel_chance=drawn.panel_chance,
            rules_of_game=self.rules_of_game,
            public_record=self.transcript.public_before(decision.sequence),
            own_knowledge=[
                f"The player is {player.label}, with the role {player.role}.",
                *self.transcript.private_before(decision.sequence, seat),
            ],
            choice=shorten(self._choice(decision), _REVIEW_TEXT_CHARS),
            reasoning=decision.reasoning and shorten(decision.reasoning, _REVIEW_TEXT_CHARS),
        )


def _add(sums: DecisionSums, scored: ScoredDecision) -> None:
    sums.decisions += 1
    sums.rule_score += scored.score.overall
    if sums.worst is None or scored.score.overall < sums.worst.score.overall:
        sums.worst = scored
