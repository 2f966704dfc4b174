"""Replays of kaggle-environments."""

import json
import tracemalloc

import pytest

from gh_stream.config import Config
from gh_stream.runtime.offline import run_stages
from gh_stream.sources import read_paths
from gh_stream.sources.kaggle_replays import parse_replay
from tests.support.files import read
from tests.support.services import public_data

STATUS = {"A": "ACTIVE", "I": "INACTIVE", "D": "DONE", "E": "ERROR", "T": "TIMEOUT"}


def replay(path, *seats, names="abcd", **more):
    """Each seat is its statuses, its running totals and, if it likes, its actions."""
    states = [
        [
            {"status": STATUS[status], "reward": total, "action": (*actions, [0] * 9)[0][at]}
            for at, (status, total) in enumerate(zip(statuses, totals, strict=True))
        ]
        for statuses, totals, *actions in seats
    ]
    info = {"TeamNames": list(names[: len(seats)])} if names else {}
    document = {"name": "g", "steps": list(zip(*states, strict=True)), "info": info} | more
    path.write_text(json.dumps(document, indent=1))
    return path


def results(*paths):
    report = run_stages(read_paths(paths, "kaggle", Config()), Config()).report
    found = {}
    for row in (row for row in report.rows if not row.role):
        found.setdefault(row.metric, {})[row.agent] = row.mean
    return found, " ".join(report.warnings)


def players(path):
    return sorted(read(path, source="kaggle").episodes, key=lambda episode: episode.key.agent)


def test_a_move_is_paid_what_comes_until_the_next(tmp_path):
    first, second = ("AIAD", [0, 1, 3, 7], [0, 4, 0, 5]), ("IAID", [0, 0, 2, -1], [0, 0, 6, 0])
    a, b = players(replay(tmp_path / "1.json", first, second))
    assert (a["action"], a["reward"], a["lead"], a.outcome) == ([4, 5], [3, 4], [0, 1], "win")
    assert (b["action"], b["reward"], b["lead"], b.outcome) == ([6], [-1], [-1], "loss")
    assert a.labels[:2] == ("b", "player_0")


def test_mappings_are_actions_and_the_starting_total_counts(tmp_path):
    moves = [{}, {"1": "N", "2": "S"}, {"2": "S", "1": "N"}, {"ship": "x" * 999}]
    (a,) = players(replay(tmp_path / "1.json", ("AAAD", [5000, 4500, None, 4700], moves)))
    assert (a["reward"], a.outcome) == ([4500, 0, 200], None)
    assert a["action"][0] == a["action"][1] != a["action"][2]


def test_a_player_that_fails_is_last_even_behind_a_negative_reward(tmp_path):
    seats = [
        ("AAE", [0, 9, None]),
        ("AAD", [0, 0, -5]),
        ("ADD", [0, 2, 2]),
        ("ATT", [0, None, None]),
    ]
    found, warnings = results(replay(tmp_path / "1.json", *seats))
    assert found["rank"] == {"a": 3, "b": 2, "c": 1, "d": 3}
    assert found["match_score"] == {"a": 0, "b": 0, "c": 1, "d": 0}
    assert found["episode_return"] == {"b": -5, "c": 2}
    assert {episode.labels[1] for episode in players(tmp_path)} == {""}  # no turns, so no roles
    assert "a, ERROR (1); d, TIMEOUT (1)" in warnings


def test_a_player_that_wins_before_its_first_move_has_its_return(tmp_path):
    found, _ = results(replay(tmp_path / "1.json", ("AE", [0, None]), ("ID", [0, 1])))
    assert (found["episode_return"], found["match_score"]) == ({"b": 1}, {"a": 0, "b": 1})


def test_a_reward_that_is_no_number_costs_only_its_replay(tmp_path):
    replay(tmp_path / "1.json", ("AD", [0, float("nan")]), ("AD", [0, 1]))
    replay(tmp_path / "2.json", ("AD", [0, 3]), ("AD", [0, 1]))
    (rejection,) = read(tmp_path, source="kaggle").rejections
    assert "1.json" in rejection.origin and "a finite number or null" in rejection.reason
    assert results(tmp_path)[0]["match_score"] == {"a": 1, "b": 0}


def test_a_replay_counts_once_though_a_team_was_renamed(tmp_path):
    for number, names in enumerate((["a", "b"], ["a", "renamed"])):
        info = {"TeamNames": names, "EpisodeId": 7}
        replay(tmp_path / f"{number}.json", ("AD", [0, 0]), ("AD", [0, 1]), info=info)
    assert results(tmp_path)[0]["match_score"] == {"a": 0, "b": 1}


def test_copies_fragments_and_other_files(tmp_path):
    for name in "1.json", "copy.json":
        replay(tmp_path / name, ("AD", [0, 1]), ("AD", [0, 1]), names=None)
    replay(tmp_path / "2.json", ("AA", [0, 9]), ("AA", [0, 0]), names=None)
    (tmp_path / "3.json").write_text('[[{"duration": 0.1}]]')
    found, warnings = results(tmp_path)
    assert found["match_score"] == {"player_0": 0.5, "player_1": 0.5}
    assert found["episode_return"] == {"player_0": 1, "player_1": 1}
    assert "stop in mid-game have no result: 1" in warnings
    assert "named by seat" in warnings
    assert ["not a Kaggle" in r.reason for r in read(tmp_path, source="kaggle").rejections] == [
        True
    ]


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("connectx", [1, 2]), ("hungry_geese", [2, 3, 4, 1]), ("oshi_zumo_forfeit", [2, 1])],
)
def test_real_replays(name, ranks):
    path = public_data("kaggle") / f"{name}.json"
    found, _ = results(path)
    assert list(found["episode_return"].values()) == json.loads(path.read_text())["rewards"]
    assert list(found["rank"].values()) == ranks


def open_spiel(path, statuses, rewards, last):
    """Tic-tac-toe as kaggle-environments writes it: a turn to set up, a's move, and then b's."""

    def state(status, submission=-1, **more):
        return {"status": STATUS[status], "action": {"submission": submission}} | more

    steps = [
        [state("A"), state("A")],
        [state("A", info={"actionApplied": None}), state("I")],
        [state("I", 4, info={"actionApplied": 4}), state("A")],
        [state(statuses[0], reward=rewards[0]), state(statuses[1], reward=rewards[1]) | last],
    ]
    info = {"TeamNames": ["a", "b"], "seed": 7}
    document = {"name": "open_spiel_tic_tac_toe", "steps": steps, "rewards": rewards, "info": info}
    path.write_text(json.dumps(document | {"configuration": {"seed": None}}))
    return path


@pytest.mark.parametrize(("applied", "is_illegal"), [(None, True), (9, False)])
def test_open_spiel_has_a_turn_to_set_up_and_hides_illegal_moves(tmp_path, applied, is_illegal):
    last = {"action": {"submission": 9}, "info": {"actionApplied": applied}}
    found, warnings = results(open_spiel(tmp_path / "1.json", "DD", [1, -1], last))
    assert (found["episode_length"], found["win_rate"]) == ({"a": 1, "b": 1}, {"a": 1, "b": 0})
    assert ("b, illegal move (1)" in warnings) == is_illegal
    assert {episode.labels[2] for episode in players(tmp_path)} == {"7"}


def test_a_voided_match_is_no_ones_loss(tmp_path):
    log = read(open_spiel(tmp_path / "1.json", "EE", [None] * 2, {"action": None}), source="kaggle")
    assert {(episode.end, episode.outcome) for episode in log.episodes} == {("abandoned", None)}
    assert "Caution: The environment voided 1 of 1" in log.said
    assert "Failed: b, ERROR (1)." in log.said


def test_werewolf_has_roles_and_teams(tmp_path):
    roles = {"z": "Seer", "y": "Werewolf", "x": "Villager"}
    end = {"all_players": [{"id": name} for name in roles]}
    end["all_players_and_role"] = dict(sorted(roles.items()))
    seats = [("AID", [0, 0, 1]), ("IAD", [0, 0, 0]), ("IID", [0, 0, 1])]
    info = {"TeamNames": list("abc"), "GAME_END": end}
    found = players(replay(tmp_path / "1.json", *seats, name="werewolf", info=info))
    assert [(each.labels[1], each.frames[0].team, each.outcome) for each in found] == [
        *(("Seer", "Villagers", "win"), ("Werewolf", "Werewolves", "loss")),
        ("Villager", "Villagers", "win"),
    ]
    info["GAME_END"] = {"terminated_with_agent_error": True}
    found = players(replay(tmp_path / "1.json", *seats, name="werewolf", info=info))
    assert {(each.end, each.outcome, each.labels[1]) for each in found} == {("abandoned", None, "")}


def test_observations_are_never_built(tmp_path):
    path = replay(tmp_path / "1.json", ("AD", [0, 1]), ("AD", [0, 0]))
    observation = '"observation": [NaN' + ",{}" * 250_000 + '], "status"'
    text = path.read_text().replace('"status"', observation)
    tracemalloc.start()
    parsed = parse_replay(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert parsed.final_rewards() == [1, 0]
    assert peak < 4 * len(text)  # as Python's objects they would take 24 times as much
