import yaml

from tests.support.prometheus import promtool
from tests.support.services import ROOT

FOLDER = ROOT / "deploy" / "prometheus"
RULES = [
    r for g in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"] for r in g["rules"]
]


def series(name, values, **labels):
    """A sample a minute for half an hour. A number stands for a constant."""
    spelled = ",".join(f'{label}="{value}"' for label, value in labels.items())
    prefix = "" if name == "up" else "gh_stream_"
    values = values if isinstance(values, str) else f"{values}+0x30"
    return {"series": f"{prefix}{name}{{{spelled}}}", "values": values}


def of(metric, name, values, **labels):
    return series(name, values, game="g", agent="a", horizon="h", metric=metric, **labels)


def compared(verdict, configured):
    labels = {"game": "g", "agent": "a", "baseline": "b", "configured": configured}
    return [series("comparison_verdict", 1, verdict=verdict, **labels)]


def crashing(rate):
    labels = {"game": "g", "agent": "a", "baseline": "b"}
    return [series("crashing", rate, **labels), series("crashing_baseline", 0.02, **labels)]


def entropy_against_baseline(mean, verdict):
    """The baseline's is 1."""
    return [
        of("decision_entropy", "score", mean),
        of("decision_entropy", "difference", mean - 1, baseline="b"),
        of("decision_entropy", "verdict", 1, baseline="b", verdict=verdict),
    ]


def entropy_falling_to(mean):
    ends = {"score": 0, "score_lower": -0.05, "score_upper": 0.05}
    return [of("decision_entropy", n, f"{1 + d}+0x10 {mean + d}+0x20") for n, d in ends.items()]


def idle(mean, *evidence):
    return [
        of("idle_ratio", "score", mean),
        of("idle_ratio", "score_lower", mean - 0.05),
        *evidence,
    ]


def calls(answered, unavailable):
    results = {"answered": answered, "unavailable": unavailable}
    return [series("judge_calls_total", f"0+{n}x30", result=name) for name, n in results.items()]


FIRING = 'count(ALERTS{alertname="%s", alertstate="firing"}) or vector(0)'
RISING, RISEN_LONG_AGO = "0+1x30", "0 9+0x29"
LOSSES = ("dropped_steps_total", "late_records_total", "expired_messages_total")
# For each alert: the inputs that must fire it, and those that must not.
CASES = {
    "AgentRegressed": (
        [compared("worse", "true")],
        [compared("worse", "false"), compared("undecided", "true"), compared("better", "true")],
    ),
    "AgentDropped": (
        [[of("win_rate", "drop", 1, first="true"), of("episode_return", "drop", 1, first="false")]],
        [[of("win_rate", "drop", "1+0x20 0+0x10", first="true")]],
    ),
    "AgentCrashing": (
        [crashing(0.2), crashing(0.2) + compared("worse", "false")],
        [crashing(0.025), crashing(0.2) + compared("worse", "true")],
    ),
    "GameShifted": ([[series("shift", 1, game="g")]], [[series("shift", 0, game="g")]]),
    "CanaryShareOff": (
        [[series("share", 0), series("share_strays", 1)]],
        [[series("share", 0.09), series("share_strays", 0)]],
    ),
    "ComparisonStalled": (
        [[series("comparison_stalled", 1, reason="no_metric")]],
        [[series("comparison_stalled", "_x25 1+0x5", reason="no_metric")]],
    ),
    "OutOfBalance": ([[series("imbalance", 0.76, label="hero", value="bard")]], [[]]),
    "WeakSlice": ([[series("weak_slice_score", 0, slice="map=dust")]], [[]]),
    "EntropyCollapse": (
        [entropy_against_baseline(0.24, "different"), entropy_falling_to(0.1)],
        [
            entropy_against_baseline(0.26, "different"),
            entropy_against_baseline(0.1, "undecided"),
            entropy_falling_to(0.22),
        ],
    ),
    "AgentIdling": (
        [
            idle(0.99),
            idle(0.6, of("idle_ratio", "drop", 1, first="false")),
            idle(0.6, of("idle_ratio", "verdict", 1, baseline="b", verdict="worse")),
        ],
        [idle(0.6, of("idle_ratio", "drop", 0)), idle(0.3, of("idle_ratio", "drop", 1))],
    ),
    "SelfPlayCycle": ([[series("cycles", 1, game="g")]], [[series("cycles", 0, game="g")]]),
    "AgentForgetting": ([[series("forgetting", 2)]], [[series("forgetting", 0)]]),
    "WorkerDown": (
        [[series("up", "1+0x25 0+0x5", job="gh-stream")]],
        [[series("up", "1+0x29 0", job="gh-stream")], [series("up", 0, job="another")]],
    ),
    "NoAggregator": (
        [[series("steps_total", "5+0x20 stale")]],
        [
            [
                series("steps_total", "5+0x20 stale", instance="old"),
                series("steps_total", "_x22 5+0x8", instance="new"),
            ]
        ],
    ),
    "NoData": (
        [[series("last_data_timestamp_seconds", 1100)]],
        [[series("last_data_timestamp_seconds", "0+60x30")], []],
    ),
    "LagGrowing": (
        [[series("lag_messages", values, topic="steps")] for values in ("0+100x30", 900)],
        [
            [series("lag_messages", "9000-250x30", topic="steps")],
            [series("lag_messages", 40, topic="steps")],
            [series("lag_messages", "0+100x30", topic="gh-stream-reviews")],
        ],
    ),
    "InputLost": (
        [[series(name, RISING if name == lost else 0) for name in LOSSES] for lost in LOSSES],
        [[series(name, RISEN_LONG_AGO) for name in LOSSES]],
    ),
    "InputRejected": (
        [[series("dead_letters_total", RISING)]],
        [[series("dead_letters_total", RISEN_LONG_AGO)]],
    ),
    "InputRefused": (
        [[series("posts_total", RISING, status=507)]],
        [
            [
                series("posts_total", RISING, status=200),
                series("posts_total", "0+0x28 5 5", status=429),
            ]
        ],
    ),
    "ClusterMisconfigured": (
        [[series("cluster_warning", 1, kind="mixed_configs")]],
        [[series("cluster_warning", "0+0x24 1+0x5", kind="mixed_configs")]],
    ),
    "TooManyAgents": (
        [[series("agents_short_of_memory", n), series("agents_unwatched", 9 - n)] for n in (0, 9)],
        [[series("agents_short_of_memory", 0), series("agents_unwatched", 0)]],
    ),
    "JudgeFailing": ([calls(1, 3)], [calls(9, 1), calls(0, 0)]),
    "JudgeBacklog": (
        [[series("judge_backlog_decisions", 500)]],
        [[series("judge_backlog_decisions", "0+0x20 500+0x10")]],
    ),
}


def test_each_alert_fires_and_stays_quiet(tmp_path):
    assert list(CASES) == [rule["alert"] for rule in RULES]
    tests = [
        {
            "name": f"{alert}, expected {count} times",
            "interval": "1m",
            "input_series": inputs,
            "promql_expr_test": [
                {
                    "expr": FIRING % alert,
                    "eval_time": "30m",
                    "exp_samples": [{"labels": "{}", "value": count}],
                }
            ],
        }
        for alert, cases in CASES.items()
        for count, scenarios in zip((1, 0), cases, strict=True)
        for inputs in scenarios
    ]
    path = tmp_path / "test.yml"
    path.write_text(yaml.safe_dump({"rule_files": [str(FOLDER / "alerts.yml")], "tests": tests}))
    promtool("test", "rules", path)
    promtool("check", "config", FOLDER / "prometheus.yml")


def test_each_alert_has_a_severity_a_summary_and_an_entry_in_the_runbook():
    runbook = (ROOT / "docs" / "alerts.md").read_text()
    for rule in RULES:
        name = rule["alert"]
        assert f"### {name}\n\n*{rule['labels']['severity'].title()}.*" in runbook
        assert rule["annotations"]["summary"]
        assert rule["annotations"]["runbook"].endswith(f"/runbook#{name.lower()}")
