"""The metrics of the horizon `decision`. Rule packs and rubrics name them, so names tell kinds."""

import re
from collections.abc import Collection, Iterator
from math import inf
from typing import Any

from gh_stream.config import Config
from gh_stream.config.llm_judge import rubric_hash
from gh_stream.decisions.pack_lookup import definition, earlier_definitions
from gh_stream.records.judging import DECISION_HORIZON

DECISION_METRIC = re.compile(
    rf"({DECISION_HORIZON}\.)?(\w+_(score|skill)|review_.+|decision_(tokens|cost)|invalid_move_rate)"
)
SPEECH_METRIC = "speech_score"
_SPENT = {"bounds": (0.0, inf), "better": "lower", "diagnostic": True}
_SETTINGS: dict[str, dict[str, Any]] = {
    SPEECH_METRIC: {"diagnostic": True},  # the rules find broken speech, and can't order the rest
    "decision_tokens": {**_SPENT, "unit": "tokens"},
    "decision_cost": {**_SPENT, "unit": "cost"},
    "invalid_move_rate": {"unit": "share", "better": "lower", "diagnostic": True},
}


class DecisionMeasures:
    def __init__(self, config: Config) -> None:
        self.rules = definition(config.decisions)
        self.rubric = rubric_hash(config.judge.criteria)
        self.earlier = earlier_definitions(config.decisions)

    def knows(self, digest: str) -> bool:
        return digest in (self.rules, self.rubric, *self.earlier)

    def among(self, scored: Collection[str]) -> Iterator[dict[str, Any]]:
        """The fields of a `Measure` for each of these definitions that this config explains."""
        start = f"{DECISION_HORIZON}."
        for name in sorted(name for name in scored if name.startswith(start)):
            metric, _, digest = name.removeprefix(start).rpartition(":")
            settings = _SETTINGS.get(metric, {})
            if digest in self.earlier:
                # It keeps its name until the new rules need it.
                if f"{start}{metric}:{self.rules}" in scored:
                    metric, settings = f"{metric}_v{self.earlier[digest]}", {"diagnostic": True}
            elif not self.knows(digest):
                continue
            elif digest == self.rubric:
                settings = {}
            elif metric.endswith("_skill"):
                settings = {"bounds": (-1.0, 1.0)}
            elif f"{start}{metric.removesuffix('_score')}_skill:{digest}" in scored:
                settings = {"diagnostic": True}  # it says more of the role than of the agent
            yield {"horizon": DECISION_HORIZON, "metric": metric, "definition": name, **settings}
