"""What a source is, and how `--source` finds one."""

from collections.abc import Iterable, Iterator
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from gh_stream.config.plugins import load_plugin
from gh_stream.errors import GhStreamError
from gh_stream.records.batch import Batch
from gh_stream.records.envelope import Envelope, Rejection
from gh_stream.sources.files import InputFile

if TYPE_CHECKING:
    import pyarrow as pa

ENTRY_POINT_GROUP = "gh_stream.sources"
BUILT_IN = {
    "table": "gh_stream.sources.table:TableSource",
    "aiwolf": "gh_stream.sources.aiwolf:AiwolfSource",
    "kaggle": "gh_stream.sources.kaggle:KaggleSource",
    "pgn": "gh_stream.sources.pgn:PgnSource",
    "rllib": "gh_stream.sources.rllib:RllibSource",
    "sb3": "gh_stream.sources.sb3:Sb3Source",
}

# An envelope is for what a table can't hold: a match's decisions.
Rows: TypeAlias = "pa.Table | pa.RecordBatch | Rejection | Envelope | Batch"


class Source:
    """Reads one kind of file as Arrow tables whose columns are step fields.

    `endings` are those of the names to read in a folder. `game` and `agent` are what the user
    gave for rows that name none.
    """

    endings: ClassVar[tuple[str, ...]] = ("",)

    def __init__(self, game: str | None = None, agent: str | None = None) -> None:
        self.game, self.agent = game, agent

    def read(self, file: InputFile) -> Iterable[Rows]:
        """The file's rows, in any number of tables, and a rejection for each bad record."""
        raise NotImplementedError(f"{type(self).__name__} needs a read method")

    def read_all(self, files: Iterable[InputFile]) -> Iterator[tuple[InputFile, Rows]]:
        """Override this where one file's rows depend on another's."""
        return ((file, rows) for file in files for rows in self.read(file))


def find_source(name: str) -> type[Source]:
    """By a built-in name, an entry point's, or `module:name`."""
    found = load_plugin(BUILT_IN.get(name.lower(), name), ENTRY_POINT_GROUP, "--source")
    if found is None:
        known = ", ".join([*BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names])
        raise GhStreamError(f"there is no source {name!r}: use {known}, or module:name")
    if not (isinstance(found, type) and issubclass(found, Source)):
        raise GhStreamError(f"the source {name!r} must be a subclass of gh_stream.Source")
    return found
