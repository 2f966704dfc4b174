import msgspec
import pytest

from gh_stream.config.loading import parse_config
from gh_stream.decisions.decision_scorer import rules_definition
from gh_stream.errors import ConfigError
from tests.support.werewolf import SEER, VILLAGER, WOLF, WOLF_2, Game, scorer_for


def config_of(**settings):
    return {"decisions": {"settings": {"werewolf": settings}}}


def with_role(game, seat, role):
    players = game.roles.players
    players[int(seat) - 1] = msgspec.structs.replace(players[int(seat) - 1], role=role)
    return game


def test_one_number_can_be_changed_and_the_rest_stay():
    config = config_of(vote={"village": {"villager": 0.4}}, weights={"vote": {"impact": 0}})
    scores = Game().vote(SEER, VILLAGER).vote(VILLAGER, WOLF).scores(config)
    assert [score.overall for score in scores] == [0.4, 0.95]


def test_a_language_can_be_added():
    config = config_of(phrases={"pledge": {"de": ["ich stimme für <player>"]}})
    game = Game().say(SEER, "Ich stimme für Wanda.").vote(SEER, WOLF_2)
    assert game.scores()[0].risk_flags == []
    assert game.scores(config)[0].risk_flags == ["vote_mismatch"]


def test_a_role_can_be_added():
    game = with_role(Game(), VILLAGER, "Cupid").vote(SEER, VILLAGER)
    assert "no role 'Cupid'" in game.output().rejections[0].reason
    assert game.last(config_of(roles={"cupid": {"group": "power"}})).correctness == 0.15


@pytest.mark.parametrize("spelling", ["WEREWOLF", "Wolf", "狼人", "人狼"])
def test_roles_have_many_spellings(spelling):
    assert with_role(Game(), VILLAGER, spelling).vote(SEER, VILLAGER).last().correctness == 0.95


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wieghts": {}}, "unknown field `wieghts`"),
        ({"vote": {"village": {"power": 2}}}, "<= 1.0"),
        ({"weights": {"vote": {"correctness": 0}}}, "must be above 0"),
        ({"speech": {"faults": {"rude": 0.1}}}, "speech.faults has no 'rude'"),
        ({"speech": {"loops_between": [0.5, 0.5]}}, "loops_between"),
        ({"phrases": {"pledges": {}}}, "phrases has no 'pledges'"),
        ({"phrases": {"pledge": {"de": ["("]}}}, "not a regular expression"),
        ({"phrases": {"pledge": ["x"]}}, "Expected `object`"),
    ],
)
def test_wrong_settings_are_refused_at_start_up(settings, message):
    with pytest.raises(ConfigError, match=message):
        scorer_for(config_of(**settings))


def test_the_definition_follows_the_settings_and_not_their_order():
    one, other = {"start": 0.4}, {"leak": 0.2}
    definitions = [
        rules_definition(parse_config(config))
        for config in (
            config_of(reasoning=one, speech=other),
            config_of(speech=other, reasoning=one),
            config_of(reasoning=one),
        )
    ]
    assert definitions[0] == definitions[1] != definitions[2]
