"""A reflex game with a known answer, for the report's findings."""

import numpy as np

from gh_stream.analysis import Summarizer
from gh_stream.analysis.findings import WindowSampler, explain
from gh_stream.config.loading import parse_config
from gh_stream.outputs.full_report import FullReport
from gh_stream.outputs.provenance import provenance
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame, pack_columns
from gh_stream.records.identity import EpisodeKey
from gh_stream.runtime.offline import run_stages
from gh_stream.runtime.replay import finished_matches
from gh_stream.scoring.catalog import Catalog

REWARDS = [
    {"name": "short", "length": 20, "stride": 10, "metrics": ["reward_rate"]},
    {"name": "long", "length": "full", "metrics": ["win_rate"]},
]


def frame(match, rewards, agent="a", won=None, first_step=0, **others):
    columns, buffers = pack_columns({"reward": np.asarray(rewards, float), **others})
    return Frame(
        EpisodeKey("game", "", str(match), agent, str(match)),
        np.arange(first_step, first_step + len(rewards)).tobytes(),
        columns,
        buffers,
        outcome=None if won is None else "win" if won else "loss",
        end="terminated",
    )


def full_report(frames, horizons=REWARDS, max_windows=100_000, batches=None):
    config = parse_config(horizons)
    sampler = WindowSampler(Catalog(config), max_windows)
    report, results = run_stages(batches or [Envelope(list(frames))], config, sampler.add)
    summary = Summarizer(Catalog(config), is_live=False).summarize_leaders(results)
    explained = explain(report, results, sampler, config)
    made_by, matches = provenance([], config), finished_matches(list, config, results, summary)
    return FullReport(report, summary, explained, made_by, Catalog(config), results, matches)


def details_of(full, metric="reward_rate", agent="a"):
    (details,) = (d for d in full.explained if (d.metric, d.agent) == (metric, agent))
    return details


def reflex_steps(rng, agent, match, tires_at=None, steps=300):
    """A light comes on every 12 steps. The agent answers after 1 or 2, or 5 to 7 once tired."""
    played, action, due = [], 0, None
    for step in range(steps):
        lit = step % 12 == 1
        if lit:
            tired = tires_at is not None and step >= tires_at
            due = step + (rng.randint(5, 7) if tired else rng.randint(1, 2))
        action ^= step == due
        record = {"game": "reflex", "agent": agent, "match_id": f"{agent}-{match}", "step_id": step}
        record |= {"action": action, "reward": rng.gauss(1, 1)}
        played.append(record | ({"event_flag": "light"} if lit else {}))
    played[-1] |= {"terminated": True, "outcome": rng.choice(["win", "loss"])}
    return played
