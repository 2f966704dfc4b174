"""RLlib's batches and Stable-Baselines3's monitor files."""

import json
from math import log

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gh_stream.config import Config
from gh_stream.errors import GhStreamError
from gh_stream.runtime.offline import run_stages
from gh_stream.sources import read_paths
from tests.support.files import read, write_lines


def batch(eps_id, **columns):
    size = len(eps_id)
    return {"type": "SampleBatch", "eps_id": eps_id, "rewards": [1.0] * size} | columns


def means(path, source, agent=None):
    rows = run_stages(read_paths([path], source, Config(), agent=agent), Config()).report.rows
    return {(row.game, row.agent, row.metric): row.mean for row in rows}


def test_rllib_episodes_cross_lines_and_files(tmp_path):
    first = [batch([5, 5], dones=[False, False]), batch([9, 5], dones=[False, True])]
    write_lines(tmp_path / "output_0.json", first)
    write_lines(tmp_path / "output_1.json", [batch([9], obs=[[1, 2]], dones=[False])])
    ended, open_ = read(tmp_path, source="rllib").episodes
    assert (ended.ids, ended.end) == ([0, 1, 2], "terminated")
    assert (open_.ids, open_["state"], open_.end) == ([0, 1], [None, [1, 2]], "truncated")


def test_rllib_logits_give_entropy(tmp_path):
    line = batch([1], actions=[1], action_prob=[0.75], action_dist_inputs=[[0, log(3)]])
    found = means(write_lines(tmp_path / "a.json", [line]), "rllib", "ppo")
    entropy = -(0.25 * log(0.25) + 0.75 * log(0.75))
    assert found["default", "ppo", "decision_entropy"] == pytest.approx(entropy)
    assert found["default", "ppo", "action_confidence"] == pytest.approx(0.75)


def test_rllib_with_t_and_q_values_is_sorted_and_has_no_entropy(tmp_path):
    line = batch([1, 1], t=[1, 0], actions=[1, 0], action_prob=[0.9, 0.1], q_values=[[1, 2]] * 2)
    path = write_lines(tmp_path / "a.json", [line])
    (episode,) = read(path, source="rllib").episodes
    assert (episode.ids, episode["chosen_prob"]) == ([0, 1], [0.1, 0.9])
    assert ("default", "default", "decision_entropy") not in means(path, "rllib")


def test_rllib_gaussians_are_not_taken_for_logits(tmp_path):
    line = batch([1], actions=[[0.3]], action_prob=[2.5], action_dist_inputs=[[0.2, -1]])
    (episode,) = read(write_lines(tmp_path / "a.json", [line]), source="rllib").episodes
    assert episode.steps == [{"action_vector": [0.3], "reward": 1}]


def test_rllib_policies_are_agents_of_one_match(tmp_path):
    policies = {name: batch([4], agent_index=[n], truncateds=[True]) for n, name in enumerate("ab")}
    path = write_lines(tmp_path / "a.json", [{"policy_batches": policies}])
    keys = [episode.key for episode in read(path, source="rllib").episodes]
    assert [(key.match_id, key.agent) for key in keys] == [("4", "a"), ("4", "b")]


def test_rllib_damage_costs_a_batch_or_a_field(tmp_path):
    lines = [batch([1, 1], rewards=["x", 2], obs="BCJNGGhA" * 9), batch([1, 1], rewards=[1]), {}]
    path = write_lines(tmp_path / "a.json", lines)
    path.write_text(path.read_text() + json.dumps(batch([1]))[:-5])
    found = read(path, source="rllib")
    assert (found.episodes[0].steps, found.rejected_at) == ([{}, {"reward": 2}], [2, 3, 4])
    for words in "pickled obs", "rewards that are not numbers", "line 4, the last, is cut off":
        assert words in " ".join(found.warnings)


def monitor(folder, rows, env_id="Lander-v2", name="0.monitor.csv"):
    folder.mkdir(parents=True, exist_ok=True)
    header = "#" + json.dumps({"t_start": 1.5, "env_id": env_id}) + "\n"
    (folder / name).write_bytes((header + "".join(row + "\r\n" for row in rows)).encode())
    return folder


def test_sb3_rows_feed_the_long_horizon(tmp_path):
    monitor(tmp_path / "a2c-Lander-v2", ["r,l,t", "10.5,100,1.0", "-0.5,300,2.0"])
    monitor(tmp_path / "a2c-Lander-v2", ["r,l,t", "20,200,1.0"], name="1.monitor.csv")
    monitor(tmp_path / "ppo", ["r,l,t,is_success,note", '1,5,1,True,"a,b"', "3,7,2,0.0,"], "None")
    assert means(tmp_path, "sb3") == {
        ("Lander-v2", "a2c", "episode_return"): 10,
        ("Lander-v2", "a2c", "episode_length"): 200,
        ("default", "ppo", "episode_return"): 2,
        ("default", "ppo", "episode_length"): 6,
        ("default", "ppo", "win_rate"): 0.5,
        ("default", "ppo", "match_score"): 0.5,
    }


def test_sb3_bad_rows_cost_themselves(tmp_path):
    monitor(tmp_path, ["r,l,t", "nan,1,1", "1,-1,1", "1,1.5,1", "x,1,1", "1,2", "4,2,1"])
    found = read(tmp_path, source="sb3", agent="mine")
    assert ([e.key.agent for e in found.episodes], found.rejected_at) == (["mine"], [3, 4, 5, 6, 7])


def test_another_table_is_not_a_monitor(tmp_path):
    with pytest.raises(GhStreamError, match=r"columns r and l.*'step', 'reward'"):
        read(write_lines(tmp_path / "a.csv", ["step,reward", "1,2"]), source="sb3")


@pytest.mark.parametrize(
    "line",
    [batch([1, 1], action_prob=[0.5, 0.9]), {"policy_batches": {"red": batch([1])}}],
    ids=["one policy", "several"],
)
def test_rllib_batches_are_not_taken_for_steps(tmp_path, line):
    with pytest.raises(GhStreamError, match="pass --source rllib"):
        read(write_lines(tmp_path / "out.json", [line]))


def test_chess_games_are_not_taken_for_json(tmp_path):
    with pytest.raises(GhStreamError, match="holds chess games: pass --source pgn"):
        read(write_lines(tmp_path / "Games.PGN", ['[Event "a"]', "", "1. e4 e5 1-0"]))


def test_a_log_of_another_kind_gets_the_sources_named(tmp_path):
    with pytest.raises(GhStreamError, match=r"--source table \(the others are .*aiwolf"):
        read(write_lines(tmp_path / "game.log", ["0,status,1,SEER,ALIVE,team1"]))


def runs(path, **options):
    found = {}
    for episode in read(path, source="sb3", **options).episodes:
        found.setdefault(episode.key.agent, set()).add(episode.key.run_id)
    return {agent: len(ids) for agent, ids in found.items()}


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("ppo/ALE-Pong-v5_1 ppo/ALE-Pong-v5_2 a2c/ALE-Pong-v5_1", {"ppo": 2, "a2c": 1}),
        ("ppo/seed_1 ppo/seed_2 a2c/seed_1", {"ppo": 2, "a2c": 1}),
        ("ppo/ALE-Pong-v5 monday/dqn tuesday/dqn", {"ppo": 1, "dqn": 2}),
        ("run1 run2 PPO_1", {"run1": 1, "run2": 1, "PPO_1": 1}),
    ],
)
def test_sb3_folders_name_agents_and_runs(tmp_path, folders, expected):
    for number, folder in enumerate(folders.split()):
        monitor(tmp_path / folder, ["r,l,t", f"{number},1,1"], "ALE/Pong-v5")
    assert runs(tmp_path) == expected


@pytest.mark.parametrize(
    ("paths", "is_said"),
    [
        (["ppo/train/0.monitor.csv", "a2c/train/0.monitor.csv"], True),
        (["logs/ppo.monitor.csv", "logs/a2c.monitor.csv"], True),
        (["ppo/0.monitor.csv", "ppo/eval.monitor.csv"], True),
        (["lr1/ppo/Lander-v2_1/0.monitor.csv", "lr2/ppo/Lander-v2_1/0.monitor.csv"], True),
        (["1/ppo/Lander-v2_1/0.monitor.csv", "seed_2/ppo/Lander-v2_2/0.monitor.csv"], False),
    ],
)
def test_sb3_experiments_that_get_one_name_are_a_caution(tmp_path, paths, is_said):
    for number, path in enumerate(map(tmp_path.joinpath, paths)):
        monitor(path.parent, ["r,l,t", f"{number},5,1"], name=path.name)
    assert ("count as runs of one" in " ".join(read(tmp_path, source="sb3").warnings)) == is_said


def test_sb3_environments_are_one_run_in_order_of_time(tmp_path):
    for copy in "a/ppo", "b/ppo":
        monitor(tmp_path / copy, ["r,l,t", "1,10,1", "3,30,4", "5,10,0.9"])  # resumed at the end
        monitor(tmp_path / copy, ["r,l,t", "2,20,2", "4,25,4.5"], name="1.monitor.csv")
    frames = [episode.frames[0] for episode in read(tmp_path, source="sb3").episodes]
    assert [frame.episode_return for frame in frames] == [1, 2, 3, 4, 5]
    assert [frame.training_step for frame in frames] == [0, 0, 20, 40, 80]
    assert frames[2].origin.endswith("a/ppo/0.monitor.csv line 4")


def test_sb3_evaluations_are_kept_apart_from_training(tmp_path):
    run = tmp_path / "ppo" / "Lander-v2_1"
    run.mkdir(parents=True)
    saved = {"timesteps": [100, 200], "results": [[1, 2], [3, 6]], "ep_lengths": [[5, 5], [7, 7]]}
    np.savez(run / "evaluations.npz", **saved, successes=[[False, False], [False, True]])
    assert means(tmp_path, "sb3")["Lander-v2", "ppo", "win_rate"] == 0.25
    steps = [episode.frames[0].training_step for episode in read(run, source="sb3").episodes]
    assert steps == [100, 100, 200, 200]
    found = means(monitor(run, ["r,l,t", "9,1,1"]), "sb3")
    assert [found["Lander-v2", agent, "episode_return"] for agent in ("ppo", "ppo-eval")] == [9, 3]
    np.savez(run / "evaluations.npz", **saved | {"results": np.array([{}], object)})
    with pytest.raises(GhStreamError, match="not as EvalCallback writes it"):
        read(run, source="sb3")


def test_rllib_parquet_has_a_step_a_row_and_episodes_cross_files(tmp_path):
    def write(name, ids, ends):
        size, logits = len(ids), np.array([[0, log(3)]] * len(ids), "f4")
        columns = {"eps_id": ids, "agent_id": pa.nulls(size), "module_id": pa.nulls(size)}
        columns |= {"obs": ["BCJNGGhA" * 9] * size, "actions": [1] * size, "rewards": [2.0] * size}
        columns |= {"terminateds": ends, "truncateds": [False] * size}
        columns["action_dist_inputs"] = pa.FixedShapeTensorArray.from_numpy_ndarray(logits)
        (tmp_path / name).mkdir()
        table = pa.table(columns | {"action_logp": [log(0.75)] * size})
        pq.write_table(table, tmp_path / name / "0_000000.parquet")

    write("run-000001-00001", ["e1", "e1", "e2"], [False, True, False])
    write("run-000001-00002", ["e2", "e2", "e2"], [False, False, True])
    found = means(tmp_path, "rllib", "ppo")
    assert found["default", "ppo", "episode_return"] == 6
    assert found["default", "ppo", "action_confidence"] == pytest.approx(0.75)
    assert found["default", "ppo", "decision_entropy"] == pytest.approx(0.5623351)


def test_rllib_packed_episodes_name_the_setting(tmp_path):
    pq.write_table(pa.table({"item": [b"\x80"]}), tmp_path / "a.parquet")
    with pytest.raises(GhStreamError, match="output_write_episodes=False"):
        read(tmp_path, source="rllib")


@pytest.mark.parametrize("rows_a_file", [1, 4, 100])
def test_rllib_writes_that_repeat_all_earlier_rows(tmp_path, rows_a_file):
    for worker, lengths in enumerate([(3, 7, 2), (12,)]):
        rows = [
            {
                "eps_id": f"{worker}-{e}",
                "obs": [n / 7],
                "rewards": 1.0,
                "terminateds": n == size - 1,
            }
            for e, size in enumerate(lengths)
            for n in range(size)
        ]
        for write, written in enumerate((5, 9, 12)):
            (folder := tmp_path / f"run-{worker}-{write}").mkdir()
            for start in range(0, written, rows_a_file):
                table = pa.Table.from_pylist(rows[start : min(start + rows_a_file, written)])
                pq.write_table(table, folder / f"{start}.parquet")
    log = read(tmp_path, source="rllib")
    assert ([len(episode.ids) for episode in log.episodes], log.warnings) == ([3, 7, 2, 12], [])


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("rllib", "timesteps_total,episode_reward_mean,episode_len_mean"),
        (
            "rllib",
            "num_env_steps_sampled_lifetime,env_runners/episode_return_mean,episode_len_mean",
        ),
        ("sb3", "time/total_timesteps,rollout/ep_rew_mean,rollout/ep_len_mean"),
    ],
)
def test_progress_has_a_mean_for_each_iteration(tmp_path, source, header):
    (trial := tmp_path / "PPO_Pong-v5_1a2b3_00000_0_lr=0.1,seed=2_2025-01-31_12-00-00").mkdir()
    write_lines(trial / "params.json", [{"lr": 0.1}])
    rows = ["100,nan,nan,False", "200,5.5,20.25,False", "300,9,30.75,True"]
    path = write_lines(trial / "progress.csv", [f"{header},done", *rows])
    log = read(tmp_path if source == "rllib" else path, source=source)
    frames = [episode.frames[0] for episode in log.episodes]
    assert [(f.training_step, f.episode_return, f.episode_length) for f in frames] == [
        *((200, 5.5, 20), (300, 9, 31))
    ]
    assert {(f.episode.game, f.episode.agent) for f in frames} == {("Pong-v5", "PPO lr=0.1")}
    assert not log.rejections
    with pytest.raises(GhStreamError, match="--source"):
        read(path)


@pytest.mark.parametrize(("first", "is_said"), [("100,nan", False), ("100,1", True)])
def test_a_gap_in_progress_is_said_once_an_episode_has_ended(tmp_path, first, is_said):
    lines = ["timesteps_total,episode_reward_mean", first, "200,nan", "300,9"]
    log = read(write_lines(tmp_path / "progress.csv", lines), source="rllib")
    assert log.episodes[-1].frames[0].episode_return == 9
    assert ("no finite mean return" in " ".join(log.warnings)) == is_said


def test_an_npz_is_measured_before_it_is_unpacked(tmp_path):
    values = np.zeros((1000, 1000), "i1")
    saved = {"timesteps": np.arange(1000), "results": values, "ep_lengths": values}
    np.savez_compressed(tmp_path / "evaluations.npz", **saved)
    with pytest.raises(GhStreamError, match=r"1,000,000 values in 'results\.npy', and the limit"):
        read(tmp_path, source="sb3")


@pytest.mark.parametrize(
    ("source", "names"),
    [("table", ("match_id", "state", "reward")), ("rllib", ("eps_id", "obs", "rewards"))],
)
def test_images_in_parquet_are_never_read(tmp_path, source, names):
    images = pa.FixedSizeListArray.from_arrays(np.zeros(3 * 84 * 84 * 4, "u1"), 84 * 84 * 4)
    pq.write_table(pa.table([["a"] * 3, images, [1, 2, 3]], names), tmp_path / "a.parquet")
    log = read(tmp_path, source=source)
    assert log.episodes[0].steps == [{"reward": n} for n in (1, 2, 3)]
    assert f"Column {names[1]!r} has over 16,384 numbers" in log.said
