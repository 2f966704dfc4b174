"""Join the rows of matches in finished logs, where any file may hold any part of a match."""

from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

import msgspec

from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import End
from gh_stream.records.identity import MatchKey
from gh_stream.records.joining import JoinedMatch
from gh_stream.records.match_rows import MatchRows

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[MatchRows]).decode


def join_matches(envelopes: Iterable[Envelope]) -> Iterator[Envelope]:
    """The same records, with frames in the place of rows.

    Rows wait on disk until all are read. Then memory holds those of the matches that are open at
    one place in the logs.
    """
    last_blocks: dict[int, int] = {}  # by the hash of a match
    sizes: list[int] = []
    marks_ends = False
    with TemporaryFile() as file:
        for envelope in envelopes:
            matches, envelope.rows = envelope.rows, []
            if matches:
                last_blocks |= dict.fromkeys((hash(each.match) for each in matches), len(sizes))
                sizes.append(file.write(_encode(matches)))
                marks_ends = marks_ends or any(map(_ends_a_player, matches))
            yield envelope
        file.seek(0)
        held: dict[MatchKey, MatchRows] = {}
        for block, size in enumerate(sizes):
            matches = _decode(file.read(size))
            for each in matches:
                if (earlier := held.setdefault(each.match, each)) is not each:
                    earlier.rows += each.rows
            keys = dict.fromkeys(each.match for each in matches)
            whole = [held.pop(key) for key in keys if last_blocks[hash(key)] == block]
            yield _joined(whole, "abandoned" if marks_ends else None)


def _ends_a_player(match: MatchRows) -> bool:
    has_end = any(row.result and "end" in row.result for row in match.rows)
    return has_end and any(row.player for row in match.rows)


def _joined(matches: list[MatchRows], unended: End | None) -> Envelope:
    envelope = Envelope()
    for match in map(JoinedMatch, matches):
        envelope.frames += match.frames(unended)
        envelope.omissions.add(match.omissions)
    return envelope
