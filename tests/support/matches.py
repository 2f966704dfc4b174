"""Made-up matches as SCORE would report them, and the answers that they lead to."""

import itertools
from functools import cache

import msgspec
import numpy as np

from gh_stream.analysis import Summarizer, Summary
from gh_stream.config import Config
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.metrics import BUILT_IN
from gh_stream.records.earlier_totals import EpisodeTotals, as_batches
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.totals import Totals
from gh_stream.records.totals_batch import Status, Sum
from gh_stream.results import Aggregator
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State

GAME = "game"
_OUTCOMES = {1: "win", 0.5: "draw", 0: "loss", None: None}
_FIELDS = tuple({need.split("|")[0] for metric in BUILT_IN.values() for need in metric.needs})
_FACTS = EpisodeTotals.__struct_fields__
_ids = itertools.count()


def seat(agent, won=None, *, steps=1, status=Status.ENDED, seed="", **values):
    """`won` may be 0.5. Other keywords are metrics, which weigh `steps`, or other totals."""
    if won is not None:
        values = {"win_rate": won == 1, "match_score": won, **values}
    facts = {name: value for name, value in values.items() if name in _FACTS}
    sums = {
        metric: _sums(float(value), 1 if BUILT_IN[metric].whole_episode_only else steps)
        for metric, value in values.items()
        if metric in BUILT_IN
    }
    key = EpisodeKey(GAME, "", "", agent, "")
    return EpisodeTotals(
        key, steps, status, sums, fields=_FIELDS, outcome=_OUTCOMES[won], seed=str(seed), **facts
    )


def _sums(value, weight):
    sums = np.zeros(len(Sum))
    sums[: Sum.LENGTH], sums[Sum.WORST_VALUE] = (value * weight, weight, weight), value
    return sums.tobytes()


def match(*seats, match_id=None, run=""):
    match_id = f"#{next(_ids)}" if match_id is None else str(match_id)
    return [
        msgspec.structs.replace(
            one, episode=EpisodeKey(GAME, run, match_id, one.episode.agent, str(at))
        )
        for at, one in enumerate(seats)
    ]


def meeting(a, b, a_won, roles=("", ""), **both):
    return match(
        seat(a, float(a_won), opponent=b, role=roles[0], **both),
        seat(b, 1 - float(a_won), opponent=a, role=roles[1], **both),
    )


def configured(**sections):
    return msgspec.convert(sections, Config)


def totals_of(matches, config=None):
    """Each metric is a layout of its own."""
    horizons = (Catalog(config) if config and config.horizons else _default_catalog()).horizons
    layouts = {
        m.name: (d,) for h in horizons for m, d in zip(h.metrics, h.definitions, strict=True)
    }
    return Totals(list(as_batches([episode for each in matches for episode in each], layouts)))


@cache
def _default_catalog():
    return Catalog(Config())


def aggregator_after(matches, config=None, state=None, is_live=True):
    aggregator = Aggregator(config or Config(), state or State(), is_live)
    aggregator.apply(totals_of(matches, config))
    return aggregator


def summary_of(aggregator):
    summarizer = Summarizer(Catalog(aggregator.config), aggregator.is_live)
    summary = summarizer.summarize(aggregator.results())
    # Live, it comes from another process in this way.
    return msgspec.msgpack.decode(msgspec.msgpack.encode(summary), type=Summary)


def summary_after(matches, config=None):
    return summary_of(aggregator_after(matches, config))


def analysis_after(matches, config=None):
    """As of finished logs that are in order."""
    aggregator = aggregator_after(matches, config, is_live=False)
    return Summarizer(Catalog(aggregator.config), False).analysis(aggregator.results(), GAME)


def compared(matches, agent="new", baseline="old", config=None):
    rule = config.comparisons[0] if config and config.comparisons else ComparisonConfig()
    return analysis_after(matches, config).compare(agent, baseline, rule)[0]
