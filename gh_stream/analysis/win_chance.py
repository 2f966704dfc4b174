"""Whether a game has a win chance to offer: its source, its model and its skill."""

from typing import Literal

import numpy as np

from gh_stream.analysis.summary import WinChance
from gh_stream.records.courses import as_matrix, unpack_course
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.chance_models import match_hash
from gh_stream.stats.win_chance_model import LEAST_MATCHES, MOST_EPISODES, Readings, Skill, fit

# Where win chance has skill, these stand for a horizon of windows. The first is the headline's.
STANDS_FOR_HORIZON = ("blunder_rate", "win_chance_added")
_NONE = "There is no win chance to offer"


def win_chance_of(game: str, episodes: Episodes) -> WinChance | None:
    """One for all agents: fitted for each, it would expect that agent's weakness and hide it.

    None for a game that has no outcomes, or neither `win_chance` nor `lead`.
    """
    fed = episodes.step_fields & {"win_chance", "lead"}
    rows = np.flatnonzero(~np.isnan(episodes.points) & (episodes.course != b"")) if fed else ()
    if not len(rows):
        return None
    match = np.array(list(map(match_hash, episodes.run_id[rows], episodes.match_id[rows])))
    chosen = np.argsort(match, kind="stable")[:MOST_EPISODES]  # in whichever order they came
    rows, match = rows[chosen], match[chosen]
    courses = list(map(unpack_course, episodes.course[rows]))
    logged, leads = (
        Readings.of(as_matrix(series), episodes.steps[rows], episodes.points[rows], match)
        for series in ([c.win_chance for c in courses], [c.lead for c in courses])
    )
    # An episode's weights add up to 1.
    with_logged, with_lead = (round(each.weights.sum()) for each in (logged, leads))
    model, skill = fit(leads) if with_lead > with_logged else (None, None)
    source: Literal["win_chance", "lead"]
    if with_logged and 2 * with_logged >= with_lead:
        source, skill = "win_chance", logged.skill(logged.values)
    else:
        source = "lead" if skill or "win_chance" not in fed else "win_chance"
    text = _sentence(source, skill)
    if "win_chance" in fed and not with_logged:
        text += " The log's `win_chance` is passed over, as it does not run from 0 to 1."
    return WinChance(
        game=game,
        source=source,
        has_skill=bool(skill and skill.is_proven),
        brier=skill.brier if skill else None,
        constant_brier=skill.constant_brier if skill else None,
        matches=skill.matches if skill else 0,
        model=model,
        text=text,
    )


def _sentence(source: str, skill: Skill | None) -> str:
    if skill is None:
        return f"{_NONE}."
    if skill.matches < LEAST_MATCHES:
        need = f"takes {LEAST_MATCHES} matches with an outcome, and there are {skill.matches}"
        if source == "lead":
            return f"{_NONE} yet: fitting it from `lead` {need}."
        return f"The log's `win_chance` is not checked yet: that {need}."
    if not skill.constant_brier:
        return f"{_NONE}: every match had the same result."
    scores = (
        f"a Brier score of {skill.brier:.3f} against {skill.constant_brier:.3f} for a constant, "
        f"on {skill.matches:,} matches"
    )
    if source == "lead" and skill.is_proven:
        return f"Win chance is fitted from `lead`, and has {scores} that it had not seen."
    if source == "lead":
        return f"{_NONE}: `lead` is not shown to foretell the result. It has {scores}."
    if skill.is_proven:
        return f"The log's `win_chance` has {scores}."
    return f"The log's `win_chance` is not shown to foretell the result: it has {scores}."
