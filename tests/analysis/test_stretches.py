"""Where in the game a gap arises. The weakness is put there, and must be found there."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

import gh_stream
from gh_stream.analysis import Summarizer
from gh_stream.analysis.win_chance import win_chance_of
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import pack_columns
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring.catalog import Catalog
from tests.support.play import Pipeline, envelope, episode
from tests.support.races import GAME, races
from tests.support.services import public_data

RESULTS = parse_config(
    [{"name": "long", "length": "full", "metrics": ["match_score", "episode_return"]}]
)


def analysis_of(*envelopes, config=RESULTS):
    results = run_stages(envelopes, config).results
    game = next(iter(results.versions))[0]
    return Summarizer(Catalog(config), is_live=False).analysis(results, game)


def compared(*envelopes, **rule):
    found = analysis_of(*envelopes).compare("A", "B", ComparisonConfig(**rule))[0]
    if found.stretches:
        (row,) = (row for row in found.rows if row.metric == found.split_metric)
        assert sum(each.difference for each in found.stretches) == pytest.approx(row.difference)
    return found


def singled_out(comparison):
    sure = (each for each in comparison.stretches if each.ci and each.ci[0] * each.ci[1] > 0)
    return [(each.first_step, each.last_step) for each in sure]


def test_stretches_and_events_by_hand():
    a = {"win_chance": [0.5, 0.75, 0.25], "event_flag": [None, "fight", None], "outcome": "loss"}
    b = {"win_chance": [0.25, 0.5], "outcome": "win"}
    steps = [
        step
        for i in range(10)
        for step in episode(f"a{i}", agent="A", **a) + episode(f"b{i}", agent="B", **b)
    ]
    found = compared(envelope(steps))
    assert [(s.first_step, s.last_step, s.difference) for s in found.stretches] == [
        (0, 0, pytest.approx(0.25)),
        (1, 1, pytest.approx(0.25 - 0.25)),
        (2, 2, pytest.approx(-0.5 - 0.5)),
        (3, 3, pytest.approx(-0.25)),
    ]
    events = {each.event: each.difference for each in found.events}
    assert events == pytest.approx({"": 0.25 - 0.75, "fight": -0.75})
    play = found.stretches[2].play
    assert (play.match_id, play.agent, play.first_step, play.gain) == ("a0", "A", 2, -0.5)
    assert found.stretches[1].play is None  # it has no gap


@pytest.mark.parametrize("field", ["lead", "win_chance", "reward"])
@pytest.mark.parametrize("first", [1, 21, 51])
def test_a_weakness_is_found_where_it_is(field, first):
    found = compared(races(first, 300, range(first, first + 10), [field]))
    assert (first, first + 9) in singled_out(found)
    assert found.where.startswith("A loses ")
    assert found.where.endswith(f"to B between steps {first} and {first + 9}.") or (
        f"to B between steps {first} and {first + 9}, and" in found.where
    )


def test_a_weakness_in_all_play_singles_out_no_place():
    found = compared(races(0, 300, range(1, 61), slip=0.1))
    assert found.where.endswith("to B, and no stretch of the game stands out.")


def test_a_weakness_after_an_event_is_found_by_event():
    rng, frames = np.random.default_rng(0), []
    for number in range(150):
        at = int(rng.integers(55))
        played = races(number, 1, range(at + 1, at + 6), ["reward"], first=number, slip=2)
        frames += [replace(f, flags={"ambush": [at], "calm": [at + 5]}) for f in played.frames]
    found = compared(Envelope(frames))
    assert found.where.endswith("after the event ambush.")
    for each in found.events:
        assert each.ci[0] < (-2 * 5 * 2 if each.event == "ambush" else 0) < each.ci[1]


@pytest.mark.slow
def test_equal_agents_rarely_have_a_stretch_singled_out():
    runs = [compared(races(seed, 60, steps=20)) for seed in range(100)]
    assert sum(bool(each.stretches) for each in runs) > 80
    assert sum(bool(singled_out(each) or each.where) for each in runs) <= 5


def without_columns(frame):
    return replace(frame, columns=(), buffers=())


SHAPES = {
    "one side recorded": lambda frames: frames[::2],
    "one side has no lead": lambda frames: frames[::2] + list(map(without_columns, frames[1::2])),
    "some have no lead": lambda frames: frames[:-40] + list(map(without_columns, frames[-40:])),
    "forfeits": lambda frames: [
        replace(f, outcome=None, end="abandoned") if f.outcome == "loss" and at < 40 else f
        for at, f in enumerate(frames)
    ],
    "seats": lambda frames: [
        replace(f, role="wb"[(at + (at % 6 < 2)) % 2]) for at, f in enumerate(frames)
    ],
    "runs": lambda frames: [
        replace(f, episode=replace(f.episode, run_id=str(int((at // 2) ** 0.4))))
        for at, f in enumerate(frames)
    ],
    "a book for the first moves": lambda frames: [
        piece for f in frames for piece in (without_columns(f.split(8)[0]), f.split(8)[1])
    ],
    "leads in another unit": lambda frames: [
        replace(f, buffers=pack_columns({"lead": f.arrays()["lead"] * 1e-4})[1]) for f in frames
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_stretches_add_up_to_the_verdicts_difference_whatever_the_matches(shape):
    frames = SHAPES[shape](races(0, 300, range(21, 31)).frames)
    found = compared(Envelope(frames), unit="run" if shape == "runs" else None)
    assert "between steps 21 and 30" in found.where
    assert any("no win chance along the way" in note for note in found.notes) == (
        shape == "some have no lead"
    )


def test_agents_that_never_met_are_split_on_common_ground():
    played = races(0, 300, range(21, 31), names="AX"), races(1, 200, names="BX", first=300)
    assert "between steps 21 and 30" in compared(*played).where


def test_a_lead_that_is_noise_rarely_has_skill_even_where_long_games_are_won():
    found = []
    for seed in range(20):
        frames = races(seed, 100, fields=["noise"], steps=20).frames[::2]
        frames = [f if f.outcome == "win" else f.take(np.arange(8)) for f in frames]
        found.append(
            win_chance_of(GAME, run_stages([Envelope(frames)], RESULTS).results.episodes(GAME))
        )
    assert sum(each.has_skill for each in found) <= 1


def log_of(path, frames):
    with path.open("w") as file:
        for frame in frames:
            key, columns = frame.episode, {k: v.tolist() for k, v in frame.arrays().items()}
            for step in episode(key.match_id, outcome=frame.outcome, agent=key.agent, **columns):
                print(json.dumps(step), file=file)
    return path


def test_the_report_says_that_noise_has_no_win_chance_to_offer(tmp_path):
    log = log_of(tmp_path / "log.jsonl", races(0, 100, range(5), ["noise"], steps=20).frames)
    assert any("no win chance to offer" in each for each in gh_stream.evaluate(log).warnings)
    result = gh_stream.compare("A", "B", log)
    assert json.loads(result.format("json"))["games"][0]["stretches"] == []
    assert "no win chance to offer" in result.format("markdown")


def test_a_win_chance_in_percent_is_named():
    steps = [s for i in range(30) for s in episode(str(i), outcome="win", win_chance=[55, 70])]
    assert "does not run from 0 to 1" in analysis_of(envelope(steps)).win_chance.text


def test_a_drop_says_where_it_arose():
    played = races(0, 300), races(1, 200, range(41, 51), first=300, slip=0.7)
    (drop,) = analysis_of(*played).drops(agents=["A"])
    assert (drop.first_step, drop.last_step) == (41, 50)
    assert drop.where == "Most of it arose between steps 41 and 50."


def test_a_checkpoints_drop_says_where_it_arose():
    played = (
        races(0, 200, names=["ckpt-1", "X"]),
        races(1, 200, range(11, 21), names=["ckpt-2", "X"], first=200, slip=0.7),
    )
    (drop,) = analysis_of(*played).drops(agents=["ckpt-2"])
    assert (drop.fell_from, drop.first_step, drop.last_step) == ("ckpt-1", 11, 20)


@pytest.mark.parametrize(("field", "is_behind"), [("lead", True), ("noise", False)])
def test_win_chance_stands_for_the_short_horizon_only_where_it_has_skill(field, is_behind):
    frames = races(0, 150, range(21, 31), [field]).frames
    rng = np.random.default_rng(0)
    for frame in frames:  # A farms a shaped reward, and loses
        farmed = rng.random(60) + (frame.episode.agent == "A")
        frame.columns, frame.buffers = pack_columns(frame.arrays() | {"reward": farmed})
    feedback = analysis_of(Envelope(frames), config=parse_config({})).compare("A", "B", None)[1]
    (short,) = (each for each in feedback.horizons if each.horizon == "short")
    assert (short.standing < 0.5) == is_behind


def test_live_gives_the_stretches_of_the_finished_log():
    played, live = races(0, 100, range(21, 31)), Pipeline()
    summary = Summarizer(Catalog(live.config)).summarize(
        live.deliver(played).restart().aggregator.results()
    )
    (found,) = summary.comparisons
    assert found.stretches
    assert (
        found.stretches
        == analysis_of(played).compare(found.agent, found.baseline, None)[0].stretches
    )


@pytest.mark.slow
def test_an_engine_that_is_weakened_on_moves_21_to_35():
    result = gh_stream.compare("lapse", "base", public_data("chess") / "lapse.pgn.gz", source="pgn")
    (game,) = json.loads(result.format("json"))["games"]
    gap = (95 - 266) / 400
    assert sum(each["difference"] for each in game["stretches"]) == pytest.approx(gap)
    held = (each["difference"] for each in game["stretches"] if 21 <= each["first_step"] <= 40)
    assert sum(held) / gap > 0.8
    assert all(
        each["ci"][0] <= 0 <= each["ci"][1] for each in game["stretches"] if each["last_step"] <= 20
    )
    assert game["where"].endswith("of its 0.43 points a game to base between steps 21 and 40.")
