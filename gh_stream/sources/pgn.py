"""`--source pgn`: chess games. Each is a match, and each player's moves are its steps."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.identity import stable_hash
from gh_stream.sources.episode_rows import EpisodeRows, most_common
from gh_stream.sources.files import InputFile
from gh_stream.sources.pgn_comments import leads_and_seconds
from gh_stream.sources.pgn_games import PgnGame, pgn_games
from gh_stream.sources.source import Rows, Source

_OUTCOMES = {"1-0": ("win", "loss"), "0-1": ("loss", "win"), "1/2-1/2": ("draw", "draw")}
_UNKNOWN = ("", "?", "-")
_ORDINARY_CHESS = ("", "standard", "chess", "normal", "from position")
_FORFEITS = ("time forfeit", "illegal move", "stalled connection", "abandoned", "rules infraction")
_LABELS = {"event": "event", "time_control": "timecontrol", "eco": "eco"}
_WON_BY = {"on time": "time forfeit", "game abandoned": "abandoned"}
_START_TAGS = (("gamestarttime",), ("utcdate", "utctime"), ("date", "time"), ("enddate", "endtime"))
_DATE_AND_TIME = re.compile(
    r"(\d{4})[./-](\d\d?)[./-](\d\d?)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?([+-]\d\d:?\d\d)?)?"
)


class PgnSource(Source):
    endings = (".pgn",)

    def __init__(self, game: str | None = None, agent: str | None = None) -> None:
        super().__init__(game, agent)
        self._openings = _Openings()

    def read(self, file: InputFile) -> Iterator[Rows]:
        rows, number, unfinished, marks_ends = EpisodeRows(), 0, [], False
        forfeits: Counter[str] = Counter()
        for number, game in enumerate(pgn_games(file.texts()), 1):
            marks_ends = marks_ends or game.result is not None
            try:
                outcomes = _outcomes(game, marks_ends)
            except BadRecordError as error:
                yield file.rejection(error, line=game.line)
                continue
            ending = _ending(game.tags).lower()
            if not outcomes:
                unfinished.append(game.line)
            elif ending in _FORFEITS and "loss" in outcomes:
                loser = game.tags[("white", "black")[outcomes.index("loss")]]
                forfeits[f"{loser}, {ending}"] += 1
            self._add(rows, game, outcomes, {"run_id": file.run_name, "match_id": str(number)})
            if rows.is_full:
                yield rows.take()
        if not number:
            raise GhStreamError(f'{file} has no PGN game, which begins with tags like [White "a"]')
        yield rows.take()
        if unfinished:
            file.warn(
                f"{file}: {len(unfinished)} of {number} games are unfinished or cut off, and have "
                f"no result. The first is at line {unfinished[0]}."
            )
        if forfeits:
            file.warn(
                f"{file}: {forfeits.total()} of {number} games were lost on time or by a fault, "
                f"and count as losses: {most_common(forfeits)}."
            )

    def _add(
        self, rows: EpisodeRows, game: PgnGame, outcomes: tuple[str, ...], ids: dict[str, Any]
    ) -> None:
        tags = {name: value for name, value in game.tags.items() if value not in _UNKNOWN}
        variant = tags.get("variant", "").lower()
        white_begins = tags.get("fen", "").lower().split()[1:2] != ["b"]
        leads, seconds = leads_and_seconds(game.comments, white_begins, tags.get("timecontrol", ""))
        shared = ids | {
            "game": self.game or "chess" if variant in _ORDINARY_CHESS else variant,
            "seed": self._openings.seed(game),
            "labels": {ours: tags.get(theirs) for ours, theirs in _LABELS.items()}
            | {"ending": _ending(tags) or None},
            "line": game.line,
            "end": "terminated" if outcomes else "abandoned",
        }
        for seat, (role, other) in enumerate([("white", "black"), ("black", "white")]):
            own = slice(seat if white_begins else 1 - seat, None, 2)
            player = {"agent": tags.get(role), "opponent": tags.get(other), "role": role}
            rows.add(
                shared
                | player
                | {"episode_id": role, "outcome": outcomes[seat] if outcomes else None},
                _start_time(tags),
                action=game.moves[own],
                lead=leads[own],
                timestamp=_running_total(seconds[own]),
            )


def _outcomes(game: PgnGame, marks_ends: bool) -> tuple[str, ...]:
    """White's and Black's, or none for a game that was not finished."""
    stated, final = _spelled(game.tags.get("result", "")), _spelled(game.result or "")
    plies = game.tags.get("plycount", "")
    is_short = plies.isdecimal() and 0 < len(game.moves) < int(plies[:9])
    if not {"white", "black"} <= game.tags.keys():
        raise BadRecordError("the game has no White or no Black tag")
    if stated not in (*_OUTCOMES, "*", *_UNKNOWN):
        raise BadRecordError(f"Result must be 1-0, 0-1, 1/2-1/2 or *, not {stated[:40]!r}")
    if not final and (is_short or (game.is_last and marks_ends)):
        return ()
    if final and stated not in (final, *_UNKNOWN):
        raise BadRecordError(f"Result is {stated}, but the moves end in {final}")
    return _OUTCOMES.get(final or stated, ())


def _ending(tags: dict[str, str]) -> str:
    """How the game ended. chess.com's words for that begin with the winner's name.

    >>> _ending({"white": "ann", "termination": "ann won on time"})
    'time forfeit'
    """
    ending = tags.get("termination", "")
    for name in (tags.get("white"), tags.get("black")):
        if ending.startswith(won := f"{name} won "):
            how = ending.removeprefix(won).removeprefix("by ").removeprefix("- ")
            return _WON_BY.get(how, how)
    return ending


def _start_time(tags: dict[str, str]) -> float | None:
    """The Unix time of the first tags that give a whole date, with the time of day if they have it.

    >>> _start_time({"date": "1970.01.02", "time": "00:01:00"}), _start_time({"date": "2024.??.??"})
    (86460.0, None)
    """
    for names in _START_TAGS:
        if found := _DATE_AND_TIME.match(" ".join(tags.get(name, "") for name in names)):
            year, month, day, time, offset = found.groups("")
            text = f"{year}-{month:0>2}-{day:0>2}T{time or '00:00'}{offset}"
            with suppress(ValueError):
                start = datetime.fromisoformat(text)
                return (start if start.tzinfo else start.replace(tzinfo=UTC)).timestamp()
    return None


def _spelled(result: str) -> str:
    result = result.replace("–", "-").replace(" ", "").replace("½", "1/2").replace("0.5", "1/2")
    return "1/2-1/2" if result == "1/2" else result


def _running_total(seconds: list[float | None]) -> list[float | None]:
    """A clock that runs only while the player thinks, so that a step's gap is its latency."""
    total = 0.0
    return [None if taken is None else (total := total + taken) for taken in seconds]


class _Openings:
    """A game's seed is its opening. Where none is known, a round's two games share one."""

    def __init__(self) -> None:
        self._played: Counter[object] = Counter()
        self._waiting: defaultdict[object, list[str]] = defaultdict(list)

    def seed(self, game: PgnGame) -> str | None:
        played = zip(game.moves, game.comments, strict=True)
        book = [move for move, comment in played if comment.lower().startswith("book")]
        if (position := game.tags.get("fen", "").split()) or book:
            return f"{stable_hash(position, book):016x}"[:10]
        if (round_ := game.tags.get("round", "")) in _UNKNOWN:
            return None

        white, black = game.tags["white"], game.tags["black"]
        if waiting := self._waiting.get((round_, black, white)):
            return waiting.pop(0)
        self._played[round_] += 1
        seed = f"round {round_[:40]}/{self._played[round_]}"
        self._waiting[round_, white, black].append(seed)
        return seed
