"""Balance, shares of the matches and stalled comparisons, in words."""

from collections.abc import Iterator

from gh_stream.analysis.summary import Imbalance, StallReason, Summary
from gh_stream.outputs.numbers import counted, number, percent, with_interval

_WHY_STALLED: dict[StallReason, str] = {
    "no_such_agents": "no two agents with these names have played this game",
    "one_stopped": "one of the two has stopped playing",
    "no_metric": "no metric that decides has a value for both",
    "no_common_ground": "they have no like matches",
    "in_doubt": "a doubt withholds the verdict",
}


def imbalance_headline(found: Imbalance) -> str:
    how = "often" if found.mean > found.overall else "seldom"
    return f"{found.label}={found.value} wins too {how}"


def imbalance_sentence(found: Imbalance) -> str:
    mean, ci = with_interval(found.mean, found.sequence_ci)
    return (
        f"{imbalance_headline(found)}: it scores {mean} in like matches ({ci}, "
        f"{counted(found.matches, 'match')}), where the band is {number(found.overall)} ± "
        f"{number(found.band)}."
    )


def comparison_troubles(summary: Summary, game: str) -> Iterator[str]:
    for share in summary.shares:
        if share.game == game and share.strays:
            yield (
                f"{share.agent} has {percent(share.share)} of its and {share.baseline}'s last "
                f"{counted(share.matches, 'match')}, where {percent(share.expected)} is expected."
            )
    for stall in summary.stalls:
        if stall.game == game:
            yield (
                f"The comparison of {stall.agent} with {stall.baseline or 'the one before'} can't "
                f"make progress: {_WHY_STALLED[stall.reason]}."
            )
