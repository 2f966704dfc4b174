"""`--source rllib`: offline data, in Parquet or JSON, and Tune's `progress.csv`."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.columns import flatten
from gh_stream.records.envelope import Rejection
from gh_stream.records.frame import Ints
from gh_stream.records.identity import as_name
from gh_stream.records.json_text import parse_json
from gh_stream.sources.files import InputFile, plain_name
from gh_stream.sources.parquet import open_parquet
from gh_stream.sources.rllib_numbering import StepNumbers
from gh_stream.sources.source import Rows, Source
from gh_stream.sources.trainer_progress import read_progress

MAX_BATCH_BYTES = 256 * 2**20

_ROWS_A_TABLE = 2**15
_BYTES_A_TABLE = 2**20
# What Tune keeps beside progress.csv, and in checkpoints.
_NO_DATA = re.compile(
    r"(params|result|(experiment_state|basic-variant-state|search_gen_state)-.*|rllib_checkpoint"
    r"|metadata|trial_metadata)\.json"
)
# Ours, and theirs in order of preference.
_FIELDS = {
    "match_id": ("eps_id",),
    "episode_id": ("agent_index", "agent_id"),
    "agent": ("module_id",),
    "step_id": ("t",),
    "state": ("obs",),
    "action": ("actions",),
    "action_prob": ("action_prob", "action_logp"),
    "action_logits": ("action_dist_inputs",),
    "reward": ("rewards",),
    "terminated": ("terminateds", "dones"),
    "truncated": ("truncateds",),
}
_THEIRS = [name for names in _FIELDS.values() for name in names]
_NAMES = ("eps_id", "agent_index", "agent_id", "module_id")
_VECTORS = ("obs", "actions", "action_dist_inputs")


class RllibSource(Source):
    """Episodes cross lines and files, so `eps_id` is taken for a match id."""

    endings = (".json", ".jsonl", ".parquet", "progress.csv")

    def __init__(self, game: str | None = None, agent: str | None = None) -> None:
        super().__init__(game, agent)
        self._numbers = StepNumbers()

    def read(self, file: InputFile) -> Iterator[Rows]:
        name = plain_name(file.path.name)
        if _NO_DATA.fullmatch(name) or self._numbers.is_copy(file.content_hash):
            return
        if name.endswith((".csv", ".tsv")):
            yield from read_progress(file, self.game, self.agent)
        elif name.endswith(".parquet"):
            yield from _joined(self._new_steps(_parquet_batches(file), file, may_repeat=True))
        else:
            yield from _joined(self._new_steps(_json_batches(file), file, may_repeat=False))

    def _new_steps(
        self, parts: Iterator[dict[str, pa.Array] | Rejection], file: InputFile, may_repeat: bool
    ) -> Iterator[pa.Table | Rejection]:
        for at, part in enumerate(parts):
            if isinstance(part, Rejection):
                yield part
                continue
            if may_repeat and at == 0:
                self._numbers.begin_file(part)
            places, is_new = self._numbers.number(part)
            if is_new.any():
                yield _steps(part, places, file).filter(is_new)


def _joined(parts: Iterator[pa.Table | Rejection]) -> Iterator[pa.Table | Rejection]:
    """Small tables as larger ones, which are quicker to check."""
    waiting: list[pa.Table] = []
    rows = size = 0
    for part in parts:
        if isinstance(part, Rejection):
            yield part
            continue
        is_full = rows >= _ROWS_A_TABLE or size >= _BYTES_A_TABLE
        if waiting and (is_full or part.schema != waiting[0].schema):
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, rows, size = [], 0, 0
        waiting.append(part)
        rows, size = rows + part.num_rows, size + part.nbytes
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()


def _steps(theirs: dict[str, pa.Array], places: Ints, file: InputFile) -> pa.Table:
    size = len(places)
    for name in [name for name in _VECTORS if name in theirs and _is_packed(theirs[name])]:
        del theirs[name]
        file.warn(
            f"RLlib pickled {name}, and pickles are never loaded, so the steps go without. "
            "To keep them, write with output_compress_columns=[]."
        )
    if "action_logp" in theirs and pa.types.is_floating(theirs["action_logp"].type):
        theirs["action_logp"] = pc.exp(theirs["action_logp"])
    if "actions" in theirs and _is_continuous(theirs["actions"]):
        # These are then a Gaussian's parameters and a density.
        for name in (*_FIELDS["action_prob"], *_FIELDS["action_logits"]):
            theirs.pop(name, None)
    if "module_id" in theirs:
        policies = theirs["module_id"].cast(pa.string())
        theirs["module_id"] = pc.if_else(pc.equal(policies, "default_policy"), None, policies)
    columns = {"step_id": places}
    for ours, names in (_FIELDS | {"line": ("line",)}).items():
        given = [
            theirs[name] for name in names if name in theirs and theirs[name].null_count < size
        ]
        if given:
            columns[ours] = given[0]
    return pa.table(columns)


def _is_packed(values: pa.Array) -> bool:
    first = values[0].as_py() if len(values) and not pa.types.is_nested(values.type) else None
    return isinstance(first, str | bytes) and len(first) > 32


def _is_continuous(actions: pa.Array) -> bool:
    if pa.types.is_floating(actions.type):
        return bool(pc.any(pc.not_equal(actions, pc.floor(actions))).as_py())
    return bool(pa.types.is_nested(actions.type))


def _parquet_batches(file: InputFile) -> Iterator[dict[str, pa.Array]]:
    with open_parquet(file) as table:
        if table.names == ["item"]:
            raise GhStreamError(
                f"{file} holds whole RLlib episodes in a packed form that only RLlib reads. "
                "Write a step a row, with config.offline_data(output_write_episodes=False)"
            )
        if "eps_id" not in table.names:
            raise GhStreamError(f"{file} has no column eps_id, so it is not RLlib's offline data")
        for name in filter(table.is_too_wide, _THEIRS):
            table.warn_of_width(name)
        wanted = [name for name in _THEIRS if name in table.names and not table.is_too_wide(name)]
        for batch in table.batches(wanted):
            yield {name: _plain(batch[name]) for name in wanted}


def _plain(values: pa.Array) -> pa.Array:
    """The lists inside Ray's tensor types."""
    values = values.storage if isinstance(values, pa.ExtensionArray) else values
    is_tensor = pa.types.is_struct(values.type) and [f.name for f in values.type] == [
        "data",
        "shape",
    ]
    return values.field("data") if is_tensor else values


def _json_batches(file: InputFile) -> Iterator[dict[str, pa.Array] | Rejection]:
    lines = (line for block in file.blocks(MAX_BATCH_BYTES) for line in block.splitlines(True))
    for number, line in enumerate(lines, 1):
        try:
            batches = [] if line.isspace() else [_arrays(b, file) for b in _policies(line)]
        except BadRecordError as error:
            if number > 1 and not line.endswith(b"\n"):
                file.warn(f"{file} line {number}, the last, is cut off and was left out.")
            yield file.rejection(error, number, line)
            continue
        for batch in batches:
            if size := len(batch["eps_id"]):
                yield batch | {"line": pa.repeat(number, size)}


def _policies(line: bytes) -> list[dict[str, Any]]:
    """The line's batches, each with the policy that played it where there are several."""
    if len(line) > MAX_BATCH_BYTES:
        raise BadRecordError(f"the batch is over the limit of {MAX_BATCH_BYTES} bytes")
    if isinstance(whole := parse_json(line), BadRecordError):
        raise whole
    several = whole.get("policy_batches") if isinstance(whole, dict) else None
    batches = several if isinstance(several, dict) else {None: whole}
    for policy, batch in batches.items():
        if not isinstance(batch, dict) or not isinstance(batch.get("eps_id"), list):
            raise BadRecordError("an RLlib batch is an object with an array called eps_id")
        if policy:
            batch["module_id"] = [policy] * len(batch["eps_id"])
    return list(batches.values())


def _arrays(batch: dict[str, Any], file: InputFile) -> dict[str, pa.Array]:
    arrays, size = {}, len(batch["eps_id"])
    for name in (name for name in _THEIRS if batch.get(name) is not None):
        values = batch[name]
        if name in _VECTORS and isinstance(values, str):  # the whole column is one pickle
            values = [values[:64]] * size
        if not isinstance(values, list) or len(values) != size:
            raise BadRecordError(f"{name} must be an array as long as eps_id")
        try:
            arrays[name] = pa.array(
                [as_name(v, name) or None for v in values] if name in _NAMES else values
            )
        except (
            pa.ArrowException,
            OverflowError,
            UnicodeError,
        ):  # values of several shapes or types
            arrays[name] = pa.array([_numbers(name, value, file) for value in values])
    return arrays


def _numbers(name: str, value: Any, file: InputFile) -> Any:
    try:
        return None if value is None else flatten(value) if name in _VECTORS else float(value)
    except (TypeError, ValueError, OverflowError):
        file.warn(f"{file} has {name} that are not numbers. Their steps are kept without them.")
        return None
