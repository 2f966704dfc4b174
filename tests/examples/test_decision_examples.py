import json
import runpy
from collections import Counter

import pytest

from gh_stream.decisions import Player
from gh_stream.recording import Recorder
from gh_stream.records.plain import PlainReader
from tests.support.services import ROOT, public_data, run_cli
from tests.support.werewolf import scorer_for

EXAMPLES = ROOT / "examples"


def adapt_fanlang(paths, folder):
    runpy.run_path(EXAMPLES / "fanlang.py")["main"](folder / "out.jsonl", paths)
    envelope = PlainReader().read((folder / "out.jsonl").read_bytes())
    output = scorer_for().apply(envelope.match_records, 0)
    assert envelope.rejections == output.rejections == []
    return envelope, output


def test_the_fanlang_adapter_on_a_small_game(tmp_path):
    log = {
        "game_state": {
            "roles": {"1": "Seer", "2": "Werewolf", "3": "Villager", "4": "Witch"},
            "Day 1 Night": {"Seer": 2, "Werewolf": 3, "Witch antidote": 3, "Death Message": []},
            "Day 1 Daytime": {"Voting Pattern": {"1": 2, "2": 1, "3": -1}, "Voting Result": 2},
            "Game Result": "The good side wins",
        },
        "audio": {
            "Day 1 Daytime - [2] gives the last words": {"text": "好吧，我是狼人。"},
            "Day 1 Daytime - [1] is speaking": {"text": "我是预言家，今天我投二号。"},
        },
    }
    (tmp_path / "game.json").write_text(json.dumps(log))
    envelope, output = adapt_fanlang([tmp_path / "game.json"], tmp_path)
    votes = [d.score.correctness for d in output.decisions if d.metric == "vote_score"]
    assert votes == [0.95, 0.95, 0.35]
    assert (output.counts["decisions"], output.counts["risk:role_leak"]) == (8, 1)
    assert [frame.outcome for frame in envelope.frames] == ["win", "loss", "win", "win"]


@pytest.mark.slow
def test_the_fanlang_adapter_on_real_games(tmp_path):
    paths = sorted(public_data("fanlang").glob("*.json"))
    logs = [json.loads(path.read_bytes()) for path in paths]
    days = [day for log in logs for key, day in log["game_state"].items() if "Daytime" in key]
    votes = sum(len(ballot) for day in days for key, ballot in day.items() if "Pattern" in key)
    envelope, output = adapt_fanlang(paths, tmp_path)
    counted = Counter(decision.metric for decision in output.decisions)
    assert counted["vote_score"] == votes
    assert counted["speech_score"] == sum(len(log["audio"]) for log in logs)
    seers = Counter(frame.outcome for frame in envelope.frames if frame.role == "Seer")
    assert seers == {"win": 3, "loss": 3}


def test_nim_is_scored_by_a_pack_from_the_working_folder(tmp_path):
    with Recorder(tmp_path / "nim.jsonl", game="nim") as recorder, recorder.match() as match:
        match.roles([Player(player=name, agent=name, role="player") for name in ("ann", "bob")])
        for player, taken in (("bob", 2), ("ann", 3), ("bob", 1), ("ann", 3)):
            match.decision(kind="move", player=player, action=taken)
    (tmp_path / "nim.yaml").write_text(
        'decisions: {packs: {nim: "nim_rules:Nim"}, settings: {"nim_rules:Nim": {stones: 9}}}'
    )
    arguments = [tmp_path / "nim.jsonl", "--config", tmp_path / "nim.yaml", "--format", "json"]
    report = json.loads(run_cli("report", *arguments, cwd=EXAMPLES).stdout)
    rows = [row for row in report["rows"] if row["metric"] == "move_score" and "role" not in row]
    # By hand, at 9, 7, 4 and 3 stones: 0.022, 0.867, 0.533 and 0.956.
    means = {row["agent"]: round(row["mean"], 4) for row in rows}
    assert means == {"bob": 0.2775, "ann": 0.9115}
    assert (report["cascade"]["decisions"], report["cascade"]["ambiguous"]) == (4, 1)
