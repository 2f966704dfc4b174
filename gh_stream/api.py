"""Evaluate finished logs, and compare two agents in them. The commands call these too."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from gh_stream.analysis import Summarizer, Summary
from gh_stream.analysis.checkpoint_names import fits
from gh_stream.analysis.findings import WindowSampler, explain
from gh_stream.config import Config
from gh_stream.config.comparisons import ComparisonConfig, Unit
from gh_stream.errors import GhStreamError
from gh_stream.outputs.comparison import ComparisonReport
from gh_stream.outputs.full_report import FullReport
from gh_stream.outputs.provenance import provenance
from gh_stream.results import Results
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring.catalog import Catalog
from gh_stream.sources import list_files, read_paths

_NAMES_SHOWN = 40


def evaluate(
    paths: Sequence[Path],
    config: Config,
    source: str = "table",
    game: str | None = None,
    agent: str | None = None,
) -> FullReport:
    """`game` and `agent` stand for those of records that name none."""
    catalog, sampler = Catalog(config), WindowSampler(config.seed)
    summarizer = Summarizer(catalog, is_live=False)
    report, results = run_stages(
        read_paths(paths, source, config, game, agent), config, sampler.add
    )
    made_by = provenance(list_files(paths, source), config, source=source, game=game, agent=agent)
    explained = explain(report, results, sampler, config)
    return FullReport(report, summarizer.summarize_leaders(results), explained, made_by, catalog)


def compare(
    candidate: str,
    baseline: str,
    paths: Sequence[Path],
    config: Config,
    source: str = "table",
    game: str | None = None,
    agent: str | None = None,
    *,
    primary: str | None = None,
    guardrails: Sequence[str] = (),
    unit: Unit | None = None,
) -> ComparisonReport:
    """On each game that both played. Settings that are not given come from the config."""
    if candidate == baseline:
        raise GhStreamError(f"A and B are both {candidate!r}: name two different agents")
    rules = [
        replace(
            rule,
            primary=primary or rule.primary,
            guardrails=[*guardrails, *rule.guardrails],
            unit=unit or rule.unit,
        )
        for rule in (*config.comparisons, ComparisonConfig())
        if fits(candidate, rule.agent) and rule.baseline in (None, baseline)
    ]
    Summarizer(Catalog(config))  # refuses a wrong name in any of the config's comparisons
    summarizer = Summarizer(Catalog(replace(config, comparisons=rules)), is_live=False)
    report, results = run_stages(read_paths(paths, source, config, game, agent), config)
    names, summary = (candidate, baseline), Summary()
    played = [_games_of(name, results) for name in names]
    if not played[0] & played[1]:
        raise GhStreamError(
            f"{candidate!r} played {sorted(played[0])} and {baseline!r} played "
            f"{sorted(played[1])}: they have no game in common"
        )
    for name in sorted(played[0] & played[1]):
        analysis = summarizer.analysis(results, name)
        rule = next(rule for rule in rules if fits(name, rule.game))
        comparison, feedback = analysis.compare(*names, rule)
        summary.comparisons.append(comparison)
        summary.drops.extend(analysis.drops(agents=list(names)))
        summary.self_play.extend(filter(None, [analysis.self_play]))
        summary.feedback.extend(filter(None, [feedback]))
    skipped = [
        f"Skipped, as only {name} played: {_listed(own - other)}."
        for name, own, other in zip(names, played, reversed(played), strict=True)
        if own - other
    ]
    return ComparisonReport(summary, report.input, [*skipped, *report.warnings])


def _games_of(name: str, results: Results) -> set[str]:
    """Those that the agent played, or has a result in as someone's opponent."""
    games = {game for game, agent in results.versions if agent == name}
    for game in {game for game, _ in results.versions} - games:
        episodes = results.episodes(game)
        if (episodes.points[episodes.opponent == name] >= 0).any():
            games.add(game)
    if not games:
        agents = _listed({agent for _, agent in results.versions})
        raise GhStreamError(f"the files have no agent {name!r}. Agents: {agents}")
    return games


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return (", ".join(map(repr, sorted(names)[:_NAMES_SHOWN])) or "none") + more
