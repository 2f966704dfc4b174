"""What a report says beyond its rows. docs/reports.md has the methods."""

from gh_stream.analysis.findings.explaining import explain
from gh_stream.analysis.findings.sample import WindowSampler

__all__ = ["WindowSampler", "explain"]
