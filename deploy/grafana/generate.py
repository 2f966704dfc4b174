"""Write the dashboards. Edit this file, and not the JSON.

Example:
  python deploy/grafana/generate.py
"""

import sys
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row
from grafana_foundation_sdk.builders.table import Panel
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from parts import band, choice, estimate, lines, listing, live_page, number, page, quantiles, rate

GAME = 'game="$game"'
AGENT = f'{GAME}, agent=~"$agent"'
CHOSEN = 'horizon="$horizon", metric="$metric"'
OF_GAME = "?game=${game:percentencode}"
OF_AGENT = OF_GAME + "&agent=${agent:percentencode}"

# Of the default horizons. The `horizon` and `metric` variables reach all the others.
HEADLINES = [
    ("short", "reward_rate", "suffix: /step"),
    ("short", "decision_entropy", "suffix: nats"),
    ("mid", "sequence_coherence", "percentunit"),
    ("mid", "idle_ratio", "percentunit"),
    ("long", "win_rate", "percentunit"),
    ("long", "episode_return", "short"),
]


def agents() -> Dashboard:
    chosen = f"{AGENT}, {CHOSEN}"
    sizes = {size: f"gh_stream_score_{size}{{{chosen}}}" for size in ("matches", "windows")}
    live = (
        page("agents", "Agents", OF_GAME)
        .with_variable(choice("game", "gh_stream_score"))
        .with_variable(choice("agent", f"gh_stream_score{{{GAME}}}", many=True))
        .with_variable(choice("horizon", f"gh_stream_score{{{GAME}}}"))
        .with_variable(choice("metric", f'gh_stream_score{{{GAME}, horizon="$horizon"}}'))
        .with_panel(
            listing(
                "Verdicts",
                "agent, baseline, verdict",
                {"": f"gh_stream_comparison_verdict{{{AGENT}}}"},
                "From confidence sequences: safe to act on whenever you look.",
            )
        )
        .with_panel(
            listing(
                "Drops",
                "agent, horizon, metric, first",
                {"": f"gh_stream_drop{{{AGENT}}} == 1"},
                "Metrics that have fallen from the agent's own earlier level.",
            )
        )
        .with_panel(
            listing(
                "$horizon $metric",
                "agent",
                estimate("mean", "gh_stream_score", chosen) | sizes,
                "Over each agent's rolling matches. Intervals describe; verdicts decide.",
            )
        )
        .with_panel(
            listing(
                "$horizon $metric, minus the baseline's",
                "agent, baseline",
                estimate("difference", "gh_stream_difference", chosen),
            )
        )
        .with_row(Row("$agent").repeat("agent"))
    )
    for horizon, metric, unit in [("$horizon", "$metric", "short"), *HEADLINES]:
        labels = f'{AGENT}, horizon="{horizon}", metric="{metric}"'
        panel = band(f"{horizon} {metric}", unit, "gh_stream_score", labels)
        live.with_panel(panel.span(6).height(6).links([live_page(OF_AGENT)]))
    matches = {"{{horizon}}": f"max by (horizon) (gh_stream_score_matches{{{AGENT}}})"}
    return live.with_panel(lines("Matches behind these", "short", matches).span(6).height(6))


def canary() -> Dashboard:
    """It needs no more than results. Its metrics are whichever the two agents have."""
    pair = f'{GAME}, agent="$agent", baseline="$baseline"'
    both = f'{GAME}, agent=~"$agent|$baseline"'
    compared = "gh_stream_comparison_verdict"
    means = {"{{agent}}": f'max by (agent) (gh_stream_score{{{both}, metric="$metric"}})'}
    played = {"{{agent}}": f"3600 * {rate(f'gh_stream_matches_total{{{both}}}', 'agent')}"}
    share = {
        "share": f"max(gh_stream_share{{{pair}}})",
        "expected": f"max(gh_stream_share_expected{{{pair}}})",
    }
    return (
        page("canary", "Canary", OF_AGENT)
        .time("now-24h", "now")
        .with_variable(choice("game", compared))
        .with_variable(choice("agent", f"{compared}{{{GAME}}}"))
        .with_variable(choice("baseline", f'{compared}{{{GAME}, agent="$agent"}}'))
        .with_variable(choice("metric", f"gh_stream_difference{{{pair}}}"))
        .with_panel(
            listing(
                "Verdict",
                "verdict, decided_by, unit",
                {
                    "rests on": f"gh_stream_comparison_units{{{pair}}} "
                    f"* on (game, agent, baseline) group_left (verdict) {compared}{{{pair}}}"
                },
                "From a confidence sequence: safe to act on whenever you look.",
            )
        )
        .with_panel(
            listing(
                "Each metric, minus the baseline's",
                "horizon, metric",
                estimate("difference", "gh_stream_difference", pair),
                "Event rates and unfinished_rate are here too, where the game has them.",
            )
        )
        .with_panel(lines("$metric", "short", means, "What moves both is a shift in the game."))
        .with_panel(
            band(
                "$metric, minus the baseline's",
                "short",
                "gh_stream_difference",
                f'{pair}, metric="$metric"',
            )
        )
        .with_panel(lines("Matches", "suffix: /h", played))
        .with_panel(lines("Share of the matches", "percentunit", share, "With `expected_share`."))
        .with_panel(_changes("Drops", "drop", "agent, horizon, metric", both).span(8))
        .with_panel(_changes("The latest shift", "shift", "horizon, metric", GAME).span(8))
    )


def _changes(title: str, kind: str, by: str, labels: str) -> Panel:
    columns = {
        name: f"gh_stream_{kind}_{name}{{{labels}}}" for name in ("before", "after", "matches")
    }
    return listing(title, by, columns | {"active": f"gh_stream_{kind}{{{labels}}}"})


def slices() -> Dashboard:
    own = f'{GAME}, agent="$agent"'
    chosen = f'{own}, metric="$metric"'
    scores = {"{{slice}}": f"max by (slice) (gh_stream_slice_score{{{chosen}}})"}
    weak = {name: f"gh_stream_weak_slice_{name}{{{GAME}}}" for name in ("score", "elsewhere")}
    balance = {
        "score": f"gh_stream_imbalance{{{GAME}}}",
        "game's mean": f"gh_stream_imbalance_overall{{{GAME}}}",
        "matches": f"gh_stream_imbalance_matches{{{GAME}}}",
    }
    return (
        page("slices", "Slices", OF_AGENT)
        .time("now-24h", "now")
        .with_variable(choice("game", "gh_stream_matches_total"))
        .with_variable(choice("agent", f"gh_stream_slice_score{{{GAME}}}"))
        .with_variable(choice("metric", f"gh_stream_slice_score{{{own}}}"))
        .with_panel(
            listing("Weak slices", "agent, slice, metric", weak, "Of the config's `slices`.")
        )
        .with_panel(listing("Out of balance", "label, value", balance, "Of `watch.balance`."))
        .with_panel(
            listing(
                "$metric of $agent",
                "slice",
                estimate("mean", "gh_stream_slice_score", chosen)
                | {"matches": f"gh_stream_slice_matches{{{chosen}}}"},
                "Over the agent's rolling matches.",
            )
        )
        .with_panel(lines("$metric by slice", "short", scores).span(12))
    )


def self_play() -> Dashboard:
    forgetting = {"{{agent}}": f"max by (agent) (gh_stream_forgetting{{{AGENT}}})"}
    return (
        page("self-play", "Self-play", OF_GAME)
        .with_variable(choice("game", "gh_stream_rating"))
        .with_variable(choice("agent", f"gh_stream_rating{{{GAME}}}", many=True))
        .with_panel(
            listing(
                "Ratings",
                "agent, group",
                estimate("Elo", "gh_stream_rating", AGENT),
                "Ratings compare only within a group: agents that matches link.",
            ).decimals(0)
        )
        .with_panel(
            listing(
                "Matchups",
                "agent, opponent",
                estimate("score", "gh_stream_matchup", AGENT),
                "The agent's share of the points. A draw is half a win.",
            ).unit("percentunit")
        )
        .with_panel(lines("Cycles", "short", {"cycles": f"max(gh_stream_cycles{{{GAME}}})"}))
        .with_panel(lines("Older checkpoints that it loses to", "short", forgetting))
        .with_panel(
            listing(
                "Standing against the baseline",
                "agent, baseline, horizon",
                estimate("standing", "gh_stream_standing", AGENT)
                | {"loss weight": f"gh_stream_loss_weight{{{AGENT}}}"},
                "0.5 is level with the baseline.",
            ).span(8)
        )
        .with_panel(
            band("$agent", "suffix: Elo", "gh_stream_rating", AGENT)
            .span(24)
            .repeat("agent")
            .repeat_direction("h")
            .max_per_row(4)
            .links([live_page(OF_AGENT)])
        )
    )


def judge() -> Dashboard:
    def share(counter: str) -> str:
        return f"max({counter}) / max(gh_stream_decisions_total)"

    judged = 'gh_stream_judged_decisions_total{tier="%s"}'
    decisions = f'{AGENT}, horizon="decision"'
    flags = {"{{flag}}": rate("gh_stream_risk_flags_total", "flag")}
    calls = {"{{tier}} {{result}}": rate("gh_stream_judge_calls_total", "tier, result")}
    tokens = {"{{tier}} {{kind}}": rate("gh_stream_judge_tokens_total", "tier, kind")}
    queue = {
        "waiting": "max(gh_stream_judge_backlog_decisions)",
        "calls under way": "sum(gh_stream_judge_calls_in_flight)",
    }
    agreement = {
        "agreement within a panel": "max(gh_stream_panel_agreement)",
        "distance of judge from rules": "max(gh_stream_rule_disagreement)",
    }
    return (
        page("judge", "Judge", OF_GAME)
        .with_variable(choice("game", 'gh_stream_score{horizon="decision"}'))
        .with_variable(choice("agent", f'gh_stream_score{{{GAME}, horizon="decision"}}', many=True))
        .with_panel(number("Decisions", "short", "max(gh_stream_decisions_total)", "Of all games."))
        .with_panel(
            number("Ambiguous", "percentunit", share("gh_stream_ambiguous_decisions_total"))
        )
        .with_panel(number("Light judge", "percentunit", share(judged % "light")))
        .with_panel(number("Panel", "percentunit", share(judged % "panel")))
        .with_panel(number("Failed", "short", "max(gh_stream_judge_failed_decisions_total)"))
        .with_panel(number("Without roles", "short", "max(gh_stream_unscored_decisions_total)"))
        .with_panel(lines("Backlog", "short", queue))
        .with_panel(lines("Calls", "reqps", calls))
        .with_panel(lines("Time to a reply", "s", quantiles("gh_stream_judge_call_seconds")))
        .with_panel(lines("Tokens", "suffix: /s", tokens))
        .with_panel(lines("Agreement", "percentunit", agreement))
        .with_panel(lines("Risk flags", "suffix: /s", flags))
        .with_panel(
            listing(
                "Decision scores",
                "agent, metric",
                estimate("mean", "gh_stream_score", decisions)
                | {"decisions": f"gh_stream_score_windows{{{decisions}}}"},
            ).span(24)
        )
    )


def pipeline() -> Dashboard:
    def recently(counter: str) -> str:
        return f"sum(increase({counter}[$__range]))"

    job = '{job="gh-stream"}'
    staleness = "time() - max(gh_stream_last_data_timestamp_seconds)"
    scored = {name: rate(f"gh_stream_{name}_total") for name in ("steps", "decisions", "episodes")}
    lag = {"{{topic}} {{partition}}": "max by (topic, partition) (gh_stream_lag_messages)"}
    faults = ("dead_letters", "dropped_steps", "late_records", "duplicates", "non_finite_steps")
    trouble = {name: rate(f"gh_stream_{name}_total") for name in (*faults, "clock_reversals")}
    trouble["expired_messages"] = rate("gh_stream_expired_messages_total")
    episodes = {state: f"max(gh_stream_{state}_episodes)" for state in ("open", "abandoned")}
    posts = {"{{status}}": rate("gh_stream_posts_total", "status")}
    cpu = {"{{instance}}": rate(f"process_cpu_seconds_total{job}", "instance")}
    memory = {"{{instance}}": f"process_resident_memory_bytes{job}"}
    return (
        page("pipeline", "Pipeline")
        .with_panel(number("Processes up", "short", f"sum(up{job})"))
        .with_panel(number("Aggregators", "short", "count(gh_stream_steps_total)", "Must be 1."))
        .with_panel(number("Since the last data", "s", staleness))
        .with_panel(number("Steps", "short", recently("gh_stream_steps_total")))
        .with_panel(number("Rejected", "short", recently("gh_stream_dead_letters_total")))
        .with_panel(number("Dropped", "short", recently("gh_stream_dropped_steps_total")))
        .with_panel(lines("Scored", "suffix: /s", scored))
        .with_panel(lines("Lag", "suffix: messages", lag))
        .with_panel(lines("From step to metric", "s", quantiles("gh_stream_step_delay_seconds")))
        .with_panel(lines("Trouble with input", "suffix: /s", trouble))
        .with_panel(lines("Episodes", "short", episodes))
        .with_panel(lines("POSTs, by status", "reqps", posts))
        .with_panel(lines("CPU", "percentunit", cpu, "Of one core.").span(12))
        .with_panel(lines("Memory", "bytes", memory).span(12))
    )


def write_all(folder: Path) -> None:
    encoder = JSONEncoder(sort_keys=True, indent=1)
    for make in (agents, canary, slices, self_play, judge, pipeline):
        path = folder / f"{make.__name__.replace('_', '-')}.json"
        live = make().build()
        for panel_id, panel in enumerate(live.panels or [], 1):
            panel.id_val = panel_id
        path.write_text(encoder.encode(live) + "\n")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "dashboards")
