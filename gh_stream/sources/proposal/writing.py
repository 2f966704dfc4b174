"""The proposed config, as YAML with comments."""

import textwrap
from collections.abc import Iterable, Iterator
from math import inf
from typing import Any

import yaml

from gh_stream.metrics import BY_HORIZON
from gh_stream.metrics.goal_rate import GoalRate
from gh_stream.metrics.metric import unmet_needs
from gh_stream.metrics.outcomes import EpisodeLength, EpisodeReturn, MatchScore, WinRate
from gh_stream.sources.column_names import list_names
from gh_stream.sources.guessing import Guesses
from gh_stream.sources.proposal.survey import Survey

_ROUND_LENGTHS = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)
_WITHOUT_STEPS = (WinRate, MatchScore, EpisodeReturn, EpisodeLength)
_WIDTH = 100


def write_config(guesses: Guesses, survey: Survey, next_command: str) -> str:
    sections = [
        _summary(survey, next_command),
        _kinds(guesses),
        _fields(guesses),
        _mappings(guesses),
    ]
    sections += [_horizons(survey, are_steps=not guesses.mappings), _zscore(survey)]
    texts = ["\n".join(section) for section in sections]
    return "\n\n".join(filter(None, texts)) + "\n"


def window_lengths(median: int) -> dict[str, int]:
    """Round lengths that fit a typical episode some five times (short) and twice or more (mid).

    >>> window_lengths(45), window_lengths(600), window_lengths(3)
    ({'short': 5, 'mid': 20}, {'short': 20, 'mid': 200}, {'short': 2, 'mid': 5})
    """

    def at_most(limit: float) -> int:
        return max((length for length in _ROUND_LENGTHS if length <= limit), default=2)

    return {
        "short": at_most(min(median / 5, 20)),
        "mid": max(5, at_most(min(median / 2, max(200, median / 10)))),
    }


def _summary(survey: Survey, next_command: str) -> Iterator[str]:
    yield f"# Proposed from {survey.lengths.total():,} episodes. Check the guesses, then run:"
    yield f"#   {_printable(next_command)} --config THIS_FILE"
    if survey.rejected:
        yield from _comment(f"{survey.rejected:,} records were rejected; `report` says why.")
    for warning in survey.warnings:
        yield from _comment(warning)
    if survey.gaps:
        yield from _comment(
            f"Step ids skip numbers in {survey.gaps:,} places. If steps are missing there, "
            "returns and lengths describe only the steps that are in the files."
        )
    if survey.match_records:
        yield from _comment("Decisions are scored by rules, which need no settings here.")


def _fields(guesses: Guesses) -> Iterator[str]:
    if guesses.fields:
        yield "fields:  # ours: theirs"
    for name, source in guesses.fields.items():
        yield f"  {name}: {_inline(source)}  # {_printable(guesses.reasons[name])}"
    if guesses.unused:
        yield from _comment(f"Columns not used: {list_names(guesses.unused)}.")


def _kinds(guesses: Guesses) -> Iterator[str]:
    if guesses.kinds:
        yield "# The kinds of event, each with its count and an example:"
    for kind in guesses.kinds:
        yield f"#   {_printable(kind)}"


def _mappings(guesses: Guesses) -> Iterator[str]:
    for note in guesses.notes:
        yield from _comment(note)
    if guesses.mappings:
        yield "mappings:"
    for mapping in guesses.mappings:
        for at, (key, value) in enumerate(mapping.items()):
            yield f"  {' ' if at else '-'} {key}: {_inline(value)}"
    if guesses.event_rates:
        yield f"event_rates: {_inline(guesses.event_rates)}  # a minute, and which way is better"


def _horizons(survey: Survey, are_steps: bool) -> Iterator[str]:
    """Windows of a few steps mean nothing where the rows are results or events."""
    if not survey.lengths:
        return
    median = survey.median_length
    shortest, longest = min(survey.lengths), max(survey.lengths)
    if longest and are_steps:
        yield f"# Episodes have {shortest:,} to {longest:,} steps; the median is {median:,}."
    lengths: dict[str, int | str] = {**window_lengths(median)} if are_steps else {}
    lengths["long"] = "full"
    has_goals = not survey.flags.keys().isdisjoint(GoalRate().begun)
    lines = []
    for name, length in lengths.items():
        metrics = [
            metric.name
            for metric in BY_HORIZON[name]
            if not unmet_needs(metric(), survey.fields)
            and ((survey.steps and are_steps) or metric in _WITHOUT_STEPS)
            and ((longest and are_steps) or metric is not EpisodeLength)
            and (has_goals or metric is not GoalRate)
        ]
        if metrics:
            lines += [f"  - name: {name}", f"    length: {length}"]
            lines.append(f"    metrics: {_inline(metrics)}")
    if lines:
        yield from ["horizons:  # each with the metrics that the data can feed", *lines]
    if survey.flags and are_steps and not has_goals:
        yield from _comment(
            f"Event flags: {list_names([name for name, _ in survey.flags.most_common()])}. Where "
            "some mark goals, add the metric {name: goal_rate, begun: [...], reached: [...]}."
        )


def _zscore(survey: Survey) -> Iterator[str]:
    even = {
        game: [*spreads.values()] for game, spreads in survey.states.items() if len(spreads) == 1
    }
    if even:
        yield "zscore:  # by game: each dimension of the state, fixed so that two runs compare"
    for game, (spread,) in even.items():
        yield f"  {_inline(game)}:"
        yield f"    mean: {_inline(_rounded(spread.mean))}"
        yield f"    sd: {_inline(_rounded(spread.sd))}"
    if uneven := [game for game in survey.states if game not in even]:
        yield from _comment(f"No zscore for {list_names(uneven)}: the states differ in width.")


def _rounded(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


class _OneLineDumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Only double quotes can hold a line break without making one.
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


def _inline(value: Any) -> str:
    text = yaml.dump(
        [value], None, _OneLineDumper, default_flow_style=True, width=inf, allow_unicode=True,
        sort_keys=False,
    )  # fmt: skip
    return str(text).strip()[1:-1]


def _comment(text: str) -> list[str]:
    return textwrap.wrap(_printable(text), _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
