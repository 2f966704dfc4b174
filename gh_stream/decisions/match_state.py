"""What is stored of a match in progress, and how its scores become totals and reviews."""

from collections import Counter

import msgspec

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.decisions import budget
from gh_stream.decisions.match_review import match_id, review_of_match
from gh_stream.decisions.transcript import MAX_KEPT_CHARS, Transcript, shorten
from gh_stream.records.decisions import Decision, Player
from gh_stream.records.envelope import Rejection
from gh_stream.records.identity import EpisodeKey, MatchKey
from gh_stream.records.judging import DecisionScore, Review, ScoredDecision
from gh_stream.records.totals import DecisionSums, PlayerTotals, Tallies
from gh_stream.records.totals_batch import Status

_SUMMARY_CHARS = 200
_NEED_A_TARGET = ("vote", "attack", "check", "guard", "save", "poison", "shoot")
_INVALID_FLAGS = frozenset({"empty", "broken", "targets_dead"})


def is_invalid(decision: Decision, score: DecisionScore) -> bool:
    """Whether the game refused it, or the rules find that it is no move at all."""
    return bool(decision.invalid) or not _INVALID_FLAGS.isdisjoint(score.risk_flags)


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
    tallies: Tallies = {}
    has_acted: bool = False

    def tally(self, metric: str, value: float) -> None:
        _tally(self.tallies, metric, value)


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
    has_no_rules: bool = False  # no pack knows its game, so only the judge reads it
    memory: bytes = b""
    provisional: list[int] = []  # their sequences, rising
    transcript: Transcript = msgspec.field(default_factory=Transcript)

    def seat_of(self, player: str) -> int | None:
        return next((i for i, seat in enumerate(self.seats) if seat.player.player == player), None)

    def settle(self, seat: int, held: Provisional, judge: JudgeConfig, out: DecisionOutput) -> None:
        """Make a score final, which is when it may be drawn for the judge."""
        scored = self._scored(seat, held)
        sums = self.seats[seat].sums.setdefault(scored.metric, DecisionSums())
        _add(sums, self.seats[seat].tallies, scored, held.decision, judge)
        out.decisions.append(scored)
        out.counts.update(f"risk:{flag}" for flag in scored.score.risk_flags)
        if budget.is_ambiguous(scored.score):
            out.counts["ambiguous"] += 1
        if drawn := budget.draw(scored.id, scored.score, judge):
            sums.drawn_for_light += 1
            sums.drawn_for_panel += drawn.panel_chance is not None
            out.counts["drawn"] += 1
            out.reviews.append(self._review(seat, held.decision, scored, drawn, judge))

    def review_whole(self, judge: JudgeConfig, out: DecisionOutput) -> None:
        """Once the match has ended, it may be drawn for the judge itself."""
        ranked = [seat.player for seat in self.seats if seat.has_acted]
        if len(ranked) > 1 and budget.draws_match(match_id(self.match), judge):
            players = [seat.player for seat in self.seats]
            out.counts["drawn"] += 1
            out.reviews.append(
                review_of_match(
                    self.match, players, ranked, self.transcript, self.rules_of_game, judge.criteria
                )
            )

    def totals(
        self, seat: int, status: Status, held: list[Provisional], judge: JudgeConfig
    ) -> PlayerTotals:
        """A seat's final scores, and its provisional ones as they stand."""
        player = self.seats[seat].player
        sums = {name: msgspec.structs.replace(s) for name, s in self.seats[seat].sums.items()}
        tallies = dict(self.seats[seat].tallies)
        for one in held:
            if one.decision.player == player.player:
                scored = self._scored(seat, one)
                own = sums.setdefault(scored.metric, DecisionSums())
                _add(own, tallies, scored, one.decision, judge)
        changes = self.seats[seat].changes
        return PlayerTotals(
            self._episode(seat), changes, status, self.definition, player.role, sums, tallies
        )

    def _episode(self, seat: int) -> EpisodeKey:
        player, match = self.seats[seat].player, self.match
        return EpisodeKey(match.game, match.run_id, match.match_id, player.agent, player.player)

    def _scored(self, seat: int, held: Provisional) -> ScoredDecision:
        decision = held.decision
        return ScoredDecision(
            id=f"{match_id(self.match)}-{decision.sequence}",
            episode=self._episode(seat),
            metric=f"{decision.kind}_score",
            role=self.seats[seat].player.role,
            day=decision.day,
            summary=shorten(self._choice(decision), _SUMMARY_CHARS),
            score=held.current,
            invalid=is_invalid(decision, held.current),
        )

    def _choice(self, decision: Decision) -> str:
        choice = decision.action or decision.kind
        if decision.target:
            seat = self.seat_of(decision.target)
            choice += f" {decision.target if seat is None else self.seats[seat].player.label}"
        elif not decision.text and (decision.action or decision.kind) in _NEED_A_TARGET:
            choice = "abstain" if decision.kind == "vote" else f"{choice} nobody"
        return f"{choice}: {decision.text}" if decision.text else choice

    def _review(
        self,
        seat: int,
        decision: Decision,
        scored: ScoredDecision,
        drawn: budget.Draw,
        judge: JudgeConfig,
    ) -> Review:
        player, room = self.seats[seat].player, min(judge.max_prompt_bytes, MAX_KEPT_CHARS)
        return Review(
            decision=scored,
            light_chance=drawn.light_chance,
            panel_chance=drawn.panel_chance,
            rules_of_game=self.rules_of_game,
            public_record=self.transcript.public_before(decision.sequence, room),
            own_knowledge=[
                f"The player is {player.label}, with the role {player.role}.",
                *self.transcript.private_before(decision.sequence, seat, room // 3),
            ],
            choice=shorten(self._choice(decision), room // 3, keep_end=True),
            reasoning=decision.reasoning and shorten(decision.reasoning, room // 3, keep_end=True),
            rubric=judge.criteria if judge.experts == "rubric" else {},
        )


def _tally(tallies: Tallies, metric: str, value: float) -> None:
    total, count = tallies.get(metric, (0.0, 0))
    tallies[metric] = total + value, count + 1


def _add(
    sums: DecisionSums,
    tallies: Tallies,
    scored: ScoredDecision,
    decision: Decision,
    judge: JudgeConfig,
) -> None:
    """It replaces the mappings in `sums`, which a copy of it may share."""
    score = scored.score
    light, panel = budget.chances(score, judge)
    sums.open_to_light += light > 0
    sums.open_to_panel += panel > 0
    if score.risk_flags:
        sums.flags = dict(Counter(sums.flags) + Counter(score.risk_flags))
    if score.language:
        sums.languages = dict(Counter(sums.languages) + Counter([score.language]))
    if score.skill is not None:
        _tally(tallies, f"{decision.kind}_skill", score.skill)
        if sums.least_skilled is None or score.skill < (sums.least_skilled.score.skill or 0.0):
            sums.least_skilled = scored
    if scored.invalid and sums.first_invalid is None:
        sums.first_invalid = scored
    sums.decisions += 1
    sums.rule_score += scored.score.overall
    if sums.worst is None or scored.score.overall < sums.worst.score.overall:
        sums.worst = scored
