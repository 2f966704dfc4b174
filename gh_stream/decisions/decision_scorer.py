"""Tier 1 of the cascade: each match's records, once and in order, through its game's rules."""

from collections import OrderedDict
from collections.abc import Iterator

from gh_stream.config import Config
from gh_stream.decisions import pack_lookup
from gh_stream.decisions.match_state import DecisionOutput, MatchState, Provisional
from gh_stream.decisions.pack_runner import PackRunner, rejection
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd, MatchRecord, Roles
from gh_stream.records.identity import MatchKey
from gh_stream.records.removal import Erasure
from gh_stream.records.totals import PlayerTotals
from gh_stream.records.totals_batch import Status
from gh_stream.state import Recent, State, StateTable

__all__ = ["DecisionOutput", "DecisionScorer", "rules_definition"]

MAX_WAITING_IN_MATCH = 10_000
MAX_WAITING = 500_000
_SEQUENCES_KEPT = 1_024  # further back, a repeat can't be told from a late record


def rules_definition(config: Config) -> str:
    """A hash that changes whenever the meaning of a decision's score does."""
    return pack_lookup.definition(config.decisions)


class _Touched:
    def __init__(self) -> None:
        self.out = DecisionOutput()
        self.runners: dict[MatchKey, PackRunner] = {}
        # Keyed as matches first appear, so that totals leave in that order.
        self.totals: dict[MatchKey, list[PlayerTotals]] = {}

    def output(self) -> DecisionOutput:
        for match, runner in self.runners.items():
            self.totals[match] = runner.pause()
        self.out.players = [player for players in self.totals.values() for player in players]
        return self.out


class DecisionScorer:
    """Scores decisions as they come. `clock` is in seconds of healthy listening."""

    def __init__(self, config: Config, state: State) -> None:
        self._config = config
        self._packs = pack_lookup.RulePacks(config.decisions)
        self._definition = rules_definition(config)
        self._earlier = pack_lookup.earlier_definitions(config.decisions)
        self._match_states = state.table("decisions.matches", MatchKey, MatchState)
        self._provisional = state.table("decisions.provisional", tuple[MatchKey, int], Provisional)
        self._waiting: StateTable[tuple[MatchKey, int], Decision | GameEvent] = state.table(
            "decisions.waiting", tuple[MatchKey, int], Decision | GameEvent
        )
        remembered = config.limits.finished_episodes
        self._ended: Recent[MatchKey] = Recent(state, "decisions.ended", remembered)
        self._abandoned: Recent[MatchKey] = Recent(state, "decisions.abandoned", remembered)
        by_turn = sorted(self._match_states.values(), key=lambda match_state: match_state.turn)
        self._quietest_first = OrderedDict(
            (match_state.match, match_state) for match_state in by_turn
        )
        self._turn = by_turn[-1].turn if by_turn else 0

    def apply(self, records: list[MatchRecord], clock: float) -> DecisionOutput:
        batch = _Touched()
        for record in records:
            if (match_state := self._ledger_for(record, clock, batch)) is None:
                continue
            if isinstance(record, Roles):
                self._take_roles(match_state, record, batch)
            elif isinstance(record, MatchEnd):
                match_state.ended = True
            elif self._is_next(match_state, record, batch):
                self._take(match_state, record, batch)
            if match_state.ended and match_state.seats:  # else the roles may yet follow the end
                self._close(match_state, Status.ENDED, batch)
        return batch.output()

    def abandon_quiet(self, clock: float) -> DecisionOutput:
        batch = _Touched()
        while (match_state := self._quietest()) is not None:
            if clock - match_state.heard_at < self._config.abandon_after_seconds:
                break
            self._close(match_state, Status.ABANDONED, batch)
        return batch.output()

    def finish(self) -> DecisionOutput:
        """The input is over, which ends every match."""
        batch = _Touched()
        while (match_state := self._quietest()) is not None:
            self._close(match_state, Status.ENDED, batch)
        return batch.output()

    def forget(self, erasure: Erasure) -> DecisionOutput:
        """Abandon the matches in which it plays."""
        batch = _Touched()
        for match, match_state in list(self._match_states.items()):
            erasure.note_seats(match, [seat.player for seat in match_state.seats])
            if erasure.takes_transcript(match):
                self._close(match_state, Status.ABANDONED, batch)
        return batch.output()

    def _quietest(self) -> MatchState | None:
        return next(iter(self._quietest_first.values()), None)

    def _ledger_for(self, record: MatchRecord, clock: float, batch: _Touched) -> MatchState | None:
        """The record's match, marked as just heard from. None where it is over."""
        match = record.match
        match_state = self._match_states.get(match)
        if match_state and match_state.definition in self._earlier:
            self._runner(match_state, batch).go_on_under(self._definition)
        if match_state and match_state.seats and match_state.definition != self._definition:
            self._close(match_state, Status.ABANDONED, batch)  # scores of two rule sets never mix
            match_state = None
        if match_state is None:
            if match in self._ended or match in self._abandoned:
                if isinstance(record, Decision):
                    batch.out.counts["duplicates" if match in self._ended else "late"] += 1
                return None
            full = len(self._match_states) >= self._config.limits.open_episodes
            if full and (quietest := self._quietest()):
                self._close(quietest, Status.ABANDONED, batch)
            match_state = self._quietest_first[match] = MatchState(match=match)
        self._turn += 1
        match_state.turn, match_state.heard_at = self._turn, clock
        self._match_states[match] = match_state
        self._quietest_first.move_to_end(match)
        batch.totals.setdefault(match, [])
        return match_state

    def _is_next(
        self, match_state: MatchState, record: Decision | GameEvent, batch: _Touched
    ) -> bool:
        if match_state.sequences and record.sequence <= match_state.sequences[-1]:
            if isinstance(record, Decision):
                repeated = record.sequence in match_state.sequences
                batch.out.counts["duplicates" if repeated else "late"] += 1
            return False
        match_state.sequences.append(record.sequence)
        del match_state.sequences[:-_SEQUENCES_KEPT]
        return True

    def _take(self, match_state: MatchState, record: Decision | GameEvent, batch: _Touched) -> None:
        if match_state.seats:
            self._runner(match_state, batch).take(record)
        elif match_state.waiting < MAX_WAITING_IN_MATCH and len(self._waiting) < MAX_WAITING:
            self._waiting[match_state.match, match_state.waiting] = record
            match_state.waiting += 1
        else:
            reason = (
                f"too many records wait for roles (the limit is {MAX_WAITING_IN_MATCH} in a match "
                f"and {MAX_WAITING} in all): send the roles first"
            )
            batch.out.rejections.append(rejection(reason, match_state.match, record))

    def _take_roles(self, match_state: MatchState, roles: Roles, batch: _Touched) -> None:
        if not match_state.seats:
            runner = self._runner(match_state, batch)
            runner.start(roles, self._definition)
            if match_state.seats:
                for record in self._release(match_state):
                    runner.take(record)
        elif len(roles.players) != len(match_state.seats) or any(
            seat.player not in roles.players for seat in match_state.seats
        ):
            reason = "this match already has other roles: send all players in one record"
            batch.out.rejections.append(rejection(reason, match_state.match, roles))

    def _release(self, match_state: MatchState) -> Iterator[Decision | GameEvent]:
        waiting, match_state.waiting = match_state.waiting, 0
        for place in range(waiting):
            yield self._waiting[match_state.match, place]
            del self._waiting[match_state.match, place]

    def _runner(self, match_state: MatchState, batch: _Touched) -> PackRunner:
        if (runner := batch.runners.get(match_state.match)) is None:
            pack = self._packs.of_game(match_state.match.game)
            runner = PackRunner(match_state, pack, self._provisional, self._config, batch.out)
            batch.runners[match_state.match] = runner
        return runner

    def _close(self, match_state: MatchState, status: Status, batch: _Touched) -> None:
        match = match_state.match
        if unscored := sum(isinstance(record, Decision) for record in self._release(match_state)):
            batch.out.counts["unscored"] += unscored
        batch.totals[match] = self._runner(match_state, batch).close(status)
        del batch.runners[match], self._match_states[match], self._quietest_first[match]
        (self._ended if status is Status.ENDED else self._abandoned).add(match)
