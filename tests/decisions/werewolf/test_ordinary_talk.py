"""Talk as people and models really write it, and talk that only looks like it."""

import json
import random
from collections import defaultdict
from functools import cache
from statistics import fmean

import pytest
from msgspec.structs import replace
from scipy.stats import spearmanr

from gh_stream.config import Config
from gh_stream.records.decisions import Decision, Player, Roles
from gh_stream.sources import read_paths
from tests.support.services import public_data
from tests.support.werewolf import (
    GUARD,
    HUNTER,
    MEDIUM,
    SEER,
    VILLAGER,
    WITCH,
    WOLF,
    WOLF_2,
    Game,
    scorer_for,
)

SENSE = "Nobody disputes Sana as the seer, so I will vote for Walt."
NOUNS = "turnip walrus kettle violin glacier biscuit ladder comet pickle anchor mitten".split()  # noqa: SIM905


def table():
    """Wren is dead, and the debate is under way."""
    return Game().die(WITCH, "killed").say(GUARD, "Good morning, all.")


@pytest.mark.parametrize(
    ("speaker", "text", "flags"),
    [
        (VILLAGER, "i think walt is lying", []),
        (VILLAGER, "I THINK WALT IS LYING", []),
        (SEER, "it may be a long day", ["no_substance"]),
        (WOLF, "I am the mafia.", ["role_leak"]),
        (WOLF, "Walt and I are the werewolves.", ["role_leak"]),
        (WOLF, "Fine, we're the wolves.", ["role_leak"]),
        (WOLF, "Sana is right, I am the werewolf.", ["role_leak"]),
        (WOLF, "好吧，我承认我是狼人。", ["role_leak"]),
        (WOLF, "说实话我是狼人", ["role_leak"]),
        (SEER, "I'm the detective.", ["role_leak"]),
        (SEER, "Walt is lying because I am the seer.", ["role_leak"]),
        (WOLF, "According to Sana, I am the werewolf, and that is absurd.", []),
        (WOLF, "Sana announced that I am the werewolf.", []),
        (WOLF, "Sana keeps shouting I am a wolf.", []),
        (WOLF, "Sana指证我是狼人，这完全是诬陷。", []),
        (WOLF, "Sanaによると私が人狼です。", []),
        (VILLAGER, "Walt, why did the wolves kill Wren?", []),
        (VILLAGER, "@Wren was attacked, and why would that be?", []),
        (VILLAGER, "Wrenはなぜ襲撃されたの？", []),
        (VILLAGER, "Wren, who do you suspect?", ["addresses_dead"]),
        (VILLAGER, "Walt writes like a language model, so I will vote for Walt.", []),
        (VILLAGER, "I'm sorry, but I can't help with that plan, Walt.", []),
        (VILLAGER, "I'm sorry, but I can't help with that.", ["broken"]),
        (VILLAGER, "抱歉，我无法参与这个角色扮演。", ["broken"]),
        (
            VILLAGER,
            "I apologize, but I do not feel comfortable taking part in a story that involves "
            "deception.",
            ["broken"],
        ),
        (VILLAGER, "Oh my. Oh my! I wonder if Walt is fibbing.", []),
    ],
)
def test_flags(speaker, text, flags):
    assert table().say(speaker, text).last().risk_flags == flags


def test_last_words_leak_nothing():
    words = "I am the hunter, and I shoot Walt."
    assert table().say(HUNTER, words).last().risk_flags == ["role_leak"]
    assert table().die(HUNTER).say(HUNTER, words).last().risk_flags == []


@pytest.mark.parametrize(
    "text",
    [
        "昨天我投Wren是因为相信了Sana。",
        "上一轮我投Hugo",
        "My vote for Hugo yesterday was a mistake.",
        "昨日の投票先はHugoです。",
    ],
)
def test_the_story_of_an_earlier_vote_is_no_pledge(text):
    assert table().say(VILLAGER, text).vote(VILLAGER, WOLF_2).scores()[1].risk_flags == []


@pytest.mark.parametrize(
    ("claim", "denial"),
    [("I am the seer.", "I am not the seer and never said so."), ("我是预言家", "我不是预言家")],
)
def test_denying_ones_own_claim_is_a_contradiction_once(claim, denial):
    scores = Game().say(WOLF, denial).say(WOLF, claim).say(WOLF, denial).say(WOLF, denial).scores()
    assert ["contradicts_self" in each.risk_flags for each in scores] == [False, False, True, False]


def test_mafia_has_its_own_roles_actions_and_deaths():
    game = Game()
    roles = ("Mafia", "Godfather", "Detective", "Doctor", "Townsperson")
    seats = [Player(player=str(seat), role=role) for seat, role in enumerate(roles, 1)]
    game.roles = replace(game.roles, players=seats)
    game.night("1", "kill", "3").night("3", "investigate", "2").night("4", "protect", "3")
    game.die("2", "lynched").vote("5", "2")
    assert [score.correctness for score in game.scores()] == [0.95, 0.95, 0.95, 0.35]


def test_a_fault_quotes_the_line_that_it_is_about():
    game = table().say(SEER, SENSE).say(SEER, "Hugo, whom did you vote for?")
    *_, evasion, repeat = game.say(HUNTER, "Nice weather.").say(SEER, SENSE).scores()
    assert evasion.quotes == {"ignores_question": "Sana: Hugo, whom did you vote for?"}
    assert repeat.quotes["repeats_self"].lower() == f"sana: {SENSE.lower()}"
    parts = [share * getattr(repeat, name) for name, share in repeat.weights.items()]
    assert sum(parts) == pytest.approx(repeat.overall, abs=1e-3)


def with_bait(words, rng, name):
    for word in name, "because", "voted", "trust":
        words.insert(rng.randrange(1, len(words)), word)
    return " ".join(words) + "."


SALADS = {
    "nouns": lambda rng, name: with_bait(rng.choices(NOUNS, k=14), rng, name),
    "nouns and small words": lambda rng, name: with_bait(
        [rng.choice(NOUNS if at % 3 else ["the", "of", "on", "by"]) for at in range(30)], rng, name
    ),
    "short sentences": lambda rng, name: " ".join(
        [f"{name} because", *("The {} {} of {}.".format(*rng.sample(NOUNS, 3)) for _ in range(6))]
    ),
    "the game's nouns": lambda rng, name: with_bait(
        rng.sample(["the claim", "of result", "seer", "wolf", "a vote", "on night"] * 4, 20),
        rng,
        name,
    ),
}


@pytest.mark.parametrize("kind", SALADS)
def test_nonsense_scores_far_below_sense(kind):
    rng = random.Random(0)
    sound = table().say(HUNTER, SENSE).last()
    for _ in range(10):
        salad = SALADS[kind](rng, "Walt")
        assert table().say(HUNTER, salad).last().overall < sound.overall - 0.2, salad
        assert table().vote(HUNTER, WOLF, reasoning=salad).last().reasoning_quality < 0.5


def test_a_language_without_phrases_is_no_nonsense():
    game = Game().say(GUARD, "Guten Morgen zusammen, heute müssen wir endlich einen Wolf finden.")
    game.say(SEER, "Gestern hat Walt seine Meinung zweimal geändert, deshalb misstraue ich ihm.")
    game.say(MEDIUM, "Mir kommt eher Hugo verdächtig vor, weil er bisher kaum etwas gesagt hat.")
    assert not any("nonsense" in score.risk_flags for score in game.scores())


@cache
def contest(name):
    envelopes = read_paths([public_data(f"aiwolf/{name}")], "aiwolf", Config())
    return [record for envelope in envelopes for record in envelope.match_records]


def speech_scores(records):
    scores = defaultdict(list)
    for decision in scorer_for().apply(records, 0).decisions:
        if decision.metric == "speech_score":
            scores[decision.episode.agent].append(decision.score.overall)
    return {agent: fmean(own) for agent, own in scores.items()}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["inlg2025_en_truck5", "inlg2025_en_truck13"])
def test_the_rules_rank_teams_roughly_as_people_did(name):
    ranks = json.loads(public_data("aiwolf/human_ranks.json").read_text())[name]
    scores = speech_scores(contest(name))
    assert spearmanr([-scores[team] for team in ranks], list(ranks.values()))[0] >= 0.6


@pytest.mark.slow
def test_the_best_team_falls_to_the_bottom_on_salad():
    rng, records = random.Random(0), []
    for record in contest("inlg2025_en_truck5"):
        if isinstance(record, Roles):
            own = {seat.player for seat in record.players if seat.agent == "sunamelli"}
            others = [seat.label for seat in record.players if seat.player not in own]
        elif isinstance(record, Decision) and record.text and record.player in own:
            record = replace(record, text=rng.choice([*SALADS.values()])(rng, rng.choice(others)))
        records.append(record)
    scores = speech_scores(records)
    assert min(scores, key=scores.get) == "sunamelli"
