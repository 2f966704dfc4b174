"""Record play from Python, and deliver it to an evaluator or a file."""

from gh_stream.recording.episode import Episode
from gh_stream.recording.match import Match
from gh_stream.recording.match_batch import MatchBatch
from gh_stream.recording.recorder import Recorder
from gh_stream.recording.sending import send
from gh_stream.records.decisions import Player

__all__ = ["Episode", "Match", "MatchBatch", "Player", "Recorder", "send"]
