"""SCORE: keep each episode's state, cut its windows, and score them and its decisions by rule."""

from gh_stream.scoring.scorer import Scored, Scorer

__all__ = ["Scored", "Scorer"]
