"""The finished play that a command is asked about, and how to read it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gh_stream.analysis import Summary
from gh_stream.analysis.findings.explaining import explain
from gh_stream.analysis.findings.sample import WindowSampler
from gh_stream.config import Config
from gh_stream.outputs.full_report import FullReport
from gh_stream.outputs.provenance import provenance
from gh_stream.records.figures import Report
from gh_stream.results import Results
from gh_stream.results.selection import Selection
from gh_stream.runtime.replay import finished_matches
from gh_stream.scoring.catalog import Catalog
from gh_stream.sources import Reading, list_files, read_paths, read_table

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Logs:
    """Files or a table, with the options of `evaluate`. They can be read more than once."""

    data: "list[Path] | pa.Table"
    source: str
    game: str | None
    agent: str | None
    selection: Selection | None
    in_order: bool
    encoding: str | None

    def read(self, config: Config) -> Reading:
        labels = list(self.selection.where) if self.selection else []
        names = self.game, self.agent
        if isinstance(self.data, list):
            reading = read_paths(
                self.data, self.source, config, *names, labels=labels, encoding=self.encoding
            )
        else:
            reading = read_table(self.data, config, *names, labels)
        reading.is_in_order = self.in_order
        return reading

    def full_report(
        self,
        catalog: Catalog,
        sampler: WindowSampler,
        results: Results,
        report: Report,
        summary: Summary,
    ) -> FullReport:
        """With what lies behind each row, and a way to read the matches that a page links to."""
        config = catalog.config
        files = list_files(self.data, self.source) if isinstance(self.data, list) else []
        options = {name: getattr(self, name) for name in ("source", "game", "agent", "encoding")}
        made_by = provenance(files, config, self.selection, self.in_order, **options)
        explained = explain(report, results, sampler, config)
        matches = finished_matches(partial(self.read, config), config, results, summary)
        return FullReport(report, summary, explained, made_by, catalog, results, matches)
