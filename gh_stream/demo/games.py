"""The games that the demo can play."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gh_stream.demo import werewolf
from gh_stream.errors import GhStreamError
from gh_stream.recording import Recorder


@dataclass(frozen=True)
class Game:
    name: str
    headline: str  # the metric to follow on the terminal
    players: int
    matches_a_second: float
    # Plays one more match each time it is advanced.
    play: Callable[[Recorder], Iterator[None]]


def load_game(name: str) -> Game:
    if name == "werewolf":
        return Game(name, "vote_skill", 9, 3.0, _play_werewolf)
    try:
        from gh_stream.demo.connect_four import play_matches
    except ModuleNotFoundError as error:
        raise GhStreamError(
            f"Connect Four needs the games extra ({error}): run pip install '.[games]' in a "
            "clone, or try --game werewolf"
        ) from None
    return Game(name, "win_rate", 2, 10.0, lambda to: play_matches(to, np.random.default_rng()))


def _play_werewolf(recorder: Recorder) -> Iterator[None]:
    rng = random.Random()
    while True:
        werewolf.play_match(recorder, rng)
        yield
