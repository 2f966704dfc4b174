"""The table of samples, which every verdict, rating, drop, slice and curve reads."""

from gh_stream.analysis.samples.building import samples_of
from gh_stream.analysis.samples.table import Samples

__all__ = ["Samples", "samples_of"]
