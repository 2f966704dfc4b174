"""`--source kaggle`: replays of kaggle-environments, one JSON document a match."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from gh_stream.errors import BadRecordError
from gh_stream.records.identity import stable_hash
from gh_stream.records.notes import Note, are_many, is_much
from gh_stream.sources.episode_rows import EpisodeRows, most_common
from gh_stream.sources.files import InputFile
from gh_stream.sources.kaggle_replays import Replay, SeatState, move_of, parse_replay
from gh_stream.sources.source import Rows, Source

_ACTION_CHARS = 100
_NUMBER_OR_NONE = (int, float, type(None))


class KaggleSource(Source):
    endings = (".json",)

    def __init__(self, game: str | None = None, agent: str | None = None) -> None:
        super().__init__(game, agent)
        self._counts: Counter[str] = Counter()
        self._forfeits: Counter[str] = Counter()
        self._causes_of_voids: Counter[str] = Counter()
        self._first_unfinished = ""
        self._downloads: set[tuple[object, int]] = set()

    def read_all(self, files: Iterable[InputFile]) -> Iterator[tuple[InputFile, Rows]]:
        for file in files:
            yield from ((file, rows) for rows in self.read(file))
        for warning in self._warnings():
            file.warn(warning)

    def read(self, file: InputFile) -> Iterator[Rows]:
        self._counts["files"] += 1
        try:
            replay = parse_replay(file.text())
        except BadRecordError as error:
            self._counts["rejected"] += 1
            yield file.rejection(error)
            return
        # A team may have been renamed between two downloads.
        download = replay.episode_id or file.content_hash, len(replay.steps)
        if download not in self._downloads:
            self._downloads.add(download)
            yield self._rows(replay, file)

    def _warnings(self) -> Iterator[Note | str]:
        counts, files = self._counts, self._counts["files"]
        if is_much(counts["rejected"], files):
            yield Note(f"{counts['rejected']:,} of {files:,} files can't be read as replays.", True)
        if count := counts["void"]:
            causes = most_common(self._causes_of_voids) or "the replays don't say who"
            yield Note(
                f"The environment voided {count:,} of {files:,} matches "
                f"when an agent failed. They are abandoned, and no one's loss. Failed: {causes}.",
                is_much(count, files),
            )
        if self._forfeits:
            yield (
                "Players that failed have forfeited, and are ranked last. Where their reward is "
                f"null they have no return, which flatters their mean: "
                f"{most_common(self._forfeits)}."
            )
        if count := counts["unfinished"]:
            yield Note(
                f"Replays that stop in mid-game have no result: "
                f"{count:,} of {files:,}, such as {self._first_unfinished}.",
                are_many(count, files),
            )
        if counts["unnamed"] and not self.agent:
            yield (
                "Replays with no info.TeamNames have their agents named by seat: "
                f"{counts['unnamed']:,}."
            )

    def _rows(self, replay: Replay, file: InputFile) -> Rows:
        seats, finals = list(zip(*replay.steps, strict=True)), replay.final_rewards()
        names = [n or self.agent or f"player_{seat}" for seat, n in enumerate(replay.names())]
        faults, places = replay.faults(), replay.roles_and_teams()
        self._count(replay, file, [f"{n}, {f}" for n, f in zip(names, faults, strict=True) if f])
        is_scored = replay.is_over and not replay.is_void
        results = _results(finals, faults) if is_scored else [(None, None)] * len(seats)
        rows = EpisodeRows()
        for seat, steps in enumerate(_steps(seats, finals)):
            (role, team), (outcome, rank) = places[seat], results[seat]
            facts = {
                "game": replay.name,
                "match_id": str(replay.episode_id or file.content_hash),
                "episode_id": str(seat),
                "agent": names[seat],
                "opponent": names[1 - seat] if len(seats) == 2 else None,
                "role": role,
                "team": team,
                "labels": {"seat": str(seat)},
                "seed": None if replay.seed is None else str(replay.seed),
                "outcome": outcome,
                "rank": None if team else rank,  # a loser's place would be the winners' number
                "end": "terminated" if is_scored else "abandoned",
                "episode_return": finals[seat] if is_scored and not steps["action"] else None,
                "origin": str(file),
            }
            rows.add(facts, None, **steps)
        return rows.take()

    def _count(self, replay: Replay, file: InputFile, failures: list[str]) -> None:
        self._counts["unnamed"] += not all(replay.names())
        self._counts["void"] += replay.is_void
        (self._causes_of_voids if replay.is_void else self._forfeits).update(failures)
        if not replay.is_over:
            self._counts["unfinished"] += 1
            self._first_unfinished = self._first_unfinished or str(file)


def _steps(
    seats: list[tuple[SeatState, ...]], finals: list[float | None]
) -> Iterator[dict[str, list[Any]]]:
    """For each seat, the fields of the turns in which it was active."""
    totals = [_running_totals(states) for states in seats]
    as_numbers = all(type(move_of(s)) in _NUMBER_OR_NONE for states in seats for s in states)
    has_leads = any(own[:-1] != totals[0][:-1] for own in totals)
    leads = _leads(totals) if has_leads else None
    for seat, (states, own, final) in enumerate(zip(seats, totals, finals, strict=True)):
        turns = [at for at, state in enumerate(states[:-1]) if state.status == "ACTIVE"]
        moves = [move_of(states[at + 1]) for at in turns]
        # A move is paid all that comes before the next, and the first also the starting total.
        paid = pairwise([0.0, *(own[at] for at in turns[1:]), final or 0.0] if turns else [])
        yield {
            "action": moves if as_numbers else list(map(_as_text, moves)),
            "reward": [None if final is None else after - before for before, after in paid],
            "lead": [leads[seat][at] if leads else None for at in turns],
        }


def _leads(totals: list[list[float]]) -> list[list[float]]:
    """Each seat's running total, less the best of the others."""
    table = np.array(totals)
    second, best = np.sort(table, axis=0)[-2:]
    leads: list[list[float]] = (table - np.where(table == best, second, best)).tolist()
    return leads


def _running_totals(states: Iterable[SeatState]) -> list[float]:
    total = 0.0
    return [total := total if state.reward is None else state.reward for state in states]


def _results(
    finals: list[float | None], faults: list[str | None]
) -> list[tuple[str | None, int | None]]:
    """Each seat's outcome and rank.

    >>> _results([5, 9, None, 5], [None, None, "ERROR", None])
    [('loss', 2), ('win', 1), ('loss', 4), ('loss', 2)]
    """
    if len(finals) == 1 or all(faults) or (set(finals) == {None} and not any(faults)):
        return [("loss" if fault else None, None) for fault in faults]
    pairs = zip(finals, faults, strict=True)
    scores = [
        (0, 0.0) if fault else (1 + (final is not None), final or 0.0) for final, fault in pairs
    ]
    rising = sorted(scores)
    ranks = [1 + len(scores) - bisect_right(rising, score) for score in scores]
    best = "draw" if max(ranks) == 1 else "win"
    return [(best if rank == 1 else "loss", rank) for rank in ranks]


def _as_text(move: Any) -> str | None:
    """A move of any shape as a name, so that equal moves are still known as equal."""
    if move is None:
        return None
    text = move if isinstance(move, str) else json.dumps(move, sort_keys=True)
    text = text.encode(errors="replace").decode()
    return text if len(text) <= _ACTION_CHARS else f"{text[:_ACTION_CHARS]}… {stable_hash(text):x}"
