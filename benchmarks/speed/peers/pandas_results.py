"""The job of `report` on a log of results: means, with Wilson's or a bootstrap interval."""

import json
import sys

import numpy as np
import pandas as pd
from scipy import stats

rows = []
for agent, own in pd.read_csv(sys.argv[1]).groupby("agent"):
    wins = stats.binomtest(int((own.outcome == "win").sum()), len(own))
    ci = wins.proportion_ci(method="wilson")
    rows.append({"agent": agent, "metric": "win_rate", "mean": wins.statistic, "ci": list(ci)})
    returns = own.episode_return.to_numpy()
    found = stats.bootstrap((returns,), np.mean, n_resamples=2000, batch=20, method="percentile")
    ci = list(found.confidence_interval)
    rows.append({"agent": agent, "metric": "episode_return", "mean": returns.mean(), "ci": ci})
print(json.dumps({"rows": rows}))
