"""A studio's mixed events, as they really come: twice, and out of order by seconds."""

import random
from collections import Counter

START = 1_767_571_200
CONFIG = {
    "fields": {
        "match_id": "data.match",
        "timestamp": {"from": "time", "unit": "ms"},
        "event_id": "id",
    },
    "mappings": [
        {"when": {"type": "match_start"}, "fields": {"labels": {"map": "data.map"}}},
        {
            "when": {"type": "match_start"},
            "each": "data.roster",
            "fields": {
                "player": "account",
                "team": "team",
                "agent": {"from": "bot", "default": "human"},
            },
        },
        {
            "when": {"type": "kill"},
            "fields": {"player": "data.killer", "event_flag": {"value": "kill"}},
        },
        {
            "when": {"type": "kill"},
            "fields": {"player": "data.victim", "event_flag": {"value": "death"}},
        },
        {
            "when": {"type": "match_end"},
            "each": "data.results",
            "fields": {"player": "account", "outcome": "result"},
        },
    ],
    "event_rates": {"kill": "higher", "death": "lower"},
}
METRICS = ("win_rate", "kill_per_minute", "death_per_minute")


def match_events(number, rng, people=50_000):
    """A bot and a person against two people. v8 wins and kills less than v7.

    With no number of `people` to draw from, all are new.
    """
    match, bot = f"m{number}", ("v7", "v8")[number % 2]
    began, length = (START + 20 * number) * 1000, rng.randrange(120_000, 400_000)
    drawn = rng.sample(range(people), 3) if people else range(3 * number, 3 * number + 3)
    accounts = [f"bot-{number}", *(f"account-{n}" for n in drawn)]
    teams = ("red", "red", "blue", "blue")
    roster = [{"account": a, "team": team} for a, team in zip(accounts, teams, strict=True)]
    roster[0]["bot"] = bot
    winner = "red" if rng.random() < (0.55 if bot == "v7" else 0.3) else "blue"
    results = [
        {"account": seat["account"], "result": "win" if seat["team"] == winner else "loss"}
        for seat in roster
    ]
    kills = [(accounts[0], rng.choice(accounts[2:]))] * rng.randrange(7 if bot == "v7" else 4)
    kills += [(accounts[2], accounts[0])] * rng.randrange(3)
    own = [
        (0, "match_start", {"map": rng.choice(["dust", "nuke"]), "roster": roster}),
        *((rng.randrange(1, length), "kill", {"killer": k, "victim": v}) for k, v in kills),
        (1000, "purchase", {"account": accounts[1], "item": "hat"}),
        (length, "match_end", {"results": results}),
    ]
    return [
        {"id": f"{match}-{n}", "type": kind, "time": began + at, "data": {"match": match, **data}}
        for n, (at, kind, data) in enumerate(own)
    ]


def events(matches=600, seed=0):
    rng = random.Random(seed)
    once = [event for number in range(matches) for event in match_events(number, rng)]
    sent = once + rng.sample(once, len(once) // 20)
    return sorted(sent, key=lambda event: event["time"] + rng.randrange(2000))


def expected(sent):
    """The mean of each of `METRICS`, by agent and metric, worked out the plain way."""
    by_kind = {}
    for event in {event["id"]: event for event in sent}.values():
        by_kind.setdefault(event["type"], []).append(event["data"] | {"time": event["time"]})
    starts = {start["match"]: start for start in by_kind["match_start"]}
    agents = {
        (match, seat["account"]): seat.get("bot") or "human"
        for match, start in starts.items()
        for seat in start["roster"]
    }
    sums = Counter()
    for end in by_kind["match_end"]:
        for result in end["results"]:
            agent = agents[end["match"], result["account"]]
            sums[agent, "episodes"] += 1
            sums[agent, "wins"] += result["result"] == "win"
            sums[agent, "minutes"] += (end["time"] - starts[end["match"]]["time"]) / 60_000
    for kill in by_kind["kill"]:
        sums[agents[kill["match"], kill["killer"]], "kills"] += 1
        sums[agents[kill["match"], kill["victim"]], "deaths"] += 1
    ratios = ("wins", "episodes"), ("kills", "minutes"), ("deaths", "minutes")
    return {
        (agent, metric): sums[agent, count] / sums[agent, per]
        for agent in set(agents.values())
        for metric, (count, per) in zip(METRICS, ratios, strict=True)
    }


def means(rows, game=None):
    """The same of a report's rows, as JSON."""
    return {
        (row["agent"], row["metric"]): row["mean"]
        for row in rows
        if row["metric"] in METRICS and not row.get("role") and not row.get("labels")
        if game in (None, row["game"])
    }
