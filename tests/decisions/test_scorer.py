import random

import msgspec
import pytest

from gh_stream.decisions import decision_scorer as scorer_module
from gh_stream.records.decisions import MatchRecord
from gh_stream.records.judging import REVIEW
from gh_stream.records.totals_batch import Status
from gh_stream.state import State
from tests.support.werewolf import (
    CAST,
    GUARD,
    JUDGE_ALL,
    MEDIUM,
    POSSESSED,
    SEER,
    VILLAGER,
    WOLF,
    WOLF_2,
    Game,
    merged,
    scorer_for,
    sequence_of,
)


def played(match_id="m", seed=0):
    """Two days, with every kind of decision that is revised later."""
    rng, game, living = random.Random(seed), Game(match_id), list(CAST)
    for executed in (POSSESSED, WOLF_2):
        for seat in rng.sample(living, 4):
            game.say(seat, f"Agent[0{rng.choice(living)}], why? I vote Bot{rng.choice('123')}.")
        for seat in living:
            game.vote(seat, rng.choice("123"))
        living.remove(executed)
        game.die(executed).night(GUARD, "guard", rng.choice("38")).night(WOLF, "attack", SEER)
        game.next_day()
    return game


def open_keys(state):
    names = (msgspec.msgpack.decode(key)[0] for key in state.everything())
    return [name for name in names if name not in ("decisions.ended", "decisions.abandoned")]


@pytest.mark.parametrize("seed", range(4))
def test_batching_and_restarts_change_nothing(seed):
    rng = random.Random(seed)
    first, last, unended = (played(name, seed) for name in "abc")
    queues = [first.records, [*last.moves, last.roles, last.end], unended.records[:-9]]
    records = []
    while queues := [queue for queue in queues if queue]:
        records.append(rng.choice(queues).pop(0))
        if rng.random() < 0.1:
            records.append(rng.choice(records))
    whole = scorer_for(JUDGE_ALL)
    expected = merged([whole.apply(records, 0), whole.finish()])
    assert expected["reviews"] and expected["counts"]["risk:vote_mismatch"]

    stored, outputs = {}, []
    while records:
        size = rng.choice([1, 1, 2, 7])
        state = State(stored)
        outputs.append(scorer_for(JUDGE_ALL, state).apply(records[:size], 0))
        stored = {key: value for key, value in (stored | state.changes()).items() if value}
        records = records[size:]
    state = State(stored)
    assert merged([*outputs, scorer_for(JUDGE_ALL, state).finish()]) == expected
    assert open_keys(state) == []


def test_roles_may_come_first_last_or_after_the_end():
    game = played()
    results = [
        merged([scorer_for().apply(records, 0)])
        for records in (
            game.records,
            [*game.moves, game.roles, game.end],
            [*game.moves, game.end, game.roles],
        )
    ]
    assert results[0]["counts"]["decisions"] == 4 + 9 + 2 + 4 + 8 + 2
    assert results[0] == results[1] == results[2]


def test_totals_flow_before_the_round_or_the_match_is_over():
    game, scorer = Game().say(SEER, "I will vote for Wanda.").vote(SEER, WOLF_2), scorer_for()
    (pledged,) = scorer.apply([game.roles, game.moves[0]], 0).players
    (voted,) = scorer.apply([game.moves[1]], 0).players
    assert (pledged.status, pledged.sums["speech_score"].decisions) == (Status.OPEN, 1)
    assert voted.sums["vote_score"].rule_score == 0.877
    assert voted.records > pledged.records
    assert voted.sums["speech_score"].rule_score < pledged.sums["speech_score"].rule_score


def test_totals_are_the_sums_of_the_decisions():
    output = played().output(JUDGE_ALL)
    for player in output.players:
        for metric, sums in player.sums.items():
            own = [d for d in output.decisions if (d.episode, d.metric) == (player.episode, metric)]
            assert sums.decisions == len(own)
            assert sums.rule_score == pytest.approx(sum(d.score.overall for d in own))
            assert sums.worst.score.overall == min(d.score.overall for d in own)
            assert sums.drawn_for_light == sum(r.decision in own for r in output.reviews)
    ambiguous = sum(0.2 < d.score.correctness < 0.8 for d in output.decisions)
    assert output.counts["ambiguous"] == output.counts["drawn"] == ambiguous > 0
    assert len({decision.id for decision in output.decisions}) == output.counts["decisions"]


def test_a_repeat_counts_once_and_a_late_record_not_at_all():
    game = Game().vote(SEER, WOLF).vote(GUARD, WOLF).vote(MEDIUM, WOLF)
    first, second, third = game.moves
    output = scorer_for().apply([game.roles, first, third, first, second, game.roles, game.end], 0)
    assert output.counts == {"decisions": 2, "duplicates": 1, "late": 1}
    assert output.rejections == []


def test_a_replay_after_the_end_and_a_restart_changes_nothing():
    game, state = played(), State()
    scorer_for(state=state).apply(game.records, 0)
    replay = scorer_for(state=State(state.everything())).apply(game.records, 0)
    assert (replay.players, replay.decisions, replay.counts) == ([], [], {"duplicates": 29})


def test_a_quiet_match_is_abandoned_with_the_scores_that_it_has():
    quiet, busy = Game("quiet").vote(SEER, WOLF).vote(GUARD, WOLF), Game("busy").vote(SEER, WOLF)
    state = State()
    scorer = scorer_for(state=state)
    scorer.apply([busy.roles, quiet.roles, quiet.moves[0]], 10)
    scorer.apply(busy.moves, 200)
    scorer = scorer_for(state=State(state.everything()))
    assert scorer.abandon_quiet(309).players == []
    output = scorer.abandon_quiet(310)
    assert [(p.episode.match_id, p.status) for p in output.players] == [("quiet", Status.ABANDONED)]
    assert len(output.decisions) == 1
    assert scorer.apply(quiet.moves[1:], 320).counts == {"late": 1}


@pytest.mark.parametrize("end", [lambda s: s.finish(), lambda s: s.abandon_quiet(1000)])
def test_decisions_whose_roles_never_come_are_unscored(end):
    game, state = played(), State()
    scorer = scorer_for(state=state)
    assert scorer.apply([*game.moves, game.end], 0).counts == {}
    assert end(scorer).counts == {"unscored": 29}
    assert open_keys(state) == []


def test_open_matches_and_waiting_records_are_bounded(monkeypatch):
    monkeypatch.setattr(scorer_module, "MAX_WAITING_IN_MATCH", 5)
    scorer = scorer_for({"limits": {"open_episodes": 2}})
    output = scorer.apply([move for name in "abc" for move in played(name).moves[:6]], 0)
    assert output.counts == {"unscored": 5}
    assert ["send the roles first" in each.reason for each in output.rejections] == [True] * 3


def test_scores_of_two_rule_sets_never_mix():
    game, state = Game().vote(SEER, WOLF).vote(SEER, WOLF), State()
    (before,) = scorer_for(state=state).apply(game.records[:2], 0).players
    changed = scorer_for({"decisions": {"allowed_claims": ["seer"]}}, State(state.everything()))
    (after,) = changed.apply(game.records[2:], 0).players
    assert (after.status, after.definition) == (Status.ABANDONED, before.definition)
    assert after.sums == before.sums


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda game: game.vote("Zed", WOLF), "player 'Zed' is not in this match's roles"),
        (lambda game: game.vote(GUARD, "Zed"), "'Zed' is not the id of a player"),
        (lambda game: game.die("Zed"), "'Zed' is not the id of a player"),
        (lambda game: game.decide("bid", GUARD), "kind 'bid' is not one of this game's"),
    ],
)
def test_a_bad_record_costs_only_itself(spoil, reason):
    game = spoil(Game(game="anything")).vote(SEER, WOLF)
    output = game.output()
    (rejection,) = output.rejections
    assert reason in rejection.reason
    assert msgspec.json.decode(rejection.payload, type=MatchRecord) == game.moves[0]
    assert output.counts == {"decisions": 1}


def test_other_roles_for_the_same_match_are_rejected():
    game = Game()
    fewer = msgspec.structs.replace(game.roles, players=game.roles.players[:3])
    (rejection,) = scorer_for().apply([game.roles, fewer], 0).rejections
    assert "already has other roles" in rejection.reason


def test_a_review_holds_what_the_player_could_know_and_no_more():
    game = Game().night(SEER, "check", WOLF).say(WOLF, "our secret plan", action="whisper")
    game.night(WOLF, "attack", VILLAGER).die(VILLAGER, "killed").next_day()
    game.say(GUARD, "Good morning.").say(SEER, "I vote Pia.").say(WOLF, "Said afterwards.")
    game.vote(GUARD, POSSESSED).vote(SEER, POSSESSED, reasoning="a hunch").die(POSSESSED)
    reviews = {sequence_of(review.decision): review for review in game.output(JUDGE_ALL).reviews}
    pledge, wolf, guard_vote, seer_vote = (reviews[at] for at in (5, 6, 7, 8))

    assert pledge.public_record[2:] == ["Day 1: May was killed.", "Day 2, Gus: Good morning."]
    assert seer_vote.public_record[-1] == "Day 2, Wanda: Said afterwards."
    assert (seer_vote.choice, seer_vote.reasoning) == ("vote Pia", "a hunch")
    assert seer_vote.own_knowledge == [
        "The player is Sana, with the role seer.",
        "Night 1: Sana chose to check Wanda. Result: werewolf.",
    ]
    assert guard_vote.own_knowledge == ["The player is Gus, with the role guard."]
    assert "The werewolves are: Wanda, Walt." in wolf.own_knowledge
    assert "Day 1, Wanda whispers: our secret plan" in wolf.own_knowledge


def test_a_review_of_a_long_game_is_bounded_and_keeps_the_deaths():
    game = Game().die(VILLAGER)
    for turn in range(120):
        game.say(WOLF, f"{turn} " + "x" * 500, action="whisper").say(GUARD, f"{'.' * turn * 2}")
    review = game.vote(SEER, POSSESSED, reasoning="y" * 20_000).output(JUDGE_ALL).reviews[-1]
    assert "Day 1: May was executed." in review.public_record
    assert len(REVIEW.encode(review)) < 15_000


def test_without_a_judge_nothing_is_drawn():
    output = played().output()
    assert output.counts["ambiguous"] > 0
    assert (output.reviews, output.counts["drawn"]) == ([], 0)
