"""The games that the demo can play."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gh_stream.client import Client
from gh_stream.demo import league, werewolf
from gh_stream.errors import GhStreamError
from gh_stream.recording import Recorder


@dataclass(frozen=True)
class Game:
    name: str
    headline: str | None  # the metric to follow on the terminal; None for a learner's rating
    matches_a_second: float
    # Plays one more match each time it is advanced. It may ask the evaluator, if there is one.
    play: Callable[[Recorder, Client | None], Iterator[None]]


def load_game(name: str) -> Game:
    if name == "werewolf":
        return Game(name, "vote_skill", 3.0, _play_werewolf)
    if name == league.GAME:
        return Game(name, None, 150.0, partial(league.play_matches, rng=random.Random()))
    try:
        from gh_stream.demo.connect_four import play_matches
    except ModuleNotFoundError as error:
        raise GhStreamError(
            f"Connect Four needs the games extra ({error}): run pip install '.[games]' in a "
            "clone, or try --game werewolf"
        ) from None
    return Game(name, "win_rate", 10.0, lambda to, _: play_matches(to, np.random.default_rng()))


def _play_werewolf(recorder: Recorder, _: Client | None) -> Iterator[None]:
    rng = random.Random()
    while True:
        werewolf.play_match(recorder, rng)
        yield
