"""The join of a mixed topic in Quix Streams: regroup by match, and keep each match in RocksDB.

It has no timers, so it publishes a match's results at its end, and again after each late event.
"""

import sys

from quixstreams import Application

servers, source, target, folder = sys.argv[1:]


def join(event, state):
    match = state.get("match") or {"seen": [], "kill": {}, "death": {}}
    if event["id"] in match["seen"]:
        return []
    match["seen"].append(event["id"])
    data = event["data"]
    if event["type"] == "match_start":
        match |= {"began": event["time"], "map": data["map"], "roster": data["roster"]}
    elif event["type"] == "match_end":
        results = {each["account"]: each["result"] for each in data["results"]}
        match |= {"ended": event["time"], "results": results}
    else:
        for flag, account in (("kill", data["killer"]), ("death", data["victim"])):
            match[flag][account] = match[flag].get(account, 0) + 1
    state.set("match", match)
    if "roster" not in match or "results" not in match:
        return []
    return [
        {
            "match": data["match"],
            "map": match["map"],
            "player": seat["account"],
            "team": seat["team"],
            "agent": seat.get("bot", "human"),
            "won": match["results"][seat["account"]] == "win",
            "minutes": (match["ended"] - match["began"]) / 60_000,
            "kills": match["kill"].get(seat["account"], 0),
            "deaths": match["death"].get(seat["account"], 0),
        }
        for seat in match["roster"]
    ]


app = Application(
    servers, consumer_group=target, auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR"
)
events = app.dataframe(app.topic(source))
events = events.filter(lambda event: event["type"] in ("match_start", "kill", "match_end"))
events = events.group_by(lambda event: event["data"]["match"], name="match")
events.apply(join, stateful=True, expand=True).to_topic(app.topic(target))
app.run()
