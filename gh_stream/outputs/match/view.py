"""All that the view of a match shows. templates/match_view.html draws it."""

import time
from collections.abc import Sequence
from functools import cached_property
from math import isnan
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.summary import Luck
from gh_stream.decisions.werewolf.story import Cast, Side
from gh_stream.outputs.match.luck import luck_sentences
from gh_stream.outputs.match.players import MatchPlayer, Swing, players_of, short
from gh_stream.outputs.match.review import review_of
from gh_stream.outputs.match.timeline import Span, Timeline, scores_text, steps_text
from gh_stream.outputs.match.transcript import (
    TranscriptEntry,
    moves_of,
    sequence_of,
    transcript_of,
)
from gh_stream.outputs.match_links import MatchLink, MatchPlace
from gh_stream.outputs.numbers import counted
from gh_stream.records.match_log import MatchLog
from gh_stream.results.episodes import Episodes
from gh_stream.stats.win_chance_model import WinChanceModel

_PLAYERS_DRAWN = 5
_PLAYERS_LISTED = 3  # with more in the match, only the chosen player's steps are listed
_SWINGS = 5
_WINDOWS_LISTED = 12
_MOST_ROWS = 500  # of one player, in one stretch of listed steps
_STORED_WITHIN_SECONDS = 3
_STEP_COLUMNS = ("action", "best action", "probability", "reward", "lead", "win chance", "change")


class ListedStep(NamedTuple):
    step: int
    player: MatchPlayer
    cells: dict[str, str]
    is_fall: bool
    follows_gap: bool


class MatchView:
    """`places` are those that links lead to. Their steps are all of one player, the focus.

    `kept` is given for a page of the evaluator, and says for how long matches are.
    """

    def __init__(
        self,
        log: MatchLog,
        rows: Episodes,
        places: Sequence[MatchPlace],
        model: WinChanceModel | None = None,
        kept: str = "",
        luck: Luck | None = None,
    ) -> None:
        self.log, self.match, self.places, self.kept = log, log.match, places, kept
        self.is_live = bool(kept)
        self._rows = rows
        self.players = players_of(log, rows, model)
        self.focus = focus_among(self.players, places[0])
        self.cast = Cast.of({_seat(player): player.role for player in self.players})
        self.transcript = transcript_of(log, rows, self.players, self.cast)
        self.luck = list(luck_sentences(self.players, rows, luck))
        self.review = review_of(rows)
        self.swings: list[Swing] = []
        self.drawn: list[MatchPlayer] = []
        self.timeline: Timeline | None = None
        if focus := self.focus:
            others = [each for each in self.players if each is not focus and len(each.ids)]
            self.drawn = [focus, *others][:_PLAYERS_DRAWN]
            self.swings = focus.swings(_SWINGS)
            self.timeline = Timeline(self.drawn, self.swings)
        self.windows = [w for w in log.windows if focus and w.episode == focus.key and w.scores]

    @property
    def headline(self) -> str:
        if side := self._winning_side():
            return f"the {side} won"
        winners = {player.team for player in self.players if player.points == 1}
        others = {player.team for player in self.players if player.points != 1}
        if len(self.players) > 2 and len(winners) == 1 and winners.isdisjoint({"", *others}):
            return f"team {winners.pop()} won"
        by_result: dict[str, list[str]] = {}
        for player in sorted(self.players, key=_standing):
            by_result.setdefault(player.result, []).append(player.name)
        if len(self.players) > 4:
            by_result = {"won": by_result["won"]} if "won" in by_result else {}
        said = [f"{_listed(names)} {result}" for result, names in by_result.items() if result]
        return "; ".join(said).replace(" place ", " in place ")

    def _winning_side(self) -> Side | None:
        if self.cast is None:
            return None
        if points := {_seat(each): each.points for each in self.players if not isnan(each.points)}:
            return self.cast.winner(points)
        is_whole = not self._rows.running.any() and all(map(self.side_of, self.players))
        moves = moves_of(self.log)
        return self.cast.winner_by_deaths(moves) if is_whole and moves else None

    def side_of(self, player: MatchPlayer) -> Side | None:
        return self.cast.side(_seat(player)) if self.cast else None

    def is_named(self, player: MatchPlayer | None) -> bool:
        """Whether the address of a page of the evaluator names this player."""
        place = self.places[0]
        if not (self.is_live and player and player.key.agent == place.agent):
            return False
        return place.episode_id in ("", player.key.episode_id)

    @property
    def origins(self) -> list[str]:
        found = [*self.log.origins, *(player.origin for player in self.players)]
        return list(dict.fromkeys(filter(None, found)))[:4]

    @property
    def notice(self) -> str:
        """What is missing, and why."""
        rows, log = self._rows, self.log
        kept = f" Steps and decisions are kept {self.kept}."
        if log.is_cut and not log:
            return "The search for this match ran out of time before it found any of it."
        if not (log or len(rows)):
            return (
                "No match has this address. It was never sent, its `game` or `run_id` is another, "
                f"or it is too old.{kept}"
            )
        counted_steps = sum(player.counted_steps for player in self.players)
        found = sum(len(player.ids) for player in self.players)
        of_all = f"{found:,} of this match's {counted(counted_steps, 'step')}"
        if log.is_cut:
            return f"This match is too long to show whole. Here are {of_all}."
        lacks_records = any(rows.decisions) and not log.records
        if found >= counted_steps and not lacks_records:
            if counted_steps or self.transcript:
                return ""
            return "The log has this match's result, and none of its steps."
        if not self.is_live:
            return "The logs changed while this report was made, and no longer hold all of it."
        if rows.running.any() and found:
            return f"Here are {of_all} so far. Reload for the latest.{kept}"
        if found:
            return f"Part of this match has expired. Here are {of_all}.{kept}"
        if (time.time() - rows.seen_at < _STORED_WITHIN_SECONDS).any():
            return "This match has only just come in, and is not stored yet. Reload in a moment."
        return f"This match has expired: only its results are left.{kept}"

    @cached_property
    def worst(self) -> Swing | None:
        """Of the whole episode, or of the stretch that a page of the evaluator was asked for."""
        if not self.focus or (step := self.focus.worst_step(*self.stretch or ())) is None:
            return None
        return self.focus.swing(self.focus.row_of(step))

    @cached_property
    def stretch(self) -> tuple[int, int] | None:
        first, last = self.ids_at(self.places[0])
        if self.is_live and self.places[0].counted and first is not None and last is not None:
            return first, last
        return None

    def ids_at(self, place: MatchPlace) -> tuple[int | None, int | None]:
        """A link's steps as ids. Counts are taken for ids where some steps are not at hand."""
        focus = self.focus
        if not (place.counted and focus and len(focus.ids) == focus.counted_steps):
            return place.step, place.last_step
        first, last = (
            None if count is None else int(focus.ids[min(max(count, 1), len(focus.ids)) - 1])
            for count in (place.step, place.last_step)
        )
        return first, last

    def link(self, step: int, last_step: int | None = None, text: str = "") -> MatchLink:
        """To a step of the focus."""
        assert self.focus
        last_step = None if last_step == step else last_step
        place = self.place_of(self.focus)._replace(step=step, last_step=last_step)
        return MatchLink(text or steps_text(step, step if last_step is None else last_step), place)

    def place_of(self, player: MatchPlayer) -> MatchPlace:
        key = player.key
        return MatchPlace(key.game, key.run_id, key.match_id, key.agent, key.episode_id)

    def step_at(self, place: MatchPlace) -> int:
        """The step that a link means: of a window or of a whole episode, the worst."""
        focus = self.focus
        assert focus
        step, last_step = self.ids_at(place)
        if step is None or last_step is not None:
            worst = focus.worst_step(step, last_step)
            step = worst if worst is not None else last_step
        return int(focus.ids[-1 if step is None else focus.row_of(step)])

    @cached_property
    def chosen(self) -> list[int]:
        return [self.step_at(place) for place in self.places] if self.focus else []

    def shaded(self) -> list[Span]:
        """The windows that links lead to, short of whole episodes, and a page's chosen step."""
        assert self.focus and self.timeline
        whole = self.focus.ids[0], self.focus.ids[-1]
        ranges = [ids for ids in map(self.ids_at, self.places) if ids != whole]
        ranges += [(step, step) for step in self.chosen if self.is_live]
        return [
            self.timeline.span(first, last, steps_text(first, last))
            for first, last in dict.fromkeys(ranges)
            if first is not None and last is not None
        ]

    @cached_property
    def anchors(self) -> dict[tuple[str, int] | None, list[str]]:
        """The ids to put at a step, at an entry of the transcript, or (None) at the top."""
        found: dict[tuple[str, int] | None, list[str]] = {}
        sequences = {entry.sequence for entry in self.transcript}
        inner = [] if self.is_live else [self.link(swing.step).place for swing in self.swings]
        for place in dict.fromkeys([*self.places, *inner]):
            where = None
            if (sequence := sequence_of(place.decision)) is not None and sequence in sequences:
                where = "entry", sequence
            elif self.focus and (place.step is not None or self.is_live):
                where = "step", self.step_at(place)
            found.setdefault(where, []).append("chosen" if self.is_live else place.anchor)
        return found

    def listed_steps(self) -> tuple[list[str], list[ListedStep]]:
        """The columns that have a value, and the steps around each one that a link leads to."""
        focus = self.focus
        assert focus
        reach, near = 6 if self.is_live else 3, np.zeros(len(focus.ids), np.bool_)
        for step in (*self.chosen, *(at[1] for at in self.anchors if at and at[0] == "step")):
            near[max(focus.row_of(step) - reach, 0) : focus.row_of(step) + reach + 1] = True
        edges = np.flatnonzero(np.diff(np.r_[False, near, False])).reshape(-1, 2)
        listed: list[ListedStep] = []
        # Of steps with one id, that of the player who began comes first.
        players = sorted((p for p in self.players if len(p.ids)), key=attrgetter("began_at"))
        for start, stop in edges.tolist():
            first = focus.ids[start] if start else min(each.ids[0] for each in players)
            last = focus.ids[stop - 1] if stop < len(near) else max(p.ids[-1] for p in players)
            steps = [
                (int(player.ids[row]), order, row, player)
                for order, player in enumerate(players)
                if player is focus or len(players) <= _PLAYERS_LISTED
                for row in np.flatnonzero((first <= player.ids) & (player.ids <= last))[:_MOST_ROWS]
            ]
            for at, (step, _, row, player) in enumerate(sorted(steps)):
                is_fall, follows_gap = bool(player.changes[row] < 0), bool(listed) and not at
                listed.append(ListedStep(step, player, _cells(player, row), is_fall, follows_gap))
        return [c for c in _STEP_COLUMNS if any(each.cells.get(c) for each in listed)], listed

    def neighbours(self) -> list[MatchLink]:
        """To the steps before and after those listed."""
        assert self.focus
        ids, row = self.focus.ids, self.focus.row_of(self.chosen[0])
        ways = [(row > 6, row - 12, "← Earlier"), (row + 7 < len(ids), row + 12, "Later →")]
        return [
            self.link(int(ids[min(max(to, 0), len(ids) - 1)]), text=text)
            for is_open, to, text in ways
            if is_open
        ]

    def listed_windows(self) -> list[tuple[str, str, str]]:
        """Those that hold a chosen step: horizon, steps and scores."""
        holding = [
            window
            for window in self.windows
            if any(window.first_step <= step <= window.last_step for step in self.chosen)
        ]
        linked = {(place.step, place.last_step) for place in self.places}
        holding.sort(key=lambda window: (window.first_step, window.last_step) not in linked)
        return [
            (window.horizon, f"{window.first_step} to {window.last_step}", scores_text(window))
            for window in sorted(holding[:_WINDOWS_LISTED], key=lambda window: window.length)
        ]

    def days(self) -> list[tuple[int, list[TranscriptEntry]]]:
        days: list[tuple[int, list[TranscriptEntry]]] = []
        for entry in self.transcript:
            if not days or (entry.day and entry.day != days[-1][0]):
                days.append((entry.day, []))
            days[-1][1].append(entry)
        return days


def focus_among(players: Sequence[MatchPlayer], place: MatchPlace) -> MatchPlayer | None:
    """Of those that have steps, the one that a link names, or else the one that did worst."""

    def fit(player: MatchPlayer) -> tuple[object, ...]:
        key = player.key
        return key.agent == place.agent, key.episode_id == place.episode_id, _standing(player)

    return max((player for player in players if len(player.ids)), key=fit, default=None)


def _seat(player: MatchPlayer) -> str:
    """Its id in the match's decisions."""
    return player.key.episode_id


def _standing(player: MatchPlayer) -> tuple[float, float]:
    """The lower, the better it did."""
    return -np.nan_to_num(player.points, nan=0.5), np.nan_to_num(player.rank)


def _cells(player: MatchPlayer, row: int) -> dict[str, str]:
    has_level = player.measure in ("win chance", "lead")
    return {
        "action": player.action(row),
        "best action": player.action(row, "optimal_action"),
        "probability": short(player.probabilities[row]),
        "reward": short(player.reward[row]),
        "lead": short(player.lead[row], signed=True),
        "win chance": player.level(player.chance[row]),
        "change": player.level(player.changes[row], signed=True) if has_level else "",
    }


def _listed(names: Sequence[str]) -> str:
    """
    >>> _listed(["a"]), _listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    shown = [*names[:5], f"{len(names) - 5} more"] if len(names) > 6 else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
