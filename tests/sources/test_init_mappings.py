"""`init` on tables with two sides a row, and on mixed events. Its config is used with no edit."""

import csv
import json
import random
from collections import defaultdict
from datetime import UTC, datetime
from itertools import count
from statistics import mean

import pytest
import yaml
from click.testing import CliRunner

from gh_stream.cli import main
from gh_stream.sources.proposal import sampling
from tests.support import telemetry
from tests.support.files import write_lines
from tests.support.services import public_data


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def init_and_report(path, folder):
    text = run("init", path)
    (config := folder / "proposed.yaml").write_text(text)
    report = json.loads(run("report", path, "--config", config, "--format", "json"))
    assert report["input"]["rejected"] == 0
    assert "gh-stream init" not in text + str(report["warnings"])
    return text, report


def overall(report, metric):
    rows = (row for row in report["rows"] if not row.get("role") and not row.get("labels"))
    return {row["agent"]: row["mean"] for row in rows if row["metric"] == metric}


def write(path, records):
    if path.suffix != ".csv":
        return write_lines(path, records)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for each in records for name in each}))
        writer.writeheader()
        writer.writerows(records)
    return path


def pick(points, win, draw, loss):
    return {1: win, 0.5: draw, 0: loss}[points]


def goals(points):
    return pick(points, (3, 1), (2, 2), (0, 1))


NUMBERS = count()
# From two names and the points of the first, a row as some well-known table has it.
TABLES = {
    "scores": lambda a, b, p: dict(
        zip(["home_team", "away_team", "home_score", "away_score"], (a, b, *goals(p)), strict=True)
    ),
    "first or second": lambda a, b, p: {
        "player1": a,
        "player2": b,
        "result": pick(p, "first", "draw", "second"),
    },
    "league": lambda a, b, p: {
        "Date": "16/08/2024",
        "HomeTeam": a,
        "AwayTeam": b,
        "HTHG": 0,
        "HTAG": 1,
        "HTR": "A",
        "FTR": pick(p, "H", "D", "A"),
    },
    "league goals": lambda a, b, p: {
        "HomeTeam": a,
        "AwayTeam": b,
        "HTHG": 0,
        "HTAG": 1,
        "FTHG": goals(p)[0],
        "FTAG": goals(p)[1],
    },
    "scoreline": lambda a, b, p: {"Team 1": a, "FT": "{}–{}".format(*goals(p)), "Team 2": b},
    "chess": lambda a, b, p: {
        "White": a,
        "Black": b,
        "WhiteElo": 1500,
        "BlackElo": 1400,
        "Result": pick(p, "1-0", "1/2-1/2", "0-1"),
    },
    "chess server": lambda a, b, p: {
        "turns": 30,
        "victory_status": "mate",
        "winner": pick(p, "white", "draw", "black"),
        "white_id": a,
        "black_id": b,
    },
    "own words": lambda a, b, p: {
        "white_username": a,
        "black_username": b,
        "white_result": pick(p, "win", "agreed", "resigned"),
        "black_result": pick(p, "checkmated", "agreed", "win"),
    },
    "points": lambda a, b, p: {"White Player #": a, "Black Player #": b, "Score": p},
    "arena": lambda a, b, p: {
        "model_a": a,
        "model_b": b,
        "winner": pick(p, "model_a", "tie (bothbad)", "model_b"),
        "turn": 1,
        "tstamp": 1.7e9,
    },
    "one-hot": lambda a, b, p: {
        "model_a": a,
        "model_b": b,
        "winner_model_a": int(p == 1),
        "winner_model_b": int(p == 0),
        "winner_tie": int(p == 0.5),
    },
    "by name": lambda a, b, p: {
        "team1": a,
        "team2": b,
        "toss_winner": a,
        "result": "normal",
        "winner": pick(p, a, "Tie", b),
        "state": "CA",
    },
    "by id": lambda a, b, p: {
        "p1_id": ord(a[0]),
        "p2_id": ord(b[0]),
        "p1_name": a,
        "p2_name": b,
        "winner_id": pick(p, ord(a[0]), "draw", ord(b[0])),
    },
    "by number": lambda a, b, p: {
        "bot_1": a,
        "bot_2": b,
        "winner": pick(p, 1, 0, 2),
        "match_id": 7,
    },
    "by index": lambda a, b, p: {"agent_0": a, "agent_1": b, "winner": pick(p, 0, -1, 1)},
    "any names": lambda a, b, p: {"challenger": a, "holder": b, "winner": pick(p, a, "draw", b)},
    "go": lambda a, b, p: {"black": a, "white": b, "result": pick(p, "B+2.5", "Draw", "W+R")},
    "left or right": lambda a, b, p: {"left": a, "right": b, "winner": pick(p, "L", "tie", "R")},
    "steps.jsonl": lambda a, b, p: [
        {"game": key, "step": n, "p1": a, "p2": b, "p1_score": n * p, "p2_score": n * (1 - p)}
        for key in [next(NUMBERS)]
        for n in range(3)
    ],
    "corners": lambda a, b, p: {
        "R_fighter": a,
        "B_fighter": b,
        "Winner": pick(p, "Red", "Draw", "Blue"),
    },
    "past wins": lambda a, b, p: [
        TABLES["corners"](a, b, p) | {"R_wins": ord(a[0]), "B_wins": ord(b[0])},
        {"R_fighter": a, "B_fighter": b, "R_wins": ord(a[0]), "B_wins": ord(b[0])},
    ],
    "awarded against the score": lambda a, b, p: (
        TABLES["scores"](a, b, 1 - p if a == "A" else p) | {"winner": pick(p, a, None, b)}
    ),
    "fixtures": lambda a, b, p: [
        TABLES["scores"](a, b, p) | {"status": "Final"},
        TABLES["scores"](b, a, p) | {"home_score": 0, "away_score": 0, "status": "Scheduled"},
    ],
    "copies": lambda a, b, p: (
        [TABLES["chess server"](a, b, p) | {"id": f"g{next(NUMBERS)}"}] * pick(p, 2, 1, 1)
    ),
    "maps of a series": lambda a, b, p: [
        {"match_id": key, "team_1": a, "team_2": b, "map": n, "match_winner": pick(p, 1, 0, 2)}
        for key in [next(NUMBERS)]
        for n in range(pick(p, 2, 2, 3))
    ],
    "a row a team": lambda a, b, p: [
        {"gameid": f"g{key}", "game": 1, "teamname": name, "result": pick(own, "W", "D", "L")}
        for key in [next(NUMBERS)]
        for name, own in ((a, p), (b, 1 - p))
    ],
    "winner first": lambda a, b, p: {
        "winner_hand": "R",
        "loser_hand": "R",
        "winner_name": a if p else b,
        "loser_name": b if p else a,
        "score": "6-4 6-3",
        "tie": p == 0.5,
    },
    "blue first": lambda a, b, p: {
        "blue_team": a,
        "red_team": b,
        "score": "{}-{}".format(*goals(p)),
    },
    "away first": lambda a, b, p: {
        "away_team": a,
        "home_team": b,
        "score": "{}-{}".format(*goals(p)),
    },
    "blue is 1": lambda a, b, p: {"blue_team": a, "red_team": b, "winner": pick(p, 1, 0, 2)},
    "black first": lambda a, b, p: {"black": b, "white": a, "result": pick(p, "1-0", "½-½", "0-1")},
    "sgf": lambda a, b, p: {"black": a, "white": b, "result": pick(p, "B+R", "0", "W+2.5")},
    "standings": lambda a, b, p: {
        "white": a,
        "black": b,
        "white_points": next(NUMBERS) % 5,
        "black_points": 2.5,
        "result": p,
    },
    "goals and a flag": lambda a, b, p: TABLES["scores"](a, b, p) | {"home_win": int(p == 1)},
    "winner or draw": lambda a, b, p: {
        "winner": a if p else b,
        "loser": b if p else a,
        "result": pick(p, "win", "draw", "win"),
    },
    "nested.jsonl": lambda a, b, p: {
        "home": {"name": a, "score": goals(p)[0]},
        "away": {"name": b, "score": goals(p)[1]},
    },
    "lists.jsonl": lambda a, b, p: {"players": [a, b], "scores": goals(p)},
}


@pytest.mark.parametrize("kind", TABLES)
def test_two_sides_a_row(tmp_path, kind):
    rng, points, rows = random.Random(1), defaultdict(list), []
    for _ in range(24):
        (a, b), first = rng.sample(["A", "bot", "model"], 2), rng.choice([1, 1, 0.5, 0])
        made = TABLES[kind](a, b, first)
        rows += made if isinstance(made, list) else [made]
        points[a].append(first)
        points[b].append(1 - first)
    path = write(tmp_path / (kind if "." in kind else "table.csv"), rows)
    _, report = init_and_report(path, tmp_path)
    assert overall(report, "match_score") == pytest.approx({a: mean(p) for a, p in points.items()})


@pytest.mark.parametrize(
    "row",
    [
        lambda n, won: (
            {"radiant_name": "a", "dire_name": "b", "radiant_win": won}
            | {"radiant_score": 20 + n % 3, "dire_score": 21}
        ),
        lambda n, won: (
            {"winner": "ba"[won], "loser": "ab"[won]} | {"winner_score": n % 3, "loser_score": 0}
        ),
    ],
    ids=["kills", "walkovers"],
)
def test_scores_that_do_not_say_who_won_are_passed_over(tmp_path, row):
    rows = [row(n, n % 4 > 0) for n in range(40)]
    _, report = init_and_report(write(tmp_path / "games.csv", rows), tmp_path)
    assert overall(report, "match_score") == {"a": 0.75, "b": 0.25}


def test_words_for_a_result_are_taken_from_the_whole_of_a_sorted_table(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_ROWS_A_FILE", 3)
    rows = [TABLES["chess"]("a", "b", points) for points in [1] * 6 + [0.5, 0.5, 0, 0]]
    _, report = init_and_report(write(tmp_path / "games.csv", rows), tmp_path)
    assert overall(report, "match_score") == pytest.approx({"a": 0.7, "b": 0.3})


def test_world_cups(tmp_path):
    text, report = init_and_report(public_data("football") / "world-cups.csv", tmp_path)
    scores = overall(report, "match_score")
    assert len(scores) == 40
    assert [scores[team] for team in ("France", "Netherlands", "Belgium")] == pytest.approx(
        [12 / 14, 0.8, 0.75]
    )
    assert yaml.safe_load(text)["fields"]["timestamp"] == "date"


def flat_joins(event):
    """Another studio: a flat table, with a row for each player that joins, and a winning team."""
    data, when = event["data"], datetime.fromtimestamp(event["time"] / 1000, UTC).isoformat()
    head = {"uuid": event["id"], "ts": when, "session_id": data["match"]}
    if event["type"] == "match_start":
        for at, seat in enumerate(data["roster"]):
            joined = {"event": "player_joined", "user_id": seat["account"], "side": seat["team"]}
            yield head | joined | {"uuid": f"{event['id']}-{at}", "ai_version": seat.get("bot")}
    elif event["type"] == "kill":
        yield head | {"event": "player_died", "user_id": data["victim"], "by": data["killer"]}
    elif event["type"] == "match_end":
        winner = "red" if data["results"][0]["result"] == "win" else "blue"
        for number in (1, 2):
            yield head | {
                "event": "round_end",
                "uuid": f"{event['id']}-{number}",
                "winner": "blue",
                "round": number,
            }
        yield head | {"event": "game_over", "winning_side": winner}
    else:
        yield head | {"event": "heartbeat", "user_id": data["account"], "state": "alive"}


def nested_teams(event):
    """A third: messages that are lists, teams with players inside, and results keyed by player."""
    data = event["data"]
    if event["type"] == "match_start":
        seats = [
            {"playerId": s["account"], "botBuild": s.get("bot"), "rank": 9} for s in data["roster"]
        ]
        teams = [{"teamId": n, "members": seats[2 * n : 2 * n + 2]} for n in (0, 1)]
        name, body = "MatchCreated", {"teams": teams}
    elif event["type"] == "kill":
        name, body = (
            "Elimination",
            {"target": {"id": data["victim"]}, "attacker": {"id": data["killer"]}},
        )
    elif event["type"] == "match_end":
        words = {"win": "RESULT_VICTORY", "loss": "RESULT_DEFEAT"}
        stats = {each["account"]: {"outcome": words[each["result"]]} for each in data["results"]}
        name, body = "MatchFinished", {"stats": stats}
    else:
        name, body = "ChatSent", {"playerId": data["account"]}
    meta = {"eventId": event["id"], "occurredAt": event["time"] * 1000, "matchId": data["match"]}
    yield [{"eventType": name, "meta": meta, "body": body}]


def bots_apart(event):
    """A fourth: bots are listed apart from people, and teams have scores."""
    data = event["data"]
    record = {"kind": event["type"], "game_id": data["match"], "t": event["time"] / 1000}
    if event["type"] == "match_start":
        bot, *people = data["roster"]
        record["bots"] = [{"id": bot["account"], "version": bot["bot"], "team": bot["team"]}]
        record["humans"] = [{"id": each["account"], "team": each["team"]} for each in people]
    elif event["type"] == "match_end":
        red = 16 if data["results"][0]["result"] == "win" else 7
        record["teams"] = [{"team": "red", "score": red}, {"team": "blue", "score": 9}]
    else:
        record |= {name: value for name, value in data.items() if name != "match"}
    yield record | {"event_id": event["id"]}


def sent_late(event):
    """A fifth: each event has the time at which its batch was sent, before its own."""
    yield {"timestamp": event["time"] // 10**6 * 1000, "events": [event]}


def with_duels(event):
    """A sixth: one player has a duel with a result in mid-match, and a team wins."""
    data = event["data"]
    if event["type"] == "purchase":
        event = event | {"type": "duel_end", "data": data | {"result": "loss"}}
    elif event["type"] == "match_end":
        winner = "red" if data["results"][0]["result"] == "win" else "blue"
        event = event | {"data": {"match": data["match"], "winner": winner}}
    yield event


@pytest.mark.parametrize(
    ("name", "rewrite"),
    [
        ("log.jsonl", lambda event: [event]),
        ("flat.csv", flat_joins),
        ("flat.jsonl", flat_joins),
        ("nested.jsonl", nested_teams),
        ("apart.jsonl", bots_apart),
        ("late.jsonl", sent_late),
        ("duels.jsonl", with_duels),
    ],
)
def test_mixed_events(tmp_path, name, rewrite):
    events = telemetry.events(40)
    records = [record for event in events for record in rewrite(event)]
    path = tmp_path / name
    write(path, records if name.endswith(".csv") else list(map(json.dumps, records)))
    _, report = init_and_report(path, tmp_path)
    assert telemetry.means(report["rows"]) == pytest.approx(telemetry.expected(events))


@pytest.mark.parametrize(
    "end",
    [
        lambda p: {"winning_team": pick(p, 1, None, 2), "reason": pick(p, "ko", "draw", "ko")},
        lambda p: {
            "draw": p == 0.5,
            "results": [{"player": n, "won": p == (n < 3)} for n in (1, 2, 3, 4)],
        },
    ],
    ids=["no winner", "nobody won"],
)
def test_draws_and_numbered_teams_among_events(tmp_path, end):
    roster = [{"player": n, "bot": "ab"[n > 2], "team": 1 + (n > 2)} for n in (1, 2, 3, 4)]
    events = [
        {"type": kind, "match_id": f"m{n}", "timestamp": telemetry.START + 100 * n + at, **data}
        for n, points in enumerate([1, 0.5, 0, 0] * 5)
        for at, (kind, data) in enumerate([("start", {"roster": roster}), ("end", end(points))])
    ]
    _, report = init_and_report(write(tmp_path / "log.jsonl", events), tmp_path)
    assert overall(report, "match_score") == {"a": 0.375, "b": 0.625}
    assert "Caution" not in str(report["warnings"])


def test_each_kind_is_listed_with_its_count_in_the_whole_log(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_ROWS_A_FILE", 10)  # before any match has ended
    events = telemetry.events(40)
    text = run("init", write(tmp_path / "log.jsonl", events))
    for kind in ("match_start", "kill", "purchase", "match_end"):
        own = [event for event in events if event["type"] == kind]
        note = ", not mapped" * (kind == "purchase")
        assert f"#   {kind} ({len(own)}{note}): {json.dumps(own[0])}" in text
    assert "outcome: result" in text


def test_transitions_with_their_results_under_next(tmp_path):
    records = [
        {
            "action": 0,
            "done": False,
            "collector": {"traj_ids": e},
            "next": {"reward": 1, "done": k == n - 1},
        }
        for e, n in enumerate([10, 30])
        for k in range(n)
    ]
    _, report = init_and_report(write(tmp_path / "log.jsonl", records), tmp_path)
    assert (overall(report, "episode_return"), report["input"]["episodes"]) == ({"default": 20}, 2)


@pytest.mark.parametrize(
    ("records", "exit_code", "said"),
    [
        ([{"colour": "red", "size": 3}], 2, "The columns are 'colour', 'size'"),
        ([{"type": "buy", "item": 1}, {"type": "chat", "text": "hi"}], 0, "chat (1, not mapped)"),
        ([{"r": 1}, {"r": 2}], 0, "a file is one episode"),
    ],
)
def test_it_never_sends_the_user_back_to_itself(tmp_path, records, exit_code, said):
    result = CliRunner().invoke(main, ["init", str(write(tmp_path / "a.jsonl", records))])
    assert result.exit_code == exit_code
    assert said in result.output
    assert "gh-stream init" not in result.output


def test_a_table_with_only_its_header(tmp_path):
    result = CliRunner().invoke(main, ["init", str(write_lines(tmp_path / "a.csv", ["home,away"]))])
    assert (result.exit_code, "no rows" in result.output) == (2, True)


def test_a_race_goes_by_its_finishing_order_and_not_by_another_rank(tmp_path):
    rows = [
        {"raceId": race, "driverId": name, "positionOrder": place, "rank": lap}
        for race in range(12)
        for name, place, lap in (("ann", 1, 3), ("bo", 2, "\\N"), ("cy", 3, 1))
    ]
    _, report = init_and_report(write(tmp_path / "races.csv", rows), tmp_path)
    assert overall(report, "rank") == {"ann": 1, "bo": 2, "cy": 3}


def test_results_of_ones_and_zeros_in_a_row_a_team(tmp_path):
    rows = [
        {"gameid": f"g{game}", "game": 1, "teamname": name, "result": int(has_won)}
        for game in range(12)
        for name, has_won in (("ann", game < 9), ("bo", game >= 9))
    ]
    _, report = init_and_report(write(tmp_path / "teams.csv", rows), tmp_path)
    assert overall(report, "win_rate") == {"ann": 0.75, "bo": 0.25}


def test_scores_that_are_not_numbers_are_named(tmp_path):
    rows = [TABLES["scores"]("a", "b", 1) | {"home_score": score} for score in (2, "(4) 1")] * 5
    result = CliRunner().invoke(main, ["init", str(write(tmp_path / "cup.csv", rows))])
    assert "'home_score' holds values that are not numbers, such as '(4) 1'" in result.output


def test_an_id_that_comes_again_on_another_map_is_another_match(tmp_path):
    rows = [
        TABLES["scores"]("a", "b", number % 2) | {"game_id": number, "map": name}
        for name in ("ice", "sand")
        for number in range(10)
    ]
    _, report = init_and_report(write(tmp_path / "maps.csv", rows), tmp_path)
    assert report["input"]["episodes"] == 40
