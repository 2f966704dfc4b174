"""Take what `gh-stream forget` names out of the stored matches, dead letters and reviews."""

import json
import re
import sqlite3
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from gh_stream.errors import GhStreamError
from gh_stream.records.decisions import Roles
from gh_stream.records.envelope import ENVELOPE, Envelope, Rejection, decode_envelope
from gh_stream.records.frame_batch import FrameBatch
from gh_stream.records.identity import stable_hashes
from gh_stream.records.judging import REVIEW, Review
from gh_stream.records.removal import Erasure, Removal
from gh_stream.records.scores import SCORES, Scores, WindowScores
from gh_stream.runtime.embedded.archive import DEAD_LETTERS, as_blobs
from gh_stream.runtime.embedded.database import reading


def has_traces(folder: Path, removal: Removal) -> bool:
    erasure = Erasure(removal)
    with reading(folder) as db:
        return any(_rows_naming(db, erasure)) or any(_changed_letters(db, erasure))


def erase(db: sqlite3.Connection, erasure: Erasure) -> dict[int, Review]:
    """It returns the reviews that still wait and must go too, by their ids."""
    chosen = set(_rows_naming(db, erasure))
    marks = set(stable_hashes(erasure.matches).tolist())
    for end, matches in db.execute("SELECT end_byte, matches FROM scores"):
        if not marks.isdisjoint(np.frombuffer(matches, ">u8").tolist()):
            chosen.add(end)
    for end in chosen:
        played, scores = _read_row(db, end)
        blobs = as_blobs(_input_without(played, erasure), _scores_without(scores, erasure))
        statement = "UPDATE scores SET matches = ?, data = ?, steps = ? WHERE end_byte = ?"
        db.execute(statement, (*blobs, end))
    for end, letters in _changed_letters(db, erasure):
        data = DEAD_LETTERS.encode(letters)
        db.execute("UPDATE dead_letters SET data = ? WHERE end_byte = ?", (data, end))
    waiting = ((n, REVIEW.decode(data)) for n, data in db.execute("SELECT id, review FROM reviews"))
    return {
        number: review
        for number, review in waiting
        if erasure.takes(review.decision.episode)
        or any(erasure.takes(player.episode) for player in review.players)
    }


def _rows_naming(db: sqlite3.Connection, erasure: Erasure) -> Iterator[int]:
    """The rows of matches that name what goes. The erasure learns from each."""
    name = (erasure.removal.as_opponent or erasure.removal.run_id or "").encode()
    query = "SELECT end_byte FROM scores WHERE instr(data, ?) OR instr(steps, ?)"
    for (end,) in db.execute(query, (name, name)).fetchall():
        played, scores = _read_row(db, end)
        named = _note_input(played, erasure)
        named += sum(erasure.note(key) for batch in scores.windows for key in batch.episodes)
        named += sum(erasure.note(d.episode, d.episode.episode_id) for d in scores.decisions)
        if named:
            yield end


def _read_row(db: sqlite3.Connection, end: int) -> tuple[Envelope, Scores]:
    row = db.execute("SELECT data, steps FROM scores WHERE end_byte = ?", (end,)).fetchone()
    scores, steps = row or (None, None)  # it may have just expired, and version 1 kept no steps
    played = ENVELOPE.decode(steps) if steps else Envelope()
    return played, SCORES.decode(scores) if scores else Scores()


def _note_input(played: Envelope, erasure: Erasure) -> int:
    """It returns how many of its records name what goes."""
    named = sum(erasure.note(each.episode, each.player, each.opponent) for each in played.frames)
    for batch in played.batches:
        facts = batch.player or repeat(""), batch.opponent or repeat("")
        named += sum(map(erasure.note, batch.episodes, *facts))
    for record in played.match_records:
        if isinstance(record, Roles):
            named += erasure.note_seats(record.match, record.players)
        else:
            named += erasure.takes_transcript(record.match)
    return named


def _input_without(played: Envelope, erasure: Erasure) -> Envelope:
    frames = [
        replace(frame, opponent=erasure.shown(frame.episode, frame.opponent))
        for frame in played.frames
        if not erasure.takes(frame.episode)
    ]
    return replace(
        played,
        frames=frames,
        batches=list(filter(len, (_batch_without(batch, erasure) for batch in played.batches))),
        match_records=[r for r in played.match_records if not erasure.takes_transcript(r.match)],
        rows=[held for held in played.rows if not erasure.is_named_in(held)],
        origins=[pair for pair in played.origins if not erasure.takes_transcript(pair[0])],
    )


def _batch_without(batch: FrameBatch, erasure: Erasure) -> FrameBatch:
    kept = batch.take([at for at, key in enumerate(batch.episodes) if not erasure.takes(key)])
    return replace(kept, opponent=list(map(erasure.shown, kept.episodes, kept.opponent)))


def _scores_without(scores: Scores, erasure: Erasure) -> Scores:
    windows = (_windows_without(batch, erasure) for batch in scores.windows)
    return Scores(
        [batch for batch in windows if batch.episodes],
        [each for each in scores.decisions if not erasure.takes(each.episode)],
    )


def _windows_without(batch: WindowScores, erasure: Erasure) -> WindowScores:
    kept = [at for at, key in enumerate(batch.episodes) if not erasure.takes(key)]
    places, values, weights = batch.arrays()
    rows = np.isin(places[:, 0], kept)
    places = places[rows]
    places[:, 0] = np.searchsorted(kept, places[:, 0])
    return replace(
        batch,
        episodes=[batch.episodes[at] for at in kept],
        places=places.tobytes(),
        values=values[rows].tobytes(),
        weights=weights[rows].tobytes(),
    )


def _changed_letters(
    db: sqlite3.Connection, erasure: Erasure
) -> Iterator[tuple[int, list[Rejection]]]:
    """Each row that has letters to erase, with those that stay."""
    removal = erasure.removal
    names = filter(None, (removal.agent, removal.player, removal.run_id))
    patterns = [_as_word(name) for name in names]
    query = "SELECT data FROM dead_letters WHERE end_byte = ?"
    for (end,) in db.execute("SELECT end_byte FROM dead_letters").fetchall():
        for (data,) in db.execute(query, (end,)).fetchall():
            letters = DEAD_LETTERS.decode(data)
            kept = list(filter(None, (_letter_without(e, erasure, patterns) for e in letters)))
            if kept != letters:
                yield end, kept


def _letter_without(
    letter: Rejection, erasure: Erasure, patterns: list[re.Pattern[str]]
) -> Rejection | None:
    """A record that can't be read may have a name in any field, so its text is searched."""
    try:
        played = decode_envelope(letter.payload)
    except GhStreamError:
        text = letter.payload.decode(errors="replace") or f"{letter.origin} {letter.reason}"
        is_named = bool(patterns) and all(pattern.search(text) for pattern in patterns)
        return None if is_named and not _is_of_another(text, erasure.removal) else letter
    _note_input(played, erasure)
    kept = _input_without(played, erasure)
    if kept == played:
        return letter
    has_more = kept.frames or kept.batches or kept.rows or kept.match_records
    return replace(letter, payload=ENVELOPE.encode(kept)) if has_more else None


def _as_word(name: str) -> re.Pattern[str]:
    """The name, plain or as JSON escapes it, where it is no part of a longer one."""
    spellings = {name, json.dumps(name)[1:-1], json.dumps(name, ensure_ascii=False)[1:-1]}
    either = "|".join(map(re.escape, spellings))
    return re.compile(rf"(?<![\w-])(?<!\w\.)(?:{either})(?![\w-]|\.\w)")


def _is_of_another(text: str, removal: Removal) -> bool:
    """Whether it plainly names another game or run than the one that is given."""
    for field, wanted in (("game", removal.game), ("run_id", removal.run_id)):
        found = re.search(rf'"{field}"\s*:\s*"?([^",}}\\]*)[",}}]', text)
        if wanted is not None and found and found[1].strip() != wanted:
            return True
    return False
