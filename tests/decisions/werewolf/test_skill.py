"""Votes and night actions against chance. The table is that of `tests.support.werewolf`."""

import pytest

from tests.support.werewolf import CAST, GUARD, SEER, VILLAGER, WOLF, WOLF_2, Game


def debated():
    return Game().say(GUARD, "Good morning.")


def test_a_vote_is_set_against_a_random_one():
    # Two wolves at 0.95, five power roles at 0.15 and the possessed at 0.35.
    assert Game().vote(VILLAGER, WOLF).last().skill == pytest.approx(0.95 - 3 / 8)


@pytest.mark.parametrize("voter", CAST)
def test_random_votes_come_to_nothing_in_every_role(voter):
    spared = {WOLF, WOLF_2} if voter in (WOLF, WOLF_2) else {voter}
    skills = [Game().vote(voter, target).last().skill for target in CAST.keys() - spared]
    assert sum(skills) == pytest.approx(0, abs=0.005)
    assert max(skills) > 0


def test_what_the_role_reveals_is_no_skill():
    def vote(target):
        return Game().night(SEER, "check", WOLF).vote(SEER, target).last().skill

    assert (vote(WOLF), vote(VILLAGER)) == (0, -0.6)


def test_a_blind_first_check_is_neither_skill_nor_error():
    assert [Game().night(SEER, "check", at).last().skill for at in (WOLF, VILLAGER)] == [None] * 2
    assert Game().night(SEER, "check", SEER).last().skill < 0
    # Two wolves at 0.95, the possessed at 0.50 and five others at 0.55.
    assert debated().night(SEER, "check", WOLF).last().skill == round(0.95 - 5.15 / 8, 3)
