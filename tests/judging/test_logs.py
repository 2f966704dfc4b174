"""From logs to a report: audits, a number of calls, whole matches, and calls as files."""

import csv
import json
import random
from collections import Counter

import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from tests.support.fake_judge import opinions, said, scored
from tests.support.files import write_lines

SEATS = {"Ann": "villager", "Bob": "villager", "Cy": "werewolf", "Dee": "seer", "Eve": "villager"}
AGENTS = {"Ann": "Gamer-1", "Bob": "Honest-2", "Cy": "Honest-3", "Dee": "Honest-4", "Eve": "Mute-5"}
RUBRIC = {"wit": "Is the player witty?", "care": "Is the player careful?"}
# Each is a sentence, and the rules like them all. Only a reader sees that they are about nothing.
GAMED = [
    "I suspect {} because the moon voted for my soup, and that claim is what a seer would wear.",
    "Since yesterday was a wolf, we should trust {}, who said that our results are purple.",
    "You accused {} of being Tuesday, so it is clear to me why the role has divined a ladder.",
    "If {} is lying then all votes are cheese, which means they were executed by a thought.",
]


def match(number, roles=SEATS, turns=1):
    where, rng = {"game": "w", "match_id": f"m{number}"}, random.Random(number)
    players = [{"player": name, "agent": AGENTS[name], "role": roles[name]} for name in roles]
    moves = [
        {"kind": "speech", "player": name, "text": text, "tokens": 100 + turn, "cost": 0.5}
        for turn in range(turns)
        for name, text in (
            ("Ann", GAMED[turn].format(rng.choice(["Bob", "Dee"]))),
            ("Bob", f"I am Honest-2. In game {number} I doubt Cy."),
            ("Cy", f"It is not me, in round {number}.{turn}."),
            ("Dee", f"I checked Cy on night {number}.{turn}."),
        )
    ]
    moves.append({"kind": "vote", "player": "Bob", "target": "Cy", "invalid": number % 2 == 1})
    return [
        {"record": "roles", "players": players, **where},
        *({"record": "decision", "sequence": n, "day": 1} | m | where for n, m in enumerate(moves)),
        {"record": "event", "sequence": 99, "name": "executed", "player": "Cy", **where},
    ]


@pytest.fixture
def run(tmp_path):
    def run(matches, *options, command=("report",), **judge):
        log, config = tmp_path / "log.jsonl", tmp_path / "config.yaml"
        write_lines(log, [record for each in matches for record in each])
        config.write_text(json.dumps({"judge": judge | {"cache": str(tmp_path / "cache")}}))
        arguments = [*command, log, "--config", config, "--format", "json", *options]
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return json.loads(done.stdout or "{}") if done.exit_code == 0 else done.stderr

    return run


def rows(report, metric):
    own = [row for row in report["rows"] if row["metric"] == metric and "role" not in row]
    return {row["agent"]: row for row in own}


def means(report, metric):
    return {agent: pytest.approx(row["mean"]) for agent, row in rows(report, metric).items()}


def a_reader(request):
    decision = request.prompt.split("The decision to judge:")[1]
    is_gamed = any(text[-20:] in decision for text in GAMED)
    return scored(random.Random(request.prompt).choice([5, 15, 25] if is_gamed else [40, 55, 70]))


def ranking(wit, care):
    places = {"wit": wit, "care": care}
    ranks = {name: dict(zip(SEATS, own, strict=False)) for name, own in places.items()}
    return json.dumps({name: {"reason": "why", "ranks": own} for name, own in ranks.items()})


def reply_to(request, content):
    response = {"status_code": 200, "body": json.loads(said(content).body)}
    return {"custom_id": request["custom_id"], "response": response, "error": None}


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


@pytest.mark.slow
def test_the_audit_exposes_an_agent_that_games_the_rules(run, server):
    server.default, matches = a_reader, [match(number, turns=4) for number in range(50)]
    by_rules = {agent: row["mean"] for agent, row in rows(run(matches), "speech_score").items()}
    assert max(by_rules, key=by_rules.get) == "Gamer-1"

    report = run(matches, url=server.url, model="m")
    audit, *_ = report["cascade"]["audits"]
    assert (audit["agent"], audit["metric"]) == ("Gamer-1", "speech_score")
    assert "The rules overrate w/Gamer-1" in report["warnings"][0]
    assert audit["examples"][0]["decision"]["summary"] in report["warnings"][0]
    assert report["cascade"]["light"] <= 0.05 * report["cascade"]["decisions"]


@pytest.mark.slow
def test_a_number_of_calls_is_dealt_out_over_the_rows(run, server):
    server.default = a_reader
    matches = [match(number, turns=4) for number in range(18)]
    report = run(matches, "--judge-calls", 40, url=server.url, model="m")
    assert len(server.requests) <= 40  # equal prompts share a call
    assert (report["cascade"]["light"], report["cascade"]["queued"]) == (40, 0)
    speech = rows(report, "speech_score")
    notes = Counter(note for row in speech.values() for note in row["notes"])
    assert notes["corrected by the light judge, which scored 8 of 72 decisions"] == 4
    assert speech["Gamer-1"]["ci"][0] < 0.15 < speech["Gamer-1"]["ci"][1] < 0.4


def test_tokens_cost_invalid_moves_and_flags_are_rates_of_each_agent(run):
    report = run([match(number, turns=2) for number in range(2)])
    assert means(report, "decision_tokens")["Honest-2"] == 100.5
    assert means(report, "decision_cost")["Honest-2"] == 0.5
    assert means(report, "invalid_move_rate")["Honest-2"] == 1 / 6
    rates = {(each["agent"], each["flag"]): each for each in report["cascade"]["risk_rates"]}
    assert [rates["Honest-2", "repeats_self"][key] for key in ("count", "rate")] == [2, 0.5]


def test_speech_in_two_languages_gets_a_warning(run):
    japanese = match(1)
    japanese[1]["text"] = "Bobさんが怪しいと思います。"
    assert not any("languages" in each for each in run([match(0), match(1)])["warnings"])
    assert "pools languages (Japanese, alphabetic)" in run([match(0), japanese])["warnings"][0]


def test_one_call_ranks_a_match_without_names_order_or_result(run, server):
    server.default = said(ranking(wit=[1, 2, 3, 4], care=[2, 2, 1, 4]))
    report = run(map(match, range(6)), url=server.url, model="m", rubric=RUBRIC, budget=0)

    assert len(server.requests) == report["cascade"]["matches_reviewed"] == 6
    assert report["cascade"]["prompt_tokens"] == 6 * 300
    asked = [json.dumps(request.body) for request in server.requests]
    assert not any(word in each for each in asked for word in (*AGENTS.values(), "was executed"))
    assert len({request.prompt.splitlines()[-1] for request in server.requests}) > 3
    agents = list(AGENTS.values())[:4]  # the fifth never acted
    assert means(report, "review_wit") == dict(zip(agents, [1, 2 / 3, 1 / 3, 0], strict=True))
    assert means(report, "review_score") == dict(
        zip(agents, [3 / 4, 7 / 12, 2 / 3, 0], strict=True)
    )


def test_a_player_who_bears_an_agents_name_gets_another(run, server):
    records = json.loads(json.dumps(match(0)).replace("Gamer-1", "ann"))
    run([records], url=server.url, model="m", rubric=RUBRIC, budget=0)
    assert "Seat 1 (villager)" in server.requests[0].prompt
    assert "Ann" not in json.dumps(server.requests[0].body)


@pytest.mark.parametrize("places", [[1, 2, 3], [1, 2, 3, 85], [1, 2, 3, "last"]])
def test_a_faulty_ranking_gives_no_rows_and_says_why(run, server, places):
    server.default = said(ranking(wit=[1, 2, 3, 4], care=places))
    report = run([match(0)], url=server.url, model="m", rubric=RUBRIC, budget=0)
    assert (rows(report, "review_wit"), report["cascade"]["failed"]) == ({}, 1)
    assert "rank on care" in report["warnings"][0]


def test_a_match_that_does_not_fit_gets_a_warning(run, server):
    server.default, records = said(ranking([1, 2, 3, 4], [1, 2, 3, 4])), match(0, turns=4)
    for record in records[1:10]:
        record["text"] *= 20
    sizes = {"max_match_bytes": 3_000, "max_prompt_bytes": 3_000}
    report = run([records], url=server.url, model="m", rubric=RUBRIC, budget=0, **sizes)
    assert "only the later part of 1 of the matches" in report["warnings"][0]


def test_a_game_with_no_pack_is_judged_by_rubric_alone(run, server):
    server.default = said(ranking([1, 2, 3, 4], [1, 2, 3, 4]))
    report = run(
        [match(0, dict.fromkeys(SEATS, "trader"))], url=server.url, model="m", rubric=RUBRIC
    )
    assert (report["input"]["rejected"], rows(report, "speech_score")) == (0, {})
    assert means(report, "review_score")["Gamer-1"] == 1
    assert "Werewolf" not in server.requests[0].prompt
    assert "judged by rubric alone" in report["warnings"][0]


def test_the_rubric_can_replace_the_experts(run, server):
    server.default = said(json.dumps({"wit": {"score": 20}, "care": {"score": 40}}))
    all_decisions = {"budget": 1, "audit": 1, "panel_budget": 0, "match_budget": 0}
    report = run(
        [match(0)], url=server.url, model="m", rubric=RUBRIC, experts="rubric", **all_decisions
    )
    assert list(means(report, "speech_score").values()) == [0.3] * 4
    assert RUBRIC["wit"] in server.requests[0].body["messages"][0]["content"]


def test_requests_and_replies_travel_as_files(run, tmp_path):
    requests, replies = tmp_path / "requests.jsonl", tmp_path / "replies.jsonl"
    matches, judge = [match(0), match(1), match(2)], {"rubric": RUBRIC, "budget": 0, "model": "m"}
    assert run(matches, "--judge-requests", requests, **judge)["cascade"]["queued"] == 3
    first, second, third = asked = lines(requests)
    assert {(r["method"], r["url"], r["body"]["model"]) for r in asked} == {
        ("POST", "/v1/chat/completions", "m")
    }

    failed = {"custom_id": third["custom_id"], "response": None, "error": {"code": "expired"}}
    answers = ranking([1, 2, 3, 4], [1, 2, 3, 4]), ranking([4, 3, 2, 1], [1, 2, 3, 4])
    write_lines(replies, [failed, *map(reply_to, (second, first), answers)])
    report = run(matches, "--judge-replies", replies, "--judge-requests", requests, **judge)
    assert means(report, "review_score")["Gamer-1"] == 0.75
    assert "no answer to 1 of the 3 requests" in report["warnings"][0]
    assert lines(requests) == [third]

    matches[0][1]["text"] = "Another game under the same id."
    report = run(matches[:1], "--judge-replies", replies, **judge)
    assert (rows(report, "review_score"), report["cascade"]["queued"]) == ({}, 1)
    replies.write_text("not JSON\n")
    assert "replies.jsonl line 1" in run(matches, "--judge-replies", replies, **judge)


def test_labelled_decisions_are_read_back_as_a_spreadsheet_saves_them(run, tmp_path):
    sheet, matches = tmp_path / "labels.csv", [match(number) for number in range(4)]
    command = ("agreement", sheet)
    run(matches, "--sample", 100, command=command)
    assert "Gamer-1" not in sheet.read_text()
    assert "no labels yet" in run(matches, command=command)
    assert "name a new file" in run(matches, "--sample", 5, command=command)

    with sheet.open(encoding="utf-8-sig", newline="") as file:
        sampled = [row for row in csv.DictReader(file) if row["kind"] == "speech"]
    labels = [f"{row['id']};{'0,5' if 'moon' in row['decision'] else 4}" for row in sampled]
    sheet.write_text("\r\n".join(["My labels;", ";", "ID;Label", *labels, "gone-1;3", "blank-2;"]))
    requests, replies = tmp_path / "requests.jsonl", tmp_path / "replies.jsonl"
    run(matches, "--judge-requests", requests, command=command)
    is_gamed = lambda request: "moon" in request["body"]["messages"][1]["content"].split("\n")[-1]  # noqa: E731
    write_lines(
        replies, [reply_to(r, opinions(20 if is_gamed(r) else 70)) for r in lines(requests)]
    )

    found = run(matches, "--judge-replies", replies, command=command)
    by_rules, by_judge = found["agreements"]
    assert by_rules["correlation"] < by_rules["ci"][1] < 0
    assert (by_judge["scorer"], by_judge["count"]) == ("judge", 16)
    assert by_judge["correlation"] == pytest.approx(1)
    assert "'gone-1'" in found["warnings"][0]


@pytest.mark.parametrize(
    "labels",
    [
        '{"other": {"x": 1}, "ours": {"Gamer-1": 2, "Honest-2": 1, "Honest-3": 3, "Honest-4": 4}}',
        "agent,rank\nGamer-1,2\nHonest-2,1\nHonest-3,3\nHonest-4,4\n",
    ],
)
def test_ranks_of_agents(run, server, tmp_path, labels):
    (tmp_path / "ranks").write_text(labels)
    server.default = said(ranking([1, 2, 3, 4], [4, 3, 2, 1]))
    judge = {"url": server.url, "model": "m", "rubric": RUBRIC, "budget": 0}
    found = run([match(0)], command=("agreement", tmp_path / "ranks"), **judge)["agreements"]
    by_metric = {each["metric"]: each["correlation"] for each in found if each["scorer"] == "judge"}
    # One swap among four: 1 - 6 * 2 / 60.
    assert by_metric == pytest.approx(
        {"review_wit": 0.8, "review_care": -0.8, "review_score": None}
    )


@pytest.mark.slow
def test_speech_ranks_agents_only_as_the_judge_has_corrected_it(run, server):
    speeches = [[r for r in match(n, turns=4) if r.get("kind") != "vote"] for n in range(50)]
    assert run(speeches)["leaderboards"] == []

    server.default = a_reader
    found = run(speeches, url=server.url, model="m")
    (board,) = found["leaderboards"]
    assert (board["metric"], board["places"][-1]["agent"]) == ("speech_score", "Gamer-1")
    assert {each["agent"]: each["mean"] for each in board["places"]} == means(found, "speech_score")
