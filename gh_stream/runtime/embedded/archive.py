"""What is kept for people to look at: each match's steps and scores, and the dead letters."""

import asyncio
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path

from gh_stream.records.envelope import ENVELOPE, Envelope, Rejection
from gh_stream.records.identity import MatchKey, stable_hash, stable_hashes
from gh_stream.records.match_log import MAX_MATCH_SCORES, MAX_STEPS_SHOWN, MatchLog, MatchScores
from gh_stream.records.scores import SCORES, Scores
from gh_stream.records.versioned import Format
from gh_stream.results.episodes import Episodes
from gh_stream.runtime.embedded.database import reading

DEAD_LETTERS = Format("dead-letters", 1, list[Rejection])
_match_of = attrgetter("game", "run_id", "match_id")  # it hashes as a `MatchKey` does


@dataclass(frozen=True)
class Retention:
    """Of matches, and again of dead letters. The oldest go at whichever limit comes first."""

    days: float = 7.0
    megabytes: float = 1024.0


@dataclass(frozen=True)
class StoredMatches:
    """What the routes of a match read."""

    folder: Path
    retention: Retention

    @property
    def kept(self) -> str:
        return (
            f"within `--retention-days {self.retention.days:g}` and "
            f"`--retention-mb {self.retention.megabytes:g}`"
        )

    async def log(self, match: MatchKey, rows: Episodes, step: int | None) -> MatchLog:
        return await asyncio.to_thread(read_match, self.folder, match, step)

    async def scores(self, match: MatchKey, rows: Episodes) -> MatchScores:
        return await asyncio.to_thread(read_scores, self.folder, match)


def keep_matches(db: sqlite3.Connection, played: Envelope, scores: Scores, now: float) -> None:
    """One row for all of them, since they are written all the time and seldom read."""
    blobs = as_blobs(played, scores)
    if blobs[0]:
        end = _end_byte(db, "scores") + sum(map(len, blobs))
        db.execute("INSERT INTO scores VALUES (?, ?, ?, ?, ?)", (end, now, *blobs))


def as_blobs(played: Envelope, scores: Scores) -> tuple[bytes, bytes, bytes]:
    """A row's `matches`, `data` and `steps`."""
    episodes = {frame.episode for frame in played.frames}
    episodes.update(*(batch.episodes for batch in played.batches))
    episodes.update(*(batch.episodes for batch in scores.windows))
    episodes.update(decision.episode for decision in scores.decisions)
    matches = set(map(_match_of, chain(episodes, played.match_records)))
    marks = stable_hashes(matches).astype(">u8").tobytes()
    return marks, SCORES.encode(scores), ENVELOPE.encode(played)


def keep_dead_letters(db: sqlite3.Connection, letters: list[Rejection], now: float) -> None:
    if letters:
        data = DEAD_LETTERS.encode(letters)
        end = _end_byte(db, "dead_letters") + len(data)
        db.execute("INSERT INTO dead_letters VALUES (?, ?, ?)", (end, now, data))


def read_uptime(db: sqlite3.Connection) -> float:
    """The seconds for which this store has been served, up to its last checkpoint."""
    return float(db.execute("SELECT coalesce(max(seconds), 0) FROM uptime").fetchone()[0])


def forget_old(db: sqlite3.Connection, retention: Retention, uptime: float) -> None:
    """Age is counted in uptime, so that a clock which is set wrong makes nothing old."""
    db.execute("REPLACE INTO uptime VALUES (1, ?)", (uptime,))
    for log in ("scores", "dead_letters"):
        end = _end_byte(db, log)
        db.execute("INSERT OR IGNORE INTO ages VALUES (?, ?, ?)", (log, end, uptime))
        query = "SELECT end_byte FROM ages WHERE log = ? AND uptime < ? ORDER BY uptime DESC"
        (too_old,) = db.execute(query, (log, uptime - retention.days * 86_400)).fetchone() or (0,)
        last_to_go = max(too_old, end - retention.megabytes * 2**20)
        db.execute(f"DELETE FROM {log} WHERE end_byte <= ?", (last_to_go,))
        db.execute("DELETE FROM ages WHERE log = ? AND end_byte <= ?", (log, last_to_go))


def read_scores(folder: Path, match: MatchKey) -> MatchScores:
    """In the order in which they were scored."""
    log = MatchLog(match)
    with reading(folder) as db:
        query = "SELECT data FROM scores WHERE instr(matches, ?) ORDER BY end_byte"
        for (data,) in db.execute(query, (_mark(match),)):
            log.add_scores(SCORES.decode(data))
            if len(log.windows) + len(log.decisions) > MAX_MATCH_SCORES:
                break
    return log.first_scores()


def read_match(folder: Path, match: MatchKey, step: int | None = None) -> MatchLog:
    """Of a very long match, the part around this step id, or else its end."""
    with reading(folder) as db:
        db.execute("BEGIN")  # so that no row expires between the queries
        query = "SELECT end_byte FROM scores WHERE instr(matches, ?) ORDER BY end_byte"
        ends = [end for (end,) in db.execute(query, (_mark(match),))]

        @cache
        def part(at: int) -> MatchLog:
            query, log = "SELECT data, steps FROM scores WHERE end_byte = ?", MatchLog(match)
            scores, steps = db.execute(query, (ends[at],)).fetchone()
            log.add_scores(SCORES.decode(scores))
            if steps:  # version 1 kept none
                log.add_input(ENVELOPE.decode(steps))
            return log

        places, middle = range(len(ends)), len(ends)
        if step is not None:
            middle = bisect_left(places, step, key=lambda at: part(at).last_step)
        taken, size = [], 0
        for at in sorted(places, key=lambda at: abs(at - middle)):
            if size > MAX_STEPS_SHOWN * max(1, len({f.episode for f in part(at).frames})):
                break
            taken.append(at)
            size += part(at).steps or len(part(at).windows)
    found = MatchLog(match, is_cut=len(taken) < len(ends))
    for at in sorted(taken):
        found.extend(part(at))
    return found


def read_dead_letters(folder: Path) -> Iterator[tuple[float, Rejection]]:
    """Each with its Unix time, oldest first."""
    with reading(folder) as db:
        last, done = _end_byte(db, "dead_letters"), 0
        query = "SELECT * FROM dead_letters WHERE end_byte > ? AND end_byte <= ? ORDER BY 1 LIMIT 1"
        # A query a row: one left open behind a pager would make the owner's log grow for ever.
        while rows := db.execute(query, (done, last)).fetchall():
            done, stored_at, data = rows[0]
            for letter in DEAD_LETTERS.decode(data):
                yield stored_at, letter


def _mark(match: MatchKey) -> bytes:
    return stable_hash(match).to_bytes(8)


def _end_byte(db: sqlite3.Connection, log: str) -> int:
    return int(db.execute(f"SELECT coalesce(max(end_byte), 0) FROM {log}").fetchone()[0])
