"""What the view of a match says, against values worked out by hand."""

import random
import re
from types import SimpleNamespace

import numpy as np
import pytest

from gh_stream.config.loading import parse_config
from gh_stream.outputs.html import render
from gh_stream.outputs.match.view import MatchView
from gh_stream.outputs.match_links import MatchPlace
from gh_stream.records.envelope import Envelope
from gh_stream.records.match_log import MatchLog
from gh_stream.runtime.offline import run_stages
from gh_stream.runtime.replay import replay
from gh_stream.scoring import Scorer
from gh_stream.sources import read_paths
from gh_stream.state import State
from tests.support.fading import frame
from tests.support.play import envelope, episode, random_episode
from tests.support.services import public_data
from tests.support.werewolf import GUARD, SEER, VILLAGER, WOLF, WOLF_2, Game

CONFIG = parse_config({})


def view_of(played, model=None, log=None, **where):
    played = played if isinstance(played, Envelope) else envelope(played)
    match = played.frames[0].episode.match if played.frames else played.match_records[0].match
    place = MatchPlace(match.game, match.run_id, match.match_id, **where)
    rows = run_stages([played], CONFIG).results.of_match(match)
    steps = [] if place.step is None else [place.step]
    log = log(match) if log else replay([played], Scorer(CONFIG, State()), {match: steps})[match]
    return MatchView(log, rows, [place], model, kept="for a week")


def text_of(view):
    return " ".join(re.sub("<[^>]+>", " ", render("match_view.html", view=view)).split())


def test_changes_in_win_chance_add_up_to_the_result_and_a_hole_keeps_the_last_value():
    chances, moves = [0.5, 0.6, None, 0.2, 0.25], [4, 3, 7, 2, 1]
    view = view_of(episode("m", outcome="loss", first=1, win_chance=chances, action=moves))
    assert view.focus.changes == pytest.approx([0.1, 0, -0.4, 0.05, -0.25])
    assert view.worst == (3, "7", "win chance fell from 60% to 20%", True)
    assert view.swings[-1].text == "win chance fell from 25% to 0%, as the match ended"
    assert view.chosen == [3]


@pytest.mark.parametrize(
    ("where", "chosen"),
    [
        ({}, 30),
        ({"step": 20}, 20),
        ({"step": 21}, 30),
        ({"step": 999}, 60),
        ({"step": 40, "last_step": 60}, 50),  # of two equal falls
        ({"step": 10, "last_step": 20}, 20),  # it has no fall
    ],
)
def test_a_link_to_a_window_leads_to_its_worst_step(where, chosen):
    steps = episode("m", lead=[0, 1, 5, -1, -2, -3])
    steps = [step | {"step_id": 10 + 10 * step["step_id"]} for step in steps]
    assert view_of(steps, **where).chosen == [chosen]


def test_the_loser_is_looked_at_unless_the_link_names_the_winner():
    steps = episode("m", outcome="win", agent="w", lead=[0, 3, 2])
    steps += episode("m", outcome="loss", agent="l", lead=[0, -3, -2])
    assert (view_of(steps).focus.name, view_of(steps).headline) == ("l", "w won; l lost")
    assert view_of(steps, agent="w").worst.text == "lead fell from 3 to 2"
    listed = view_of(steps).listed_steps()[1]
    assert [(each.step, each.player.name) for each in listed] == [
        (step, name) for step in range(3) for name in "wl"
    ]
    timed = [step | {"timestamp": 2 * step["step_id"] + (step["agent"] == "w")} for step in steps]
    assert [each.player.name for each in view_of(timed).listed_steps()[1]] == list("lwlwlw")


def test_a_model_turns_lead_into_win_chance_but_the_logs_own_comes_first():
    model = SimpleNamespace(chances=lambda lead, steps_before: 0.5 + lead / 10 + steps_before / 100)
    steps = episode("m", outcome="draw", first=7, lead=[0, 2, -1])
    assert view_of(steps, model).focus.chance == pytest.approx([0.5, 0.71, 0.42])
    assert "fitted from" in text_of(view_of(steps, model))
    logged = view_of([step | {"win_chance": 0.9} for step in steps], model)
    assert logged.worst.text == "win chance fell from 90% to 50%, as the match ended"


def test_with_rewards_alone_the_worst_step_is_the_lowest_and_a_flat_episode_has_none():
    view = view_of(episode("m", reward=[1, 1, -5, 1, 3], action=[[0.5, 1]] * 5))
    assert view.worst == (2, "[0.5, 1]", "a reward of -5, where the median is 1", True)
    flat = view_of(episode("m", reward=[1, 1, 1]))
    assert (flat.worst, flat.swings, flat.chosen) == (None, [], [2])


def test_steps_that_came_twice_or_out_of_order_are_shown_once_in_order():
    steps = episode("m", reward=[1, 2, 3, 4], event_flag=[None, "hit", None, None])
    parts = steps[1:3], steps[:1], [steps[1] | {"reward": 9}], steps[3:]
    focus = view_of(Envelope([each for part in parts for each in envelope(part).frames])).focus
    assert (focus.reward.tolist(), focus.events) == ([1, 2, 3, 4], {1: ["hit"]})


def test_a_very_long_episode_shows_the_part_around_the_link_and_keeps_its_spike():
    rewards = np.zeros(60_000)
    rewards[7_123] = -9
    frames, rest = [], frame("m", rewards)
    while rest.size > 1_000:
        head, rest = rest.split(1_000)
        frames.append(head)
    view = view_of(Envelope([*frames, rest]), step=7_120, last_step=7_139)
    assert view.chosen == [7_123]
    assert view.notice.endswith("Here are 11,000 of this match's 60,000 steps.")
    (line,) = view.timeline.charts()[0].lines
    assert line.path.count("L") < 500
    assert len({point.split()[1] for point in line.path[1:].split("L")}) == 2


def test_an_expired_match_says_so_and_keeps_its_result():
    text = text_of(view_of(episode("m", outcome="win", reward=[1, 2]), log=MatchLog))
    assert "Match m: a won" in text
    assert "This match has expired" in text and "kept for a week" in text


def test_a_transcript_has_every_speech_whole_and_votes_by_name():
    speech = "Wanda lied about her vote. " * 30 + "\nThe <b>end</b>."
    game = Game().say(SEER, speech).vote(VILLAGER, WOLF, reasoning="She lied").die(WOLF)
    game.moves.append(game.moves[0])
    view = view_of(Envelope(match_records=game.records), decision="any-1")
    assert [(each.player.name, each.deed, each.text) for each in view.transcript] == [
        ("Sana", "speech", speech),
        ("May", "vote → Wanda", ""),
        ("Wanda", "executed", ""),
    ]
    assert [each.scored.score for each in view.transcript[:2]] == game.scores()
    assert view.anchors == {("entry", 1): ["chosen"]}
    text = text_of(view)
    assert "The &lt;b&gt;end&lt;/b&gt;." in text and "She lied" in text
    assert "Sana team-3 seer" in text and not view.notice


def test_an_expired_transcript_still_has_the_worst_decision_that_led_there():
    game = Game().vote(VILLAGER, SEER)
    view = view_of(Envelope(match_records=game.records), log=MatchLog, decision="any-0")
    assert [each.deed for each in view.transcript] == ["vote Sana"]
    assert "expired" in view.notice


@pytest.mark.parametrize("seed", range(12))
def test_any_episode_can_be_drawn(seed):
    rng = random.Random(seed)
    steps = [
        step | {"agent": f"a{player}"}
        for player in range(rng.choice([1, 2, 7]))
        for step in random_episode(rng, "m", rng.choice([1, 2, 45]))
    ]
    steps[0] |= {"reward": rng.choice([1e308, -1e308, 0])}
    html = render("match_view.html", view=view_of(steps, step=rng.randrange(60)))
    assert html.count('id="chosen"') == 1
    assert not re.search(r"\b(nan|inf)\b", html)


@pytest.mark.parametrize("first", [-(2**63), 2**53, 2**63 - 3])
def test_any_step_ids_can_be_drawn(first):
    view = view_of(episode("m", first=first, lead=[1, 0, 2], reward=[0, 0, 1]))
    assert f"Around step {first}" in text_of(view)
    assert len(view.listed_steps()[1]) == 3


@pytest.mark.parametrize(
    ("rewards", "worst"),
    [
        # A car stands at the start, leaves the track twice, and does not come back.
        ([0, 1, 1, 1, 0.001, 0.5, 1, 1, 1, 0.5, 0.001, 0.001, 0.001], 10),
        ([-9, -8, -5, -2, -1, -1, -3, -1, -1, -1, -1], 6),  # a pendulum swings up, and slips once
        ([-100, 1, 1, 0.9, 1], 0),
        ([0, 0, 1, 1, 1], None),
    ],
)
def test_a_slow_start_is_no_fall_and_a_lasting_one_is_named_where_it_began(rewards, worst):
    assert view_of(episode("m", reward=rewards)).focus.worst_step() == worst


@pytest.mark.parametrize("first", [0, 1, 500])
def test_a_stretch_counts_steps_from_the_first_whatever_their_ids(first):
    steps = episode("m", first=first, lead=[9, 0, 0, -2, -3, -3, -20])
    view = view_of(steps, step=3, last_step=5, counted=1)
    assert (view.chosen, view.worst.text) == ([first + 2], "lead fell from 0 to -2")
    assert f"the worst of steps {first + 2} to {first + 4} was" in text_of(view)


def test_a_match_of_teams_names_the_team_that_won():
    seats = {"a": "red", "b": "red", "c": "blue", "d": "blue"}
    steps = [
        step | {"team": team}
        for agent, team in seats.items()
        for step in episode("m", outcome="win" if team == "blue" else "loss", agent=agent, lead=[0])
    ]
    assert view_of(steps).headline == "team blue won"


@pytest.mark.parametrize(
    ("dead", "headline"),
    [("12", "the village won"), ("1", ""), ("34568", "the werewolves won"), ("3456", "")],
)
def test_without_results_the_deaths_tell_which_side_won(dead, headline):
    game = Game().say(SEER, "Hello.")
    for player in dead:
        game.die(player)
    assert view_of(Envelope(match_records=game.records)).headline == headline


def test_a_guard_saves_nobody_if_the_wolves_killed_their_other_choice():
    game = Game().night(GUARD, "guard", SEER).night(WOLF, "attack", SEER)
    assert "saved by Gus" in text_of(view_of(Envelope(match_records=game.records)))
    game.night(WOLF_2, "attack", VILLAGER).die(VILLAGER, "killed")
    assert "saved by" not in text_of(view_of(Envelope(match_records=game.records)))


def test_the_contests_pages_have_the_logs_own_winners_and_guarded_attacks():
    sides, guarded = {"VILLAGER": "village", "WEREWOLF": "werewolves"}, 0
    for path in sorted(public_data("aiwolf").glob("*13/*.log"))[:3]:
        (played,) = read_paths([path], "aiwolf", CONFIG)
        view, text = view_of(played), path.read_text()
        assert view.headline == f"the {sides[text.split(',')[-1].strip()]} won"
        saved = [
            (each.day, each.player.key.episode_id) for each in view.transcript if each.is_implied
        ]
        failed = re.findall(r"^(\d+),attack,(\d+),false", text, re.M)
        assert saved == [(int(day), seat) for day, seat in failed]
        guarded += len(saved)
    assert guarded
