"""AGGREGATE: the table of episode results, and the rows that are read from it."""

from gh_stream.results.aggregator import Aggregator, Results
from gh_stream.results.reporter import Reporter

__all__ = ["Aggregator", "Reporter", "Results"]
