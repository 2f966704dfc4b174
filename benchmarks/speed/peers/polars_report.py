"""The benchmark's job as a Polars script, with its intervals in NumPy."""

import json
import sys

import polars as pl
from intervals import bootstrap_interval
from polars import col
from rapidfuzz.distance import Levenshtein

CAP = 10
SCHEMA = {
    **dict.fromkeys(("match_id", "agent", "event_flag", "outcome"), pl.String),
    "step_id": pl.Int64,
    "action": pl.Int64,
    "reward": pl.Float64,
    "action_prob": pl.List(pl.Float64),
}

steps = pl.read_ndjson(sys.argv[1], schema=SCHEMA).sort("match_id", "step_id")
match, flag = col("match_id"), col("event_flag")
steps = steps.with_columns(
    first=match.ne_missing(match.shift()), last=match.ne_missing(match.shift(-1))
)
steps = steps.with_columns(
    opens=flag.is_not_null() & (col("first") | flag.ne_missing(flag.shift())),
    changed=~col("first") & (col("action") != col("action").shift()),
    total=col("action_prob").list.sum(),
    spread=col("action_prob").list.eval(pl.element() * (pl.element() + 1e-300).log()).list.sum(),
)
next_change = pl.when("changed").then("step_id").backward_fill().over(match)
begins, reaches = col("opens") & flag.eq_missing("goal_start"), flag.eq_missing("goal_reached")
steps = steps.with_columns(
    entropy=col("total").log() - col("spread") / col("total"),
    delay=pl.when(col("opens") & ~col("last")).then(
        (next_change - col("step_id")).fill_null(CAP).clip(upper_bound=CAP)
    ),
    is_open=pl.when(begins | reaches).then(begins).forward_fill().over(match).fill_null(False),
    event=(col("opens") | col("first")).cum_sum(),
)
was_open = col("is_open").shift(fill_value=False) & ~col("first")
steps = steps.with_columns(
    reached=was_open & reaches,
    decided=(was_open & (reaches | begins)).cast(int) + (col("is_open") & col("last")).cast(int),
    position=pl.int_range(pl.len()).over("event"),
    size=pl.len().over("event").cast(int),
)


def windows(length, stride, *columns):
    """The steps grouped by window. A step is listed once for each window that it is in."""
    full = ((col("size") - length) // stride + 1).clip(lower_bound=0)
    covered = pl.when(full > 0).then((full - 1) * stride + length).otherwise(0)
    own = steps.select("agent", "match_id", "event", "position", "size", *columns)
    parts = [own.filter(col("position") >= covered).with_columns(window=pl.lit(-1, pl.Int64))]
    for back in reversed(range(length // stride)):
        number = col("position") // stride - back
        parts.append(own.filter((number >= 0) & (number < full)).with_columns(window=number))
    return pl.concat(parts[::-1]).group_by("agent", "match_id", "event", "window")


def coherent_steps(actions):
    half = len(actions) // 2
    distance = Levenshtein.distance(actions[:half], actions[half : 2 * half])
    return (1 - distance / half) * len(actions) if half else 0.0


short = windows(20, 10, "delay", "entropy").agg(
    action_delay=col("delay").sum(),
    action_delay_weight=col("delay").count(),
    decision_entropy=col("entropy").sum(),
    decision_entropy_weight=pl.len(),
)
mid = windows(200, 100, "reached", "decided", "action").agg(
    "action",
    goal_rate=col("reached").sum(),
    goal_rate_weight=col("decided").sum(),
    sequence_coherence_weight=pl.len() * (pl.len() > 1),
)
coherence = pl.Series(map(coherent_steps, mid["action"].to_list()))
mid = mid.with_columns(sequence_coherence=coherence)
curve = col("reward").cum_sum()
low, since_low = curve.min(), curve.slice(curve.arg_min()).max()
long = steps.group_by("agent", "match_id").agg(
    win_rate=col("outcome").last() == "win",
    win_rate_weight=pl.lit(1),
    recovery_ability=(low < 0) & (since_low - low > 0.3 * -low + 1e-9),
    recovery_ability_weight=low < 0,
)

rows = []
for table in (short, mid, long):
    for metric in (name for name in table.columns if f"{name}_weight" in table.columns):
        pair = metric, f"{metric}_weight"
        by_match = table.group_by("agent", "match_id").agg(col(pair).cast(float).sum())
        for (agent,), own in by_match.group_by("agent"):
            sums, weights = (own[name].to_numpy() for name in pair)
            mean, ci = sums.sum() / weights.sum(), bootstrap_interval(sums, weights)
            rows.append({"agent": agent, "metric": metric, "mean": mean, "ci": ci})
print(json.dumps({"rows": rows}))
