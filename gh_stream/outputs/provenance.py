"""What it takes to get the same report again."""

import hashlib
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.config.fields import parse_mappings
from gh_stream.decisions.decision_scorer import rules_definition
from gh_stream.results.selection import Selection

_FILES_NAMED = 3
_LIBRARIES = ("gh-stream", "duckdb", "msgspec", "numpy", "orjson", "pyarrow", "rapidfuzz", "scipy")


class Provenance(msgspec.Struct, kw_only=True, frozen=True):
    input_sha256: str  # of the files' own hashes in hex, a line each, in reading order
    files: int
    first_files: list[str]  # their names, without folders
    options: dict[str, str]
    config_sha256: str  # of the config with its defaults filled in, and of the decision rules
    seed: int
    versions: dict[str, str]


def provenance(
    files: Sequence[Path],
    config: Config,
    selection: Selection | None = None,
    in_order: bool = False,
    **options: str | None,
) -> Provenance:
    options |= selection.options() if selection else {}
    options |= {"in-order": ""} if in_order else {}
    lines = "".join(f"{_file_hash(path)}\n" for path in files)
    # YAML lets the keys in `fields` be booleans and numbers; once parsed, they are all text.
    mappings = parse_mappings(config.fields, config.mappings)
    parts = replace(config, fields={}, mappings=[]), mappings, rules_definition(config)
    settings = msgspec.json.encode(parts, order="sorted")
    return Provenance(
        input_sha256=hashlib.sha256(lines.encode()).hexdigest(),
        files=len(files),
        first_files=[path.name.encode(errors="replace").decode() for path in files[:_FILES_NAMED]],
        options={name: value for name, value in options.items() if value is not None},
        config_sha256=hashlib.sha256(settings).hexdigest(),
        seed=config.seed,
        versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    )


def _file_hash(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
