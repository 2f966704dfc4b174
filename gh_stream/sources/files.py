"""Find the files that paths name, and open them."""

import gzip
import hashlib
import io
import os
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from math import inf
from pathlib import Path
from typing import IO, Any

from gh_stream.errors import GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.envelope import Rejection

_ROTATED_OR_GZIPPED = re.compile(r"([.-]\d+)?(\.gz)?$")
_BLOCK_BYTES = 6 * 2**20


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
        warn: Callable[[str], None] = lambda text: None,
        on_read: Callable[[int], None] = lambda position: None,
        run_names: dict[str, str] | None = None,
    ) -> None:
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

    def blocks(self, max_line_bytes: int = MAX_RECORD_BYTES) -> Iterator[bytes]:
        """Runs of whole lines, with LF for every kind of line end. Only the last may lack it.

        A line far past the limit loses its middle, and is still too long.
        """
        with self.path.open("rb") as stored:
            content = self._content(stored)
            rest = content.read(len(BOM_UTF8)).removeprefix(BOM_UTF8)
            if rest.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                raise GhStreamError(f"{self} is UTF-16 text: save it as UTF-8")
            while data := content.read(_BLOCK_BYTES):
                if b"\r" in data or b"\r" in rest:
                    if data.endswith(b"\r") and content.peek(1).startswith(b"\n"):
                        content.read(1)
                    data, rest = (rest + data).replace(b"\r\n", b"\n").replace(b"\r", b"\n"), b""
                if end := data.rfind(b"\n") + 1:
                    yield rest + memoryview(data)[:end]
                    rest = b""
                rest = (rest + data[end:])[: max_line_bytes + 1]
                self.on_read(stored.tell())
            if rest:
                yield rest
            if isinstance(content.raw, _Gunzipped) and content.raw.was_cut_off:
                self.warn(f"{self} is cut off: it is read as far as it goes.")

    def _content(self, stored: io.BufferedReader) -> io.BufferedReader:
        return io.BufferedReader(_Gunzipped(stored, self.name)) if self.is_gzipped else stored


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
