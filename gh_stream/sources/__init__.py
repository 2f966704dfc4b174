"""Files and other people's records, as envelopes."""

from gh_stream.sources.files import InputFile
from gh_stream.sources.reading import Reading, list_files, read_paths, read_table
from gh_stream.sources.source import Rows, Source

__all__ = ["InputFile", "Reading", "Rows", "Source", "list_files", "read_paths", "read_table"]
