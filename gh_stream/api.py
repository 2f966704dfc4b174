"""Evaluate finished logs, and compare two agents in them. The commands call these too."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from gh_stream.analysis import Summarizer, Summary
from gh_stream.analysis.checkpoint_names import fits
from gh_stream.analysis.deciding import check_names
from gh_stream.analysis.findings import WindowSampler
from gh_stream.analysis.findings.row_details import RowDetails
from gh_stream.analysis.gate import gate_result
from gh_stream.analysis.league import League
from gh_stream.analysis.sliced_comparison import compare_slices
from gh_stream.analysis.suite import suite_of
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.config import Config
from gh_stream.config.comparisons import ComparisonConfig, Unit
from gh_stream.config.loading import load_config, parse_config
from gh_stream.errors import GhStreamError
from gh_stream.outputs.comparison import ComparisonReport
from gh_stream.outputs.evaluation import Evaluation
from gh_stream.outputs.full_report import FullReport
from gh_stream.outputs.gate_report import GateReport
from gh_stream.outputs.match.finished import FinishedMatches
from gh_stream.outputs.provenance import provenance
from gh_stream.outputs.row_tables import input_losses
from gh_stream.records.figures import Report
from gh_stream.records.notes import Note
from gh_stream.records.scores import Scores
from gh_stream.results import Reporter, Results
from gh_stream.results.selection import Selection, Time, Where
from gh_stream.runtime.logs import Logs
from gh_stream.runtime.offline import run_stages
from gh_stream.runtime.replica import Replica
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.gate import Gate

if TYPE_CHECKING:
    import pyarrow as pa

# A path, several paths, or a table: Arrow's, or a DataFrame of pandas or Polars.
Data = Any
ConfigLike = Config | Mapping[str, Any] | str | PathLike[str] | None

_NAMES_SHOWN = 40


def evaluate(
    data: Data,
    config: ConfigLike = None,
    source: str = "table",
    by: str | Sequence[str] = (),
    *,
    game: str | None = None,
    agent: str | None = None,
    since: Time = None,
    until: Time = None,
    where: Where = (),
    in_order: bool = False,
    encoding: str | None = None,
    keep_windows: bool = True,
) -> Evaluation:
    """Score finished play, as `gh-stream report` does.

    `data` is a path, a list of paths, an Arrow table, or a pandas or Polars DataFrame. `config` is
    the path of a config file, or what it would hold as a dict. `by` names labels to slice by.
    `game` and `agent` stand for those of records that name none. Without `keep_windows`, a large
    log takes less memory, and the result has no `windows` or `decisions`.

    `since` and `until` select matches by time, and `where` by labels, as in `{"map": "dust"}`.
    `in_order` says that records with no times are in the order of play. `encoding` is that of text
    files, if it is not UTF-8.
    """
    config = _config(config, by)
    catalog = Catalog(config)
    sampler, summarizer, kept = WindowSampler(catalog), Summarizer(catalog, is_live=False), []

    def on_scores(scores: Scores) -> None:
        sampler.add(scores)
        if keep_windows:
            kept.append(scores)

    selection = Selection.of(since, until, where)
    logs = Logs(_paths_or_table(data, source), source, game, agent, selection, in_order, encoding)
    report, results = run_stages(logs.read(config), config, on_scores, selection)
    summary = summarizer.summarize_leaders(results)
    full = logs.full_report(catalog, sampler, results, report, summary)
    return Evaluation(full, catalog, kept if keep_windows else None)


def compare(
    candidate: str,
    baseline: str,
    data: Data,
    config: ConfigLike = None,
    source: str = "table",
    by: str | Sequence[str] = (),
    *,
    game: str | None = None,
    agent: str | None = None,
    primary: str | None = None,
    guardrails: str | Sequence[str] = (),
    unit: Unit | None = None,
    since: Time = None,
    until: Time = None,
    where: Where = (),
    in_order: bool = False,
    encoding: str | None = None,
) -> ComparisonReport:
    """Is the candidate better than the baseline, on each game that both played?

    The arguments are those of `evaluate` and of `gh-stream compare`. Settings that are not given
    come from the config.
    """
    names, config = _two(candidate, baseline), _config(config, by)
    catalog = _catalog_for(names, config, primary, guardrails, unit)
    selection = Selection.of(since, until, where)
    logs = Logs(_paths_or_table(data, source), source, game, agent, selection, in_order, encoding)
    sampler, unsliced = WindowSampler(catalog), replace(config, slices=[])
    report, results = run_stages(logs.read(config), unsliced, sampler.add, selection)
    full_report = partial(logs.full_report, catalog, sampler, results)
    return _comparison(names, Summarizer(catalog, is_live=False), report, results, full_report)


def evaluate_replica(replica: Replica, selection: Selection | None) -> Evaluation:
    """As `evaluate`, of a live evaluator's table. Steps and windows stay with the evaluator."""
    results, config, report = replica.results().selected(selection), replica.config, replica.report
    catalog = Catalog(config)
    if selection:
        report = replace(report, rows=Reporter(config).report(results).rows)
    summary = Summarizer(catalog).summarize_leaders(results)
    return Evaluation(_replica_report(catalog, results, report, summary), catalog, None)


def _replica_report(
    catalog: Catalog, results: Results, report: Report, summary: Summary
) -> FullReport:
    explained = [
        RowDetails(game=row.game, agent=row.agent, horizon=row.horizon, metric=row.metric)
        for row in report.rows
        if row.is_overall
    ]
    made_by = provenance([], catalog.config, results.selection)
    matches = FinishedMatches(results, lambda _: {}, {}, {})
    return FullReport(report, summary, explained, made_by, catalog, results, matches)


def compare_replica(
    candidate: str,
    baseline: str,
    replica: Replica,
    selection: Selection | None,
    primary: str | None,
    guardrails: str | Sequence[str],
    unit: Unit | None,
) -> ComparisonReport:
    """As `compare`, of a live evaluator's table, whichever agents the evaluator follows."""
    names, results = _two(candidate, baseline), replica.results().selected(selection)
    watch = replace(replica.config.watch, agents_per_game=max(len(results.versions), 2))
    catalog = _catalog_for(names, replace(replica.config, watch=watch), primary, guardrails, unit)
    full_report = partial(_replica_report, catalog, results)
    return _comparison(names, Summarizer(catalog), replica.report, results, full_report)


def _comparison(
    names: tuple[str, str],
    summarizer: Summarizer,
    report: Report,
    results: Results,
    full_report: Callable[[Report, Summary], FullReport],
) -> ComparisonReport:
    games, warnings = _common_games(names, results)
    summary, slices, pairs = Summary(), [], []
    for name in games:
        analysis = summarizer.analysis(results, name)
        rule = analysis.league.rules[0]
        comparison, feedback = analysis.compare(*names, rule)
        summary.comparisons.append(comparison)
        summary.drops.extend(analysis.drops(agents=list(names)))
        summary.shifts.extend(analysis.shifts())
        summary.shares.extend(analysis.shares())
        if board := analysis.leaderboard:
            places = [place for place in board.places if place.agent in names]
            summary.leaderboards.append(replace(board, places=places, subjects=names, pooled=0))
        summary.self_play.extend(filter(None, [analysis.self_play]))
        summary.feedback.extend(filter(None, [feedback]))
        summary.win_chances.extend(filter(None, [analysis.win_chance]))
        if analysis.league.config.slices:
            compared, left_out = compare_slices(analysis.league, names, rule, analysis.ratings)
            slices += compared
            warnings += left_out
        if len(games) > 1:
            pairs.append(analysis.head_to_head(*names, rule))
    notes = [*(Note(text, kind="figures") for text in warnings), *report.notes]
    rows = [row for row in report.rows if row.game in games and row.agent in names]
    of_the_two = partial(full_report, replace(report, rows=rows, notes=notes), summary)
    return ComparisonReport(summary, report.input, notes, of_the_two, slices, suite_of(pairs))


def run_gate(
    gate: Gate,
    candidate: str,
    baseline: str,
    paths: Sequence[Path],
    config: Config,
    source: str = "table",
    *,
    game: str | None = None,
    agent: str | None = None,
    primary: str | None = None,
    since: Time = None,
    until: Time = None,
    where: Where = (),
    in_order: bool = False,
    encoding: str | None = None,
) -> GateReport:
    """Give the gate every game that the two played against each other."""
    names, selection = _two(candidate, baseline), Selection.of(since, until, where)
    catalog = _catalog_for(names, config, primary)
    check_names(catalog)
    logs = Logs(list(paths), source, game, agent, selection, in_order, encoding)
    report, results = run_stages(logs.read(config), config, selection=selection)

    met = {}
    for name in _common_games(names, results)[0]:
        episodes = results.whole_matches(name)
        league = League(name, episodes, catalog, None, results.is_in_order, selection)
        if found := gate_result(gate, HeadToHead(league, *names, league.rules[0])):
            met[name] = found
    if not met:
        raise GhStreamError(
            f"the files have no result of {candidate!r} against {baseline!r}. For agents that "
            "did not play each other, use `gh-stream compare`"
        )
    if len(met) > 1 and game not in met:
        raise GhStreamError(f"they met in {_listed(met)}: choose one with --game")
    result = met[game] if game in met else next(iter(met.values()))
    warnings = [*input_losses(report.input), *result.notes, *report.warnings]
    return GateReport(*names, gate, result, warnings)


def _catalog_for(
    names: tuple[str, str],
    config: Config,
    primary: str | None,
    guardrails: str | Sequence[str] = (),
    unit: Unit | None = None,
) -> Catalog:
    """With only the comparisons that fit these two, and with what was given in place of theirs."""
    if unit not in (None, "match", "run"):
        raise GhStreamError(f"unit is 'match' or 'run', not {unit!r}")
    check_names(Catalog(config))
    rules = [
        replace(
            rule,
            primary=primary or rule.primary,
            guardrails=[*_names(guardrails), *rule.guardrails],
            unit=unit or rule.unit,
        )
        for rule in (*config.comparisons, ComparisonConfig())
        if fits(names[0], rule.agent) and rule.baseline in (None, names[1])
    ]
    return Catalog(replace(config, comparisons=rules))


def _config(given: ConfigLike, by: str | Sequence[str]) -> Config:
    if given is None or isinstance(given, str | PathLike):
        given = load_config(None if given is None else Path(given))
    config = given if isinstance(given, Config) else parse_config(given)
    if names := _names(by):
        return replace(config, slices=parse_config({"slices": names}).slices)
    return config


def _names(given: str | Sequence[str]) -> list[str]:
    """From a list, or from text with commas."""
    names = given.split(",") if isinstance(given, str) else given
    return list(dict.fromkeys(filter(None, (str(name).strip() for name in names))))


def _two(candidate: str, baseline: str) -> tuple[str, str]:
    if candidate == baseline:
        raise GhStreamError(f"A and B are both {candidate!r}: name two different agents")
    return candidate, baseline


def _paths_or_table(data: Data, source: str) -> "list[Path] | pa.Table":
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        if source != "table":
            raise GhStreamError(f"source={source!r} reads files, and this is a table")
        try:
            if any(getattr(getattr(data, "index", None), "names", ())):
                data = data.reset_index()  # Arrow keeps no column for some of pandas's indexes
            # Polars would otherwise give its text as views, which few Arrow functions take.
            table = pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data)
        except (pa.ArrowException, ValueError) as error:
            raise GhStreamError(f"the table has no Arrow form: {error}") from None
        if not len(table):
            raise GhStreamError("the table has no rows")
        return table
    try:
        paths = [Path(data)] if isinstance(data, str | PathLike) else list(map(Path, data))
    except TypeError:
        raise GhStreamError(
            "data is a path, a list of paths, an Arrow table or a DataFrame. For a list of "
            "records, pass pyarrow.Table.from_pylist(records)"
        ) from None
    if not paths:
        raise GhStreamError("no path was given")
    return paths


def _common_games(names: tuple[str, str], results: Results) -> tuple[list[str], list[str]]:
    """With warnings of the games that only one of the two played."""
    played = [_games_of(name, results) for name in names]
    if not played[0] & played[1]:
        raise GhStreamError(
            f"{names[0]!r} played {sorted(played[0])} and {names[1]!r} played "
            f"{sorted(played[1])}: they have no game in common"
        )
    skipped = [
        f"Skipped, as only {name} played: {_listed(own - other)}."
        for name, own, other in zip(names, played, reversed(played), strict=True)
        if own - other
    ]
    return sorted(played[0] & played[1]), skipped


def _games_of(name: str, results: Results) -> set[str]:
    """Those that the agent played, or is named in as someone's opponent."""
    games = {game for game, agent in results.versions if agent == name}
    for game in set(results.games) - games:
        if (results.episodes(game).opponent == name).any():
            games.add(game)
    if not games:
        agents = _listed({agent for _, agent in results.versions})
        raise GhStreamError(f"the files have no agent {name!r}. Agents: {agents}")
    return games


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return (", ".join(map(repr, sorted(names)[:_NAMES_SHOWN])) or "none") + more
