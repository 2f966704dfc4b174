"""AGGREGATE: the table of episode results, and the rows that are read from it."""

from gh_stream.results.aggregator import Aggregator
from gh_stream.results.reading import Results
from gh_stream.results.reporter import Reporter

__all__ = ["Aggregator", "Reporter", "Results"]
