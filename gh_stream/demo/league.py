"""A self-play league: a learner of tic-tac-toe, its snapshots, and opponents from the client."""

import random
from collections.abc import Iterator, Sequence
from math import exp

from gh_stream.client import Client
from gh_stream.recording import Recorder

GAME = "league"
LEARNER = "learner"
MATCHES_PER_SNAPSHOT = 500
MATCHES_PER_QUESTION = 100
SNAPSHOT_MATCHES = 20  # between snapshots, for each so many of the learner's

Board = str  # nine cells, each `x`, `o` or a space
Values = dict[Board, float]  # what a board is worth to the player that has just moved

_LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
_TURNS = [(0, 1, 2, 3, 4, 5, 6, 7, 8), (6, 3, 0, 7, 4, 1, 8, 5, 2)]
_TURNS += [turn[::-1] for turn in _TURNS]
_TEMPERATURE = 0.2
_LEARNING_RATE = 0.04
_SEATS = ("x", "o")


def play_matches(recorder: Recorder, live: Client | None, rng: random.Random) -> Iterator[None]:
    """Play one more match each time this is advanced.

    With no evaluator to ask, as when it plays into a file, all snapshots are equally likely.
    """
    values: Values = {}
    pool: dict[str, Values] = {}
    weights: dict[str, float] = {}
    step = 0
    while True:
        if step % MATCHES_PER_SNAPSHOT == 0:
            pool[f"ckpt-{len(pool)}"] = values.copy()
        if step % MATCHES_PER_QUESTION == 0:
            weights = live.opponents(GAME, LEARNER, among=pool) if live else dict.fromkeys(pool, 1)
            for pair in (
                live.next_matches(GAME, SNAPSHOT_MATCHES, among=pool)
                if live and len(pool) > 1
                else ()
            ):
                _record(recorder, pair, play_game([pool[name] for name in pair], rng), step)
                yield
        (opponent,) = rng.choices(list(weights), list(weights.values()))
        names = rng.sample([LEARNER, opponent], 2)
        boards = play_game([values if name == LEARNER else pool[name] for name in names], rng)
        _record(recorder, names, boards, step)
        learn(values, boards)
        step += 1
        yield


def play_game(players: list[Values], rng: random.Random) -> list[Board]:
    """The board after each move. A player draws its move by the softmax of its values."""
    boards = [" " * 9]
    while " " in boards[-1] and not _is_won(boards[-1]):
        board, seat = boards[-1], (len(boards) - 1) % 2
        options = [
            board[:at] + _SEATS[seat] + board[at + 1 :] for at in range(9) if board[at] == " "
        ]
        worths = [players[seat].get(_upright(option), 0.0) for option in options]
        boards += rng.choices(options, [exp(worth / _TEMPERATURE) for worth in worths])
    return boards[1:]


def learn(values: Values, boards: list[Board]) -> None:
    """Monte Carlo learning: move each board's value towards the result of the one who made it."""
    result = 1.0 if _is_won(boards[-1]) else 0.0
    for board in map(_upright, reversed(boards)):
        values[board] = values.get(board, 0.0) + _LEARNING_RATE * (result - values.get(board, 0.0))
        result = -result


def _record(recorder: Recorder, names: Sequence[str], boards: list[Board], step: int) -> None:
    winner = (len(boards) - 1) % 2 if _is_won(boards[-1]) else None
    match = recorder.match()
    for seat, name in enumerate(names):
        trained = step if name == LEARNER else None
        episode = match.episode(
            agent=name, opponent=names[1 - seat], role=_SEATS[seat], training_step=trained
        )
        for before, after in list(zip([" " * 9, *boards], boards, strict=False))[seat::2]:
            episode.step(action=next(at for at in range(9) if before[at] != after[at]))
        episode.end(outcome="draw" if winner is None else "win" if winner == seat else "loss")


def _is_won(board: Board) -> bool:
    return any(board[a] == board[b] == board[c] != " " for a, b, c in _LINES)


def _upright(board: Board) -> Board:
    """One name for a board's four rotations."""
    return min("".join(board[at] for at in turn) for turn in _TURNS)
