"""Three policies of different strength play PettingZoo's Connect Four, each against each."""

from collections.abc import Callable, Iterator
from itertools import cycle, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pettingzoo.classic.connect_four.connect_four import env as connect_four_env

from gh_stream.pettingzoo import RecordAECSteps
from gh_stream.recording import Recorder
from gh_stream.records.frame import Floats

ROWS, COLUMNS = 6, 7
GREEDY_MOVES = range(4, 7)  # the weakness that the evaluator is to find

# The cells, row by row from the top: 1 for the player to move, -1 for the other, 0 if empty.
Board = NDArray[np.int64]
Policy = Callable[[Board], Floats]  # a logit for each column

_LINES = np.array(
    [
        [(row + down * i) * COLUMNS + column + right * i for i in range(4)]
        for row in range(ROWS)
        for column in range(COLUMNS)
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
        if row + down * 3 < ROWS and 0 <= column + right * 3 < COLUMNS
    ]
)
_WORTH = np.array([0.0, 0.1, 0.5, 2.0, 50.0])  # of an unblocked line, by the pieces in it


def landing_cells(board: Board) -> dict[int, int]:
    """Where a piece would come to rest, for each column that has room."""
    empty = (board.reshape(ROWS, COLUMNS) == 0).sum(axis=0).tolist()
    return {column: (room - 1) * COLUMNS + column for column, room in enumerate(empty) if room}


def winning_cells(board: Board) -> set[int]:
    """Empty cells that would complete a line for the player to move, within reach or not."""
    lines = _LINES[board[_LINES].sum(axis=1) == 3]
    return set(lines[board[lines] == 0].tolist())


def prospects(board: Board) -> float:
    """The worth of the lines that the player to move could still complete."""
    lines = board[_LINES]
    return float(_WORTH[lines[lines.min(axis=1) >= 0].sum(axis=1)].sum())


def lead(board: Board) -> float:
    return prospects(board) - prospects(-board)


def forced_move(board: Board) -> int | None:
    """The one column that wins at once or, failing that, the one that stops a loss."""
    landing = landing_cells(board)
    for cells in (winning_cells(board), winning_cells(-board)):
        if columns := [column for column, cell in landing.items() if cell in cells]:
            return columns[0] if len(columns) == 1 else None
    return None


def _after(board: Board, cell: int) -> Board:
    played = board.copy()
    played[cell] = 1
    return played


def _logits(board: Board, worth: Callable[[int], float]) -> Floats:
    logits = np.full(COLUMNS, -np.inf)
    for column, cell in landing_cells(board).items():
        logits[column] = worth(cell)
    return logits


def play_strong(board: Board) -> Floats:
    """Builds its lines, spoils the other's, and leaves no winning reply if it can help it."""
    dangers = winning_cells(-board)

    def worth(cell: int) -> float:
        played = _after(board, cell)
        loses = not dangers.isdisjoint(landing_cells(played).values())
        return 3 * (lead(played) - 20 * loses)

    return _logits(board, worth)


def play_greedy(board: Board) -> Floats:
    """Plays as `strong` does, but for a few moves builds its lines with no look at the other's."""
    if (board == 1).sum() + 1 not in GREEDY_MOVES:
        return play_strong(board)
    return _logits(board, lambda cell: prospects(_after(board, cell)))


def play_random(board: Board) -> Floats:
    return _logits(board, lambda cell: 0.0)


POLICIES: dict[str, Policy] = {"strong": play_strong, "greedy": play_greedy, "random": play_random}


def play_matches(recorder: Recorder, rng: np.random.Generator) -> Iterator[None]:
    """Play one more match each time this is advanced. Every pair plays from both seats."""
    env = RecordAECSteps(connect_four_env(), recorder, highest_return_wins=True)
    for names in cycle(permutations(POLICIES, 2)):
        env.agent_names = dict(zip(env.possible_agents, names, strict=True))
        env.reset()
        chasing = dict.fromkeys(env.possible_agents, False)
        for player in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
                continue
            planes = observation["observation"].astype(np.int64)
            board = (planes[..., 0] - planes[..., 1]).ravel()
            logits = POLICIES[env.agent_names[player]](board)
            weights = np.exp(logits - logits.max())
            probabilities = weights / weights.sum()
            column = int(rng.choice(COLUMNS, p=probabilities))
            fields, chasing[player] = _describe_move(board, column, chasing[player])
            # No state: a board changes with every move, so idle_ratio would say nothing.
            env.annotate(state=None, action_prob=probabilities, **fields)
            env.step(column)
        yield


def _describe_move(board: Board, column: int, chasing: bool) -> tuple[dict[str, Any], bool]:
    """A move's step fields, and whether its player is chasing a goal after it.

    A goal begins with three in a line. It is reached with the fourth, and missed when no such
    line is left.
    """
    cell = landing_cells(board)[column]
    played, chances = _after(board, cell), winning_cells(board)
    flags = []
    if not winning_cells(-board).isdisjoint(landing_cells(board).values()):
        flags.append("threatened")
    if chasing and (cell in chances or not chances):
        flags.append("goal_reached" if chances else "goal_failed")
        chasing = False
    if not chasing and cell not in chances and winning_cells(played):
        flags.append("goal_start")
        chasing = True
    return {"event_flag": flags, "optimal_action": forced_move(board), "lead": lead(board)}, chasing
