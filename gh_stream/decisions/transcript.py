"""Who knew what, and from when: the context of a review."""

from collections.abc import Iterable, Sequence

import msgspec

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.decisions.pack import Note

MAX_LINES = 2_000
MAX_KEPT_CHARS = 250_000
_LEAST_KEPT_CHARS = 32_000
_LINES_IN_A_PROMPT = 4  # at the least, so that one speech can't crowd out all others


def shorten(text: str, limit: int, keep_end: bool = False) -> str:
    """One line of at most `limit` characters.

    >>> shorten("two\\nlines of text", 10), shorten("two lines of text", 10, keep_end=True)
    ('two lines…', 'two … text')
    """
    line = " ".join(text.split()).encode(errors="replace").decode()  # no lone surrogates
    if len(line) <= limit:
        return line
    end = line[-(limit // 2) :] if keep_end else ""
    return f"{line[: limit - 1 - len(end)]}…{end}"


class Line(msgspec.Struct, array_like=True):
    sequence: int  # of the record that made it known
    text: str
    seats: int | None  # a bit for each seat that knows it; None where it is public
    lasting: bool


class Transcript(msgspec.Struct):
    lines: list[Line] = []
    has_lost_lines: bool = False

    def add(
        self, sequence: int, notes: Iterable[Note], players: list[str], judge: JudgeConfig
    ) -> None:
        longest = judge.match_prompt_bytes if judge.reviews_matches else judge.max_prompt_bytes
        for note in notes:
            seats = None
            if note.known_to is not None:
                seats = sum(1 << players.index(player) for player in set(note.known_to))
            text = shorten(note.text, longest // _LINES_IN_A_PROMPT, keep_end=True)
            self.lines.append(Line(sequence, text, seats, note.lasting))
        room = min(max(longest, _LEAST_KEPT_CHARS), MAX_KEPT_CHARS)
        while len(self.lines) > MAX_LINES or _size(self.lines) > room:
            lasting = [line for line in self.lines if line.lasting]
            crowds = len(lasting) > MAX_LINES / 2 or _size(lasting) > room / 2
            self.lines.remove(next(line for line in self.lines if line.lasting == crowds))
            self.has_lost_lines = True

    def public_before(self, sequence: int, room: int) -> list[str]:
        lines = [line for line in self.lines if line.sequence < sequence and line.seats is None]
        return _fit(lines, room)

    def private_before(self, sequence: int, seat: int, room: int) -> list[str]:
        own = [line for line in self.lines if line.seats and line.seats >> seat & 1]
        return _fit([line for line in own if line.sequence < sequence], room)

    def without_ending(self, names: Sequence[str]) -> list[str]:
        """All lines up to the last talk. The votes and deaths after it would tell who won."""
        talk = [at for at, line in enumerate(self.lines) if line.seats is None and not line.lasting]

        def told(line: Line) -> str:
            if line.seats is None:
                return line.text
            knowers = (name for seat, name in enumerate(names) if line.seats >> seat & 1)
            return f"(Known only to {', '.join(knowers)}) {line.text}"

        return list(map(told, self.lines[: talk[-1] + 1] if talk else self.lines))


def _size(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _fit(lines: list[Line], room: int) -> list[str]:
    """As many as fit, in order: lasting lines have first call on the room, then the newest."""
    kept = []
    for index in sorted(range(len(lines)), key=lambda i: (lines[i].lasting, i), reverse=True):
        text = shorten(lines[index].text, room, keep_end=True) if room > 200 else lines[index].text
        room -= len(text)
        if room < 0:
            break
        kept.append((index, text))
    return [text for _, text in sorted(kept)]
