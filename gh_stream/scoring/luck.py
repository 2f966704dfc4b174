"""Add up each episode's luck: what its steps state, and what their `action_values` give."""

import numpy as np

from gh_stream.metrics.actions import action_weights
from gh_stream.metrics.steps import Steps
from gh_stream.records.advantages import advantages_by_place
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.spans import running_sums
from gh_stream.scoring.episode_slots import EpisodeSlots


def note_luck(episodes: EpisodeSlots, slots: Ints, steps: Steps) -> None:
    """Add these steps to the sums of their episodes' present blocks."""
    if "luck" in steps:
        _add(episodes["luck"], slots, steps["luck"], steps.bounds)
    if "action_values" in steps or "advantage" in steps:
        _add(episodes["action_luck"], slots, _advantages(steps), steps.bounds)


def luck_so_far(episodes: EpisodeSlots, slots: Ints, closes_block: bool) -> dict[str, Floats]:
    """By the name of its column. What the end of an episode states counts in its last block."""
    luck = episodes["luck"][slots]
    if not closes_block:
        stated = episodes["stated_luck"][slots]
        luck = np.where(np.isnan(stated), luck, np.nan_to_num(luck) + stated)
    return {"luck": luck, "action_luck": episodes["action_luck"][slots]}


def _advantages(steps: Steps) -> Floats:
    advantages = steps["advantage"]
    if "action_values" not in steps:
        return advantages
    # A distribution by name, which leaves a `chosen_prob`, is in no order that a place could tell.
    is_by_place = np.isnan(steps.raw("advantage")) & np.isnan(steps.raw("chosen_prob"))
    for weights, totals in action_weights(steps):
        chances = weights / totals[:, None]
        by_place = advantages_by_place(steps["action_values"], steps["action"], chances)
        advantages = np.where(is_by_place & np.isnan(advantages), by_place, advantages)
    return advantages


def _add(sums: Floats, slots: Ints, values: Floats, bounds: Ints) -> None:
    """A sum is NaN until it has a value. Values are added one by one, whatever the batching."""
    starts, lasts = bounds[:-1], bounds[1:] - 1
    has_value = np.logical_or.reduceat(~np.isnan(values), starts)
    terms = np.nan_to_num(values)
    terms[starts] += np.nan_to_num(sums[slots])
    sums[slots[has_value]] = running_sums(terms, bounds)[lasts[has_value]]
