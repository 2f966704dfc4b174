"""`--source table`: JSON, CSV and Parquet, through `fields`."""

from collections.abc import Iterator

from gh_stream.errors import GhStreamError
from gh_stream.records.batch import Batch
from gh_stream.records.envelope import Rejection
from gh_stream.sources.arrow import read_parquet
from gh_stream.sources.csv_files import read_csv
from gh_stream.sources.documents import holds_documents, read_documents
from gh_stream.sources.files import InputFile, plain_name
from gh_stream.sources.json_lines import read_json_lines
from gh_stream.sources.mapping import Mapper
from gh_stream.sources.source import Source

_JSON = (".jsonl", ".ndjson", ".json", ".log")
_CSV = (".csv", ".tsv")
_PARQUET = (".parquet", ".pq")


class TableSource(Source):
    endings = (*_JSON, *_CSV, *_PARQUET)
    mapper: Mapper | None = None  # without one, rows are only good for `record`

    def read(self, file: InputFile) -> Iterator[Batch | Rejection]:
        """The format is told by the file's name, and where that doesn't tell, by how it starts."""
        name, mapper = plain_name(file.path.name), self.mapper or Mapper({})
        if name.endswith(".pgn"):
            raise GhStreamError(f"{file} holds chess games: pass --source pgn")
        with file.open() as content:
            start = content.read(64)
        if not name.endswith(_JSON + _CSV):
            if start.startswith(b"PAR1") or (start and name.endswith(_PARQUET)):
                return read_parquet(file, self.mapper)
            name += ".json" if file.start().lstrip()[:1] in "{[" else ""
        if not name.endswith(_JSON):
            return read_csv(file, self.mapper)
        if holds_documents(file, mapper):
            return read_documents(file)
        return read_json_lines(file, self.mapper)
