import pytest

from gh_stream.config.loading import parse_config
from gh_stream.scoring import Scorer
from gh_stream.state import State
from tests.support.play import envelope, episode, windows_of

FIGHTS = {"start": ["fight"], "end": ["peace"]}


def spans(steps, flags=None, end=True, **horizon):
    flagged = [(flags or {}).get(i) for i in range(steps)]
    played = episode("m", end, reward=[1] * steps, event_flag=flagged)
    return [(w.start, w.length) for w in windows_of(played, metrics=["reward_rate"], **horizon)]


def test_a_long_event_is_cut_by_length():
    assert spans(800, {0: "fight"}, length=200) == [(0, 200), (200, 200), (400, 200), (600, 200)]


def test_the_tail_is_what_no_window_covers():
    full = [(0, 20), (10, 20), (20, 20)]
    assert spans(47, length=20, stride=10) == [*full, (40, 7)]
    assert spans(47, length=20, stride=10, tail="drop") == full
    assert spans(40, length=20, stride=10) == full
    assert spans(47, end=False, length=20, stride=10) == full


def test_a_flag_opens_a_window_and_a_held_flag_is_one_event():
    flags = {2: "a", 3: "a", 5: "a", 6: "b"}
    assert spans(8, flags, strategy="event") == [(0, 2), (2, 3), (5, 1), (6, 2)]
    assert spans(8, flags, strategy="equal", length=4) == [(0, 4), (4, 4)]


def test_a_window_from_start_to_end_is_scored_as_soon_as_it_ends():
    assert spans(6, {2: "fight", 5: "peace"}, end=False, strategy="event", events=FIGHTS) == [
        (2, 4)
    ]


def test_a_whole_episode_has_no_value_until_it_ends():
    assert spans(600, end=False, length="full") == []
    assert spans(600, {9: "a"}, length="full") == [(0, 600)]


def test_lengths_count_steps_and_large_ids_stay_exact():
    steps = episode("m", reward=[1] * 4)
    for i, step in enumerate(steps):
        step["step_id"] = 2**62 + 1 + 1000 * i
    windows = windows_of(steps, length=2, metrics=["reward_rate"])
    assert [(w.first_step - 2**62, w.last_step - 2**62) for w in windows] == [
        (1, 1001),
        (2001, 3001),
    ]


@pytest.mark.parametrize("cut", [{"length": "full"}, {"strategy": "event"}, {"length": 200}])
def test_the_state_of_an_endless_episode_stays_small(cut):
    state = State()
    metrics = ["reward_rate", "recovery_ability"]
    scorer = Scorer(parse_config([{"name": "h", "metrics": metrics, **cut}]), state)
    for first in range(0, 20_000, 1000):
        scorer.apply([envelope(episode("m", end=False, first=first, reward=[-1] * 1000))])
        assert sum(map(len, state.everything().values())) < 12_000
