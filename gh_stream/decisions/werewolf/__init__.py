"""The Werewolf rule pack, and the pure functions that it scores with."""

from gh_stream.decisions.werewolf.game_state import GameState
from gh_stream.decisions.werewolf.night import score_night
from gh_stream.decisions.werewolf.speech import score_speech
from gh_stream.decisions.werewolf.vote import score_vote
from gh_stream.decisions.werewolf.werewolf_pack import Werewolf

__all__ = ["GameState", "Werewolf", "score_night", "score_speech", "score_vote"]
