"""The job of `report` on a log of results, in Polars and NumPy. A match counts once."""

import json
import sys

import polars as pl
from intervals import bootstrap_interval, wilson_interval

results = pl.read_csv(sys.argv[1]).unique(["match_id", "agent"], keep="first")
rows = []
for (agent,), own in results.group_by("agent"):
    wins, returns = (own["outcome"] == "win").sum(), own["episode_return"].to_numpy()
    ci = wilson_interval(wins, len(own))
    rows.append({"agent": agent, "metric": "win_rate", "mean": wins / len(own), "ci": ci})
    ci = bootstrap_interval(returns)
    rows.append({"agent": agent, "metric": "episode_return", "mean": returns.mean(), "ci": ci})
print(json.dumps({"rows": rows}))
