"""Is the new agent better, did it just get worse, and why? docs/statistics.md has the methods."""

from gh_stream.analysis.summarizer import Summarizer
from gh_stream.analysis.summary import Summary

__all__ = ["Summarizer", "Summary"]
