"""`--source pgn`: chess games. Each is a match, and each player's moves are its steps."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.identity import stable_hash
from gh_stream.records.notes import Note, are_many, is_much
from gh_stream.sources.episode_rows import EpisodeRows, most_common
from gh_stream.sources.files import InputFile
from gh_stream.sources.pgn_comments import leads_and_seconds
from gh_stream.sources.pgn_games import MAX_PLIES, PgnGame, pgn_games
from gh_stream.sources.pgn_times import TIME_TAGS, start_of
from gh_stream.sources.source import Rows, Source

_OUTCOMES = {"1-0": ("win", "loss"), "0-1": ("loss", "win"), "1/2-1/2": ("draw", "draw")}
_UNKNOWN = ("", "?", "-")
_NO_NAMES = (*_UNKNOWN, "nn", "n.n.", "anonymous")
_MAX_LINE = 64 * 2**20  # some programs write a whole file on one line
_WON = re.compile(r".* won (?:by |- )?(.+)")
_ORDINARY_CHESS = ("", "standard", "chess", "normal", "from position")
_VARIANTS = dict.fromkeys(("fischerandom", "fischerrandom", "chess 960"), "chess960")
_PLIES_OF_A_COPY = 20  # shorter games may be the same by chance
_FORFEITS = ("time forfeit", "illegal move", "stalled connection", "abandoned", "rules infraction")
_LABELS = {"event": "event", "time_control": "timecontrol", "eco": "eco"}
_WON_BY = {"on time": "time forfeit", "game abandoned": "abandoned"}
_ID_TAGS = ("gameid", "link")
_IDENTIFYING_TAGS = (*_ID_TAGS, "round", "white", "black", "fen", "result")


class PgnSource(Source):
    endings = (".pgn",)

    def __init__(self, game: str | None = None, agent: str | None = None) -> None:
        super().__init__(game, agent)
        self._openings = _Openings()
        self._counts: Counter[str] = Counter()
        self._forfeits: Counter[str] = Counter()
        self._unknown_zones: Counter[str] = Counter()
        self._time_odds: Counter[str] = Counter()
        self._first_unfinished = ""
        self._identities: set[int] = set()

    def read_all(self, files: Iterable[InputFile]) -> Iterator[tuple[InputFile, Rows]]:
        for file in files:
            yield from ((file, rows) for rows in self.read(file))
        for warning in self._warnings():
            file.warn(warning)

    def read(self, file: InputFile) -> Iterator[Rows]:
        rows, number, marks_ends = EpisodeRows(), 0, False
        for number, game in enumerate(pgn_games(_lines(file)), 1):
            marks_ends = marks_ends or game.result is not None
            if self._was_read(game):
                self._counts["read twice"] += 1
                continue
            try:
                outcomes = _outcomes(game, marks_ends)
            except BadRecordError as error:
                self._counts["rejected"] += 1
                yield file.rejection(error, line=game.line)
                continue
            ending = _ending(game.tags).lower()
            if not outcomes:
                self._counts["unfinished"] += 1
                self._first_unfinished = self._first_unfinished or f"{file} line {game.line}"
            elif ending in _FORFEITS and "loss" in outcomes:
                loser = game.tags[("white", "black")[outcomes.index("loss")]]
                self._forfeits[f"{loser}, {ending}"] += 1
            self._add(rows, game, outcomes, {"run_id": file.run_name, "match_id": str(number)})
            if rows.is_full:
                yield rows.take()
        if not number:
            raise GhStreamError(f'{file} has no PGN game, which begins with tags like [White "a"]')
        self._counts["games"] += number
        yield rows.take()

    def _was_read(self, game: PgnGame) -> bool:
        """Exports overlap. Only an id or a time of day tells that from a game played again."""
        tags = _known_tags(game)
        has_id = not tags.keys().isdisjoint(_ID_TAGS)
        start = start_of(tags).time
        has_time = start is not None and not tags.keys().isdisjoint(TIME_TAGS)
        if not has_id and not (has_time and game.moves):
            return False
        identity = hash((start, *map(tags.get, _IDENTIFYING_TAGS), *game.moves))
        was_read = identity in self._identities
        self._identities.add(identity)
        return was_read

    def _warnings(self) -> Iterator[Note | str]:
        counts, games = self._counts, self._counts["games"]
        if is_much(counts["rejected"], games):
            yield Note(f"{counts['rejected']:,} of {games:,} games can't be read.", True)
        if count := counts["read twice"]:
            yield f"{count:,} of {games:,} games are in the input already, and count once."
        if count := counts["unfinished"]:
            yield Note(
                f"{count:,} of {games:,} games are unfinished or "
                f"cut off, and have no result. The first is at {self._first_unfinished}.",
                are_many(count, games),
            )
        if self._forfeits:
            yield (
                f"{self._forfeits.total():,} of {games:,} games were lost on time or by a fault, "
                f"and count as losses: {most_common(self._forfeits)}."
            )
        if count := self._time_odds.total():
            yield Note(
                f"In {count:,} of {games:,} games the two sides have different time controls, and "
                f"that counts as skill: {most_common(self._time_odds)}.",
                are_many(count, games),
            )
        if self._unknown_zones:
            yield (
                "Times are read as UTC where the zone's name is unknown or has several meanings: "
                f"{most_common(self._unknown_zones)}. Allow for that in --since and --until."
            )
        if count := counts["one unnamed"]:
            yield (
                f"In {count:,} of {games:,} games one player has no name, and only the other has "
                "figures. If that player is always the same, name it with --agent."
            )
        if count := counts["both unnamed"]:
            yield f"In {count:,} of {games:,} games both players are unnamed, and go by colour."

    def _add(
        self, rows: EpisodeRows, game: PgnGame, outcomes: tuple[str, ...], ids: dict[str, Any]
    ) -> None:
        tags = _known_tags(game)
        variant = tags.get("variant", "").lower()
        variant = _VARIANTS.get(variant, variant)
        white_begins = tags.get("fen", "").lower().split()[1:2] != ["b"]
        leads, seconds = leads_and_seconds(game.comments, white_begins, tags.get("timecontrol", ""))
        labels = {ours: tags.get(theirs) for ours, theirs in _LABELS.items()}
        labels["ending"] = _ending(tags) or None
        shared = ids | {
            "game": self.game or "chess" if variant in _ORDINARY_CHESS else variant,
            "seed": self._openings.seed(game),
            "line": game.line,
            "end": "terminated" if outcomes else "abandoned",
        }
        names, start = self._names(game), start_of(tags)
        if start.unknown_zone:
            self._unknown_zones[start.unknown_zone[:40]] += 1
        self._note_time_odds(tags, names)
        for seat, role in enumerate(("white", "black")):
            if names[seat] is None:
                continue
            own = slice(seat if white_begins else 1 - seat, None, 2)
            player = {"agent": names[seat], "opponent": names[1 - seat], "role": role}
            opponent_elo = tags.get(("blackelo", "whiteelo")[seat])
            rows.add(
                shared
                | player
                | {"labels": labels | {"opponent_elo": opponent_elo}}
                | {"episode_id": role, "outcome": outcomes[seat] if outcomes else None},
                start.time,
                action=game.moves[own],
                lead=leads[own],
                timestamp=_running_total(seconds[own]),
            )

    def _note_time_odds(self, tags: dict[str, str], names: list[str | None]) -> None:
        controls = tags.get("whitetimecontrol"), tags.get("blacktimecontrol")
        if all(controls) and controls[0] != controls[1]:
            sides = (f"{name} {own}"[:80] for name, own in zip(names, controls, strict=True))
            self._time_odds[" against ".join(sorted(sides))] += 1

    def _names(self, game: PgnGame) -> list[str | None]:
        """White's and Black's. Nothing says that two unnamed players are the same one."""
        given = game.tags["white"], game.tags["black"]
        names = [None if name.lower() in _NO_NAMES else name for name in given]
        if all(names):
            return names
        if any(names) and self.agent:
            return [name or self.agent for name in names]
        if any(names):
            self._counts["one unnamed"] += 1
            return names
        self._counts["both unnamed"] += not self.agent
        return [self.agent or "unnamed white", self.agent or "unnamed black"]


def _known_tags(game: PgnGame) -> dict[str, str]:
    return {name: value for name, value in game.tags.items() if value not in _UNKNOWN}


def _lines(file: InputFile) -> Iterator[str]:
    for text in file.texts(_MAX_LINE):
        if len(text) - text.rfind("\n", 0, -1) > _MAX_LINE:
            raise GhStreamError(f"{file} has a line over the limit of {_MAX_LINE // 2**20} MiB")
        yield text


def _outcomes(game: PgnGame, marks_ends: bool) -> tuple[str, ...]:
    """White's and Black's, or none for a game that was not finished."""
    stated, final = _spelled(game.tags.get("result", "")), _spelled(game.result or "")
    plies = game.tags.get("plycount", "")
    is_short = plies.isdecimal() and 0 < len(game.moves) < int(plies[:9])
    if not {"white", "black"} <= game.tags.keys():
        raise BadRecordError("the game has no White or no Black tag")
    if len(game.moves) > MAX_PLIES:
        raise BadRecordError(f"the game is over the limit of {MAX_PLIES:,} moves by both sides")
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
    won = _WON.match(ending)
    return _WON_BY.get(won[1], won[1]) if won else ending


def _spelled(result: str) -> str:
    result = result.replace("–", "-").replace(" ", "").replace("½", "1/2").replace("0.5", "1/2")
    return "1/2-1/2" if result == "1/2" else result


def _running_total(seconds: list[float | None]) -> list[float | None]:
    """A clock that runs only while the player thinks, so that a step's gap is its latency.

    It starts at the last move from the book, so that the first move of its own has a gap too.

    >>> _running_total([None, None, 2.0, None, 1.0])
    [None, 0.0, 2.0, None, 3.0]
    """
    clock: list[float | None] = [None] * len(seconds)
    timed = [(move, taken) for move, taken in enumerate(seconds) if taken is not None]
    total = 0.0
    for move, taken in timed:
        total += taken
        clock[move] = total
    if timed and timed[0][0] > 0:
        clock[timed[0][0] - 1] = 0.0
    return clock


class _Openings:
    """A game's seed is its opening. Where none is known, a game and its return game share one."""

    def __init__(self) -> None:
        self._played: Counter[object] = Counter()
        self._seeds_of_games: dict[int, str] = {}  # by a hash of the players and their moves
        self._waiting: defaultdict[object, deque[str]] = defaultdict(deque)

    def seed(self, game: PgnGame) -> str | None:
        played = zip(game.moves, game.comments, strict=True)
        book = [move for move, comment in played if comment.lower().startswith("book")]
        if (position := game.tags.get("fen", "").split()) or book:
            return f"{stable_hash(position, book):016x}"[:10]
        if (round_ := game.tags.get("round", "")) in _UNKNOWN:
            return None
        if "." in round_:  # TCEC and cutechess number each game of a pair apart, as 1.1 and 2.1
            round_ = "."

        white, black = game.tags["white"], game.tags["black"]
        seed = self._seed_of_pair(round_, white, black)
        if len(game.moves) < _PLIES_OF_A_COPY:
            return seed
        # A game that repeats an earlier one move for move had the same opening.
        return self._seeds_of_games.setdefault(hash((white, black, *game.moves)), seed)

    def _seed_of_pair(self, round_: str, white: str, black: str) -> str:
        if waiting := self._waiting.get((round_, black, white)):
            return waiting.popleft()
        self._played[round_] += 1
        seed = f"round {round_[:40]}/{self._played[round_]}"
        self._waiting[round_, white, black].append(seed)
        return seed
