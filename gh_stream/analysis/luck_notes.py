"""What users are told of luck that is logged and not used."""

from collections.abc import Iterable, Iterator

from gh_stream.analysis.samples.luck import LuckCheck
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.records.notes import Note
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.thresholds import MIN_LUCK_MATCHES

_SOURCES = {"luck": "{}'s `luck`", "action_values": "the luck from {}'s `action_values`"}
_REMEDIES = {
    "luck": "Log every draw, each as the value after it less that value's expectation before it.",
    "action_values": "`action_prob` must be the distribution that the action was drawn from.",
}


def luck_cautions(checks: Iterable[LuckCheck]) -> Iterator[Note]:
    """One for each luck that is proven not to average 0."""
    for check in checks:
        if check.status == "not_zero":
            yield Note(
                f"{_SOURCES[check.field].format(check.agent)} does not average 0, and is "
                f"left out. Where that shows, its mean is {check.mean:+.3g} and its standard "
                f"deviation {check.deviation:.3g}. {_REMEDIES[check.field]}",
                is_caution=True,
            )


def luck_notes(head_to_head: HeadToHead, measure: Measure | None) -> Iterator[str]:
    """Of the two agents' luck, in a comparison that this measure decides."""
    checks = [each for each in head_to_head.league.luck.checks if each.agent in head_to_head.names]
    yield from map(str, luck_cautions(checks))
    too_few = {each.agent: each.matches for each in checks if each.status == "too_few"}
    if too_few:
        counts = " and ".join(f"{agent} has {matches:,}" for agent, matches in too_few.items())
        yield (
            f"Luck is taken out from {MIN_LUCK_MATCHES} independent matches on, once it can be "
            f"checked. So far {counts}."
        )
    is_used = measure and measure.definition in head_to_head.pairing.samples.luck_parts
    if measure and not is_used and any(each.status == "sound" for each in checks):
        yield f"The luck that is logged would not make {measure.metric} any surer, and is left in."
