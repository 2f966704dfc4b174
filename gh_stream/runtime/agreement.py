"""How far the rules and the judge agree with a user's own labels of finished logs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.decisions.decision_scorer import DecisionScorer
from gh_stream.errors import GhStreamError
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Range
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import DECISION_HORIZON, Review
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring.catalog import Catalog
from gh_stream.sources.label_files import LabelSet
from gh_stream.state import State
from gh_stream.stats.rank_correlation import rank_correlation

Read = Callable[[Sequence[Path]], Iterable[Envelope]]


class Agreement(msgspec.Struct):
    """Spearman's correlation of one scorer with the labels. 1 is the same order."""

    labels: str
    scorer: str  # rules, judge, or rules and judge
    metric: str
    count: int  # of decisions or agents
    correlation: float | None
    ci: Range | None


class Agreements(msgspec.Struct):
    agreements: list[Agreement] = []
    warnings: list[str] = []

    def add(self, labels: LabelSet, scorer: str, metric: str, scores: Mapping[str, float]) -> None:
        if shared := sorted(scores.keys() & labels.merits.keys()):
            pairs = ([side[key] for key in shared] for side in (scores, labels.merits))
            name = labels.name or labels.subject
            found = rank_correlation(*pairs)
            self.agreements.append(Agreement(name, scorer, metric, len(shared), *found))

    def note_missing(self, labels: LabelSet, known: Iterable[str]) -> None:
        missing = sorted(labels.merits.keys() - set(known))
        if len(missing) == len(labels.merits):
            raise GhStreamError(
                f"the logs have no scores for any of the labelled {labels.subject}, such as "
                f"{missing[0]!r}: give the labelled logs, with the same --source and --game"
            )
        if missing:
            self.warnings.append(
                f"{len(missing)} of the labelled {labels.subject} have no score in the logs, such "
                f"as {missing[0]!r}."
            )


def sample(envelopes: Iterable[Envelope], config: Config, size: int) -> list[Review]:
    """Decisions drawn at random. A larger sample holds a smaller one."""
    reviews = _all_reviews(envelopes, config)
    if not reviews:
        raise GhStreamError("the logs have no decisions that rules score")
    return sorted(reviews, key=lambda each: stable_hash(config.seed, each.decision.id))[:size]


def measure(
    label_sets: Sequence[LabelSet], paths: Sequence[Path], read: Read, config: Config
) -> Agreements:
    """A named set of ranks is for the folder of that name, or else for the logs that it fits."""
    found = Agreements()
    if label_sets[0].subject == "decisions":
        _of_decisions(label_sets[0], _all_reviews(read(paths), config), config, found)
        return found
    named = [(labels, own) for labels in label_sets if (own := _folders(labels.name, paths))]
    if len(named) > 1 and config.judge.requests:
        raise GhStreamError("--judge-requests takes one contest at a time: or use `report`")
    for labels, folders in named:
        _of_agents([labels], read(folders), config, found)
    if not named:
        _of_agents(label_sets, read(paths), config, found)
    return found


def _folders(name: str, paths: Sequence[Path]) -> list[Path]:
    places = (path if path.resolve().name == name else path / name for path in paths)
    return [place for place in places if name and place.is_dir()]


def _all_reviews(envelopes: Iterable[Envelope], config: Config) -> list[Review]:
    """Every decision, as a judge would get it. Naming a file is what makes SCORE write reviews."""
    judge = replace(
        config.judge, budget=1.0, audit=1.0, panel_budget=0.0, match_budget=0.0, requests=os.devnull
    )
    scorer = DecisionScorer(replace(config, judge=judge), State())
    outputs = [scorer.apply(envelope.match_records, 0) for envelope in envelopes]
    return [review for output in (*outputs, scorer.finish()) for review in output.reviews]


def _of_decisions(
    labels: LabelSet, reviews: list[Review], config: Config, found: Agreements
) -> None:
    reviews = [each for each in reviews if each.decision.id in labels.merits]
    metrics = {each.decision.id: each.decision.metric for each in reviews}
    found.note_missing(labels, metrics)
    scorers = {"rules": {each.decision.id: each.decision.score.overall for each in reviews}}
    if config.judge.is_on:
        from gh_stream.judging.finished_logs import judge_all  # openai is slow to import

        judged = judge_all(reviews, config.judge, on_trouble=found.warnings.append)
        scores = {j.decision.id: j.light_score for j in judged if j.light_score is not None}
        scorers["judge"] = scores
        if len(scores) < len(reviews):
            found.warnings.append(f"The judge scored {len(scores)} of the {len(reviews)} labelled.")
    for metric in sorted(set(metrics.values())):
        for scorer, scores in scorers.items():
            found.add(
                labels, scorer, metric, {k: v for k, v in scores.items() if metrics[k] == metric}
            )


def _of_agents(
    label_sets: Sequence[LabelSet], envelopes: Iterable[Envelope], config: Config, found: Agreements
) -> None:
    scores: dict[tuple[str, str], dict[str, float]] = {}
    for scorer, metric, agent, mean in _agent_means(envelopes, config, found):
        scores.setdefault((scorer, metric), {})[agent] = mean
    agents = {agent for own in scores.values() for agent in own}
    labels = max(label_sets, key=lambda each: len(agents & each.merits.keys()))
    found.note_missing(labels, agents)
    for (scorer, metric), own in sorted(scores.items()):
        found.add(labels, scorer, metric, own)


def _agent_means(
    envelopes: Iterable[Envelope], config: Config, found: Agreements
) -> Iterator[tuple[str, str, str, float]]:
    report, results = run_stages(envelopes, config)
    found.warnings += report.warnings
    rows = [row for row in report.rows if row.is_overall and row.horizon == DECISION_HORIZON]
    if len(games := {row.game for row in rows}) > 1:
        raise GhStreamError(f"ranks are of one game, and the logs have {sorted(games)}")
    catalog = Catalog(config)
    for row in rows:
        episodes, _ = results.rolling(row.game, row.agent)
        [own] = (
            m for m in episodes.measures(catalog, row.game) if m[:2] == (row.horizon, row.metric)
        )
        if own.definition.endswith(catalog.decisions.rubric):
            yield "judge", row.metric, row.agent, row.mean
        elif row.better == "higher":
            yield "rules", row.metric, row.agent, episodes.estimate(own, config.seed).mean
            if report.cascade.light and row.metric.endswith("_score"):
                yield "rules and judge", row.metric, row.agent, row.mean
