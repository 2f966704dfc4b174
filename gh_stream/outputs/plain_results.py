"""The sentence that gives the plain figures beside adjusted ones."""

from gh_stream.analysis.summary import PlainResult
from gh_stream.outputs.numbers import number, with_interval


def plain_sentence(plain: PlainResult, names: tuple[str, str], sign: int = 1) -> str:
    """`names` are the agent and the baseline. A `sign` of -1 puts the baseline first."""
    sides = list(zip(names, (plain.agent_mean, plain.baseline_mean), strict=True))[::sign]
    means = ", ".join(f"{name} {number(mean)}" for name, mean in sides)
    ends = plain.ci and (sign * plain.ci[::sign][0], sign * plain.ci[::sign][1])
    difference, ci = with_interval(sign * plain.difference, ends, signed=True)
    text = (
        f"Results are adjusted for {' and '.join(plain.adjusted_for)}. The plain means are "
        f"{means}, a difference of {difference}" + (f" ({ci})" if ends else "")
    )
    if plain.times_the_matches is None or plain.times_the_matches < 1.05:
        return f"{text}."
    times = number(plain.times_the_matches, 1 if plain.times_the_matches < 10 else 0)
    return f"{text}, and would need {times} times as many matches to be as sure."
