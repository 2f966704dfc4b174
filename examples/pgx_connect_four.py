"""Record Pgx's Connect Four, a batch of games at a time: one that looks ahead against random play.

pip install pgx
python examples/pgx_connect_four.py games.jsonl  # or the address of `gh-stream serve`
gh-stream report games.jsonl
"""

import sys

import jax
import jax.numpy as jnp
import pgx
from pgx.experimental import auto_reset

import gh_stream

GAMES, STEPS = 64, 200
env = pgx.make("connect_four")


def policy(state: pgx.State) -> jax.Array:
    """Player 0 takes a move that wins at once, if it has one. All else is left to chance."""
    after = jax.vmap(lambda action: env.step(state, action))(jnp.arange(env.num_actions))
    wins = (after.rewards[:, 0] > 0) & (state.current_player == 0)
    allowed = jnp.where(wins.any(), wins, state.legal_action_mask)
    return allowed / allowed.sum()


def move(state: pgx.State, key: jax.Array) -> tuple[pgx.State, jax.Array, jax.Array]:
    choice_key, reset_key = jax.random.split(key)
    probabilities = policy(state)
    action = jax.random.choice(choice_key, env.num_actions, p=probabilities)
    return auto_reset(env.step, env.init)(state, action, reset_key), action, probabilities


def main(destination: str) -> None:
    first_keys, *step_keys = jax.random.split(jax.random.key(0), (1 + STEPS, GAMES))
    state, move_all = jax.vmap(env.init)(first_keys), jax.jit(jax.vmap(move))
    with gh_stream.Recorder(destination, game="connect four") as recorder:
        batch = recorder.batch(GAMES, agents=["alert", "random"], highest_return_wins=True)
        for keys in step_keys:
            seat = state.current_player
            state, action, probabilities = move_all(state, keys)
            batch.step(
                seat=seat,
                action=action,
                action_prob=probabilities,
                reward=state.rewards,
                terminated=state.terminated,
            )


if __name__ == "__main__":
    main(sys.argv[1])
