"""Find the files that paths name, and open them."""

import codecs
import gzip
import hashlib
import io
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from math import inf
from pathlib import Path
from typing import IO, Any

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.envelope import Rejection
from gh_stream.records.notes import Note

_ROTATED_OR_GZIPPED = re.compile(r"([.-]\d+)?(\.gz)?$")
MAX_DOCUMENT_BYTES = 256 * 2**20  # of a file that is read whole
_BLOCK_BYTES = 6 * 2**20
_UNDECODED = re.compile(
    "[\udc80-\udcff]+"
)  # how the text stream passes on bytes that it can't read


def find_files(paths: Iterable[Path | str], endings: tuple[str, ...], source: str) -> list[Path]:
    """Each file once: the paths in the order given, a folder's files in natural name order."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        if path.is_dir():
            found = sorted(_files_under(path, endings), key=_natural_order)
            if not found:
                raise GhStreamError(
                    f"{path} has no file whose name ends in {', '.join(endings)}, "
                    f"which is what --source {source} reads. Other logs need another --source"
                )
        elif path.is_file():
            found = [path]
        else:
            raise GhStreamError(f"{path} is not a file or a folder; save a pipe's output to a file")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def plain_name(name: str) -> str:
    """A file's name without what compression and log rotation added.

    >>> plain_name("Steps.JSONL.2.gz")
    'steps.jsonl'
    """
    return _ROTATED_OR_GZIPPED.sub("", name.lower(), count=1)


def text_encoding(name: str | None) -> str:
    """Python's name for an encoding of text. The default is UTF-8."""
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise GhStreamError(
            f"there is no text encoding {name!r}: --encoding takes such as cp1252 or utf-16"
        ) from None
    return codecs.lookup(name or "utf-8").name


def _files_under(folder: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    visited: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        for name in names:
            if not name.startswith(".") and plain_name(name).endswith(endings):
                yield Path(parent, name)


def _raise(error: OSError) -> None:
    raise error


def _natural_order(path: Path) -> list[Any]:
    def natural(name: str) -> list[int | str]:
        pieces = re.split(r"(\d+)", name.casefold())
        return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]

    folders = [(natural(name), 0, name) for name in path.parent.parts]
    return [*folders, (natural(plain_name(path.name)), _recency(path.name), path.name)]


def _recency(name: str) -> float:
    """Rotation counts up as a log ages, or stamps it with a date. The bare name is the newest."""
    ending = _ROTATED_OR_GZIPPED.search(name.lower())
    if not ending or not (digits := (ending[1] or "")[1:]):
        return inf
    return int(digits) if len(digits) >= len("YYMMDD") else -int(digits)


class InputFile:
    """One file, gzipped or not. `on_read` hears how many of its stored bytes have been read."""

    def __init__(
        self,
        path: Path,
        warn: Callable[[Note | str], None] = lambda text: None,
        on_read: Callable[[int], None] = lambda position: None,
        run_names: dict[str, str] | None = None,
        encoding: str | None = None,
    ) -> None:
        self.encoding = text_encoding(encoding)
        self.path, self.warn, self.on_read, self._run_names = path, warn, on_read, run_names
        self.name = str(path).encode(errors="replace").decode()
        self.is_gzipped = path.suffix.lower() == ".gz"
        self.rows_read = 0

    def __str__(self) -> str:
        return self.name

    def rejection(self, reason: object, line: int = 0, payload: bytes = b"") -> Rejection:
        """What a source yields for a record that it can't read."""
        return Rejection.of(reason, payload, f"{self} line {line}" if line else self.name)

    def lines(self, numbers: list[int], unit: str = "line") -> list[str]:
        prefix = f"{self} {unit} "
        return [f"{prefix}{number}" for number in numbers]

    def warn_of_cut_line(self, line: int) -> None:
        self.warn(f"{self} line {line}, the last, is cut off and was left out.")

    @cached_property
    def run_name(self) -> str:
        """The same for a copy of the file. Without `run_names`, whatever it is called later too."""
        if self._run_names is None:
            return self.content_hash
        # The hash comes first, so that runs sort, and so are resampled, as they are when sent.
        name = f"{self.content_hash[:8]} {self.name[-len(self.path.name) :][:100]}".strip()
        return self._run_names.setdefault(self.content_hash, name)

    @cached_property
    def content_hash(self) -> str:
        digest = hashlib.blake2b(digest_size=8)
        with self.open() as content:
            while block := content.read(2**20):
                digest.update(block)
        return digest.hexdigest()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as stored:
            yield self._content(stored)

    def start(self, size: int = 64) -> str:
        """The first characters, by which a format is told. They need not be sound text."""
        with self.path.open("rb") as stored, self._decoded(stored) as text:
            return text.read(size)

    def text(self, limit: int = MAX_DOCUMENT_BYTES) -> str:
        """The whole file, unless it has more characters than the limit."""
        blocks, size = [], 0
        for block in self.texts(limit):
            size += len(block)
            if size > limit:
                raise BadRecordError(f"{self} is over the limit of {limit // 2**20} MiB")
            blocks.append(block)
        return "".join(blocks)

    def texts(self, max_line: int = MAX_RECORD_BYTES) -> Iterator[str]:
        """Runs of whole lines, with LF for every kind of line end. Only the last may lack it.

        A line that is far longer than `max_line` loses its end, and is still too long.
        """
        line = 1
        with self.path.open("rb") as stored, self._decoded(stored) as text:
            while block := text.read(_BLOCK_BYTES):
                if not block.endswith("\n"):
                    block += _rest_of_line(text, max_line + 1)
                if not block.isascii():
                    block = self._checked(block, line)
                line += block.count("\n")
                self.on_read(stored.tell())
                if block:
                    yield block
            content = text.buffer.raw
            if isinstance(content, _Gunzipped) and content.was_cut_off:
                self.warn(f"{self} is cut off: it is read as far as it goes.")

    def blocks(self, max_line: int = MAX_RECORD_BYTES) -> Iterator[bytes]:
        """As `texts`, in UTF-8."""
        return map(str.encode, self.texts(max_line))

    @contextmanager
    def _decoded(self, stored: io.BufferedReader) -> Iterator["io.TextIOWrapper[Any]"]:
        """The one place where a file's bytes become text."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            yield io.TextIOWrapper(self._content(stored), encoding, "surrogateescape")
        except UnicodeError as error:
            raise self._not_text(f"{self} is not {self.encoding} text ({error})") from None

    def _checked(self, block: str, first_line: int) -> str:
        """Refuse undecoded bytes, but for a last line that a crash cut within a character."""
        if not (found := _UNDECODED.search(block)):
            return block
        line = first_line + block.count("\n", 0, found.start())
        if found.end() == len(block) and line > 1:
            self.warn(
                f"{self} line {line}, the last, stops within a character and was left out. If the "
                f"file is not {self.encoding} text, pass --encoding."
            )
            return block[: block.rfind("\n") + 1]
        byte = ord(found[0][0]) - 0xDC00
        raise self._not_text(f"{self} line {line} is not {self.encoding} text (byte {byte:#x})")

    def _not_text(self, problem: str) -> BadRecordError:
        return BadRecordError(
            f"{problem}. Name its encoding, as in --encoding cp1252, --encoding latin-1 or "
            "--encoding utf-16, or save it as UTF-8"
        )

    def _content(self, stored: io.BufferedReader) -> io.BufferedReader:
        return io.BufferedReader(_Gunzipped(stored, self.name)) if self.is_gzipped else stored


def _rest_of_line(text: IO[str], limit: int) -> str:
    """Read on to the end of the line, and keep at most `limit` characters of it."""
    kept = text.readline(limit)
    if len(kept) < limit or kept.endswith("\n"):
        return kept
    while (skipped := text.readline(_BLOCK_BYTES)) and not skipped.endswith("\n"):
        pass
    return kept + "\n"


class _Gunzipped(io.RawIOBase):
    """A gzip stream that ends where it was cut off, as when its writer crashed."""

    def __init__(self, stored: IO[bytes], name: str) -> None:
        self._stream = gzip.GzipFile(fileobj=stored)
        self.name = name
        self.was_cut_off = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._stream.readinto1(buffer)
        except EOFError:
            self.was_cut_off = True
            return 0
        except (gzip.BadGzipFile, zlib.error) as error:
            raise GhStreamError(f"{self.name} is not a sound gzip file: {error}") from None
