"""Run a rule pack over one match's records. A pack's fault costs a record, never the process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from gh_stream.config import Config
from gh_stream.decisions.match_state import (
    DecisionOutput,
    MatchState,
    PlayerSums,
    Provisional,
    is_invalid,
)
from gh_stream.decisions.no_rules import NoRules
from gh_stream.decisions.pack import DIMENSIONS, RulePack
from gh_stream.decisions.transcript import shorten
from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.decisions import Decision, GameEvent, Roles
from gh_stream.records.envelope import Rejection
from gh_stream.records.identity import MatchKey
from gh_stream.records.judging import INVALID_METRIC, DecisionScore
from gh_stream.records.totals import PlayerTotals
from gh_stream.records.totals_batch import Status
from gh_stream.state import StateTable

MAX_PROVISIONAL = 256
MAX_MEMORY_BYTES = 500_000
_MAX_REASONS = 16
_MAX_REASON_CHARS = 160
_MAX_FLAG_CHARS = 40
_MAX_QUOTE_CHARS = 240
_UNREAD = object()


def rejection(reason: object, match: MatchKey, record: object = None) -> Rejection:
    payload = b"" if record is None else msgspec.json.encode(record)
    return Rejection.of(reason, payload, f"match {match.match_id} of {match.game}")


class PackRunner:
    """Works on one match for the length of one batch."""

    def __init__(
        self,
        match_state: MatchState,
        pack: RulePack[Any],
        provisional: StateTable[tuple[MatchKey, int], Provisional],
        config: Config,
        out: DecisionOutput,
    ) -> None:
        self._match_state = match_state
        self._pack = NoRules({}) if match_state.has_no_rules else pack
        self._provisional = provisional
        self._config = config
        self._out = out
        self._memory: Any = _UNREAD
        self._changed: set[int] = set()

    def start(self, roles: Roles, definition: str) -> None:
        """Seat the players. If the pack refuses the roles, the match still has none."""
        if (allowed := self._config.decisions.allowed_claims) is not None:
            roles = msgspec.structs.replace(roles, allowed_claims=allowed)
        match_state = self._match_state
        with self._guard(roles):
            self._memory = self._first_memory(roles)
            self._observe(roles, -1, [seat.player for seat in roles.players])
            match_state.definition, match_state.rules_of_game = definition, self._pack.rules_of_game
            match_state.seats = [PlayerSums(player) for player in roles.players]

    def _first_memory(self, roles: Roles) -> Any:
        """A game that is not Werewolf, and names no pack, is left to the judge's rubric."""
        try:
            return self._pack.start(roles)
        except BadRecordError:
            if roles.game in self._config.decisions.packs or not self._config.judge.reviews_matches:
                raise
        self._match_state.has_no_rules, self._pack = True, NoRules({})
        self._out.counts[f"no rules:{roles.game}"] += 1
        return self._pack.start(roles)

    def take(self, record: Decision | GameEvent) -> None:
        with self._guard(record):
            if self._memory is _UNREAD:
                stored = self._match_state.memory
                self._memory = msgspec.msgpack.decode(stored, type=self._pack.memory_type)
            score = self._score(record) if isinstance(record, Decision) else None
            players = [seat.player.player for seat in self._match_state.seats]
            self._observe(record, record.sequence, players)
            if isinstance(record, Decision):
                self._tally(record, score)
                if score:
                    self._hold(Provisional(record, score, score))
            for held in self._held():
                self._revise(held)

    def go_on_under(self, definition: str) -> None:
        """After an upgrade. The scores so far stay as published, and the new sums start at 0."""
        for held in self._held():
            self._settle(held)
        for seat in self._match_state.seats:
            seat.sums, seat.tallies = {}, {}
        self._match_state.definition = definition

    def pause(self) -> list[PlayerTotals]:
        """Store the pack's memory, and give the totals that this batch changed."""
        if self._memory is not _UNREAD and self._match_state.seats:
            with self._guard(None):
                memory = msgspec.msgpack.encode(self._memory)
                if len(memory) > MAX_MEMORY_BYTES:
                    raise BadRecordError(f"the rule pack's memory is over {MAX_MEMORY_BYTES} bytes")
                self._match_state.memory = memory
        held = self._held()
        totals, judge = self._match_state.totals, self._config.judge
        return [totals(seat, Status.OPEN, held, judge) for seat in sorted(self._changed)]

    def close(self, status: Status) -> list[PlayerTotals]:
        """Let provisional scores stand, and give the last totals of all who decided anything."""
        for held in self._held():
            self._settle(held)
        match_state, judge = self._match_state, self._config.judge
        if status is Status.ENDED:
            match_state.review_whole(judge, self._out)
        return [
            match_state.totals(index, status, [], judge)
            for index, seat in enumerate(match_state.seats)
            if seat.changes
        ]

    @contextmanager
    def _guard(self, record: object) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = str(error)
            if not isinstance(error, GhStreamError):
                reason = f"the rule pack {type(self._pack).__name__} failed: {error!r}"
            self._out.rejections.append(rejection(reason, self._match_state.match, record))

    def _score(self, decision: Decision) -> DecisionScore | None:
        if self._pack.kinds and decision.kind not in self._pack.kinds:
            kinds = ", ".join(self._pack.kinds)
            raise BadRecordError(f"kind {decision.kind!r} is not one of this game's: {kinds}")
        if self._match_state.seat_of(decision.player) is None:
            raise BadRecordError(f"player {decision.player!r} is not in this match's roles")
        score = self._pack.score(decision, self._memory)
        return None if score is None else _checked(score)

    def _tally(self, decision: Decision, score: DecisionScore | None) -> None:
        """What a decision cost, and whether it was invalid, counts even where no rule scores it."""
        place = self._match_state.seat_of(decision.player)
        assert place is not None
        seat, invalid = self._match_state.seats[place], decision.invalid
        seat.has_acted = True
        if score:
            invalid = is_invalid(decision, score)
        elif self._match_state.has_no_rules:
            invalid = bool(invalid)
        values = {
            "decision_tokens": decision.tokens,
            "decision_cost": decision.cost,
            INVALID_METRIC: invalid,
        }
        for metric, value in values.items():
            if value is not None:
                seat.tally(metric, value)
                seat.changes += 1
                self._changed.add(place)

    def _observe(self, record: Roles | Decision | GameEvent, at: int, players: list[str]) -> None:
        notes = list(self._pack.observe(record, self._memory))
        if self._config.judge.is_on:  # only a judge reads the transcript
            self._match_state.transcript.add(at, notes, players, self._config.judge)

    def _held(self) -> list[Provisional]:
        return [
            self._provisional[self._match_state.match, at] for at in self._match_state.provisional
        ]

    def _hold(self, held: Provisional) -> None:
        if len(self._match_state.provisional) == MAX_PROVISIONAL:
            self._settle(self._held()[0])
        self._match_state.provisional.append(held.decision.sequence)
        self._provisional[self._match_state.match, held.decision.sequence] = held
        self._out.counts["decisions"] += 1
        self._note_change(held)

    def _revise(self, held: Provisional) -> None:
        final = True  # a score whose revision fails stands as it is
        with self._guard(held.decision):
            score, done = self._pack.revise(held.decision, held.first, self._memory)
            if score != held.current:
                held.current = _checked(score)
                self._provisional.touch((self._match_state.match, held.decision.sequence))
                self._note_change(held)
            final = done
        if final:
            self._settle(held)

    def _settle(self, held: Provisional) -> None:
        self._match_state.provisional.remove(held.decision.sequence)
        del self._provisional[self._match_state.match, held.decision.sequence]
        self._match_state.settle(self._note_change(held), held, self._config.judge, self._out)

    def _note_change(self, held: Provisional) -> int:
        seat = self._match_state.seat_of(held.decision.player)
        assert seat is not None
        self._match_state.seats[seat].changes += 1
        self._changed.add(seat)
        return seat


def _checked(score: DecisionScore) -> DecisionScore:
    """A copy that is safe to sum and to store, whatever a plug-in put in it."""
    numbers = {"overall": float(score.overall)}
    for dimension in DIMENSIONS:
        if (value := getattr(score, dimension)) is not None:
            numbers[dimension] = float(value)
    for name, value in numbers.items():
        if not 0 <= value <= 1:
            raise ValueError(f"{name} is {value}, and must be between 0 and 1")
    if score.skill is not None and not -1 <= score.skill <= 1:
        raise ValueError(f"skill is {score.skill}, and must be between -1 and 1")
    flags = dict.fromkeys(shorten(flag, _MAX_FLAG_CHARS) for flag in score.risk_flags)
    return DecisionScore(
        risk_flags=list(flags)[:_MAX_REASONS],
        reasons=[shorten(reason, _MAX_REASON_CHARS) for reason in score.reasons[:_MAX_REASONS]],
        weights={name: float(score.weights[name]) for name in DIMENSIONS if name in score.weights},
        quotes={
            shorten(rule, _MAX_FLAG_CHARS): shorten(line, _MAX_QUOTE_CHARS)
            for rule, line in list(score.quotes.items())[:_MAX_REASONS]
        },
        skill=None if score.skill is None else float(score.skill),
        language=shorten(score.language, _MAX_FLAG_CHARS),
        **numbers,
    )
