"""Which input a failure costs, with the driver's rewinding done by hand."""

from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import ENVELOPE
from gh_stream.runtime.quarantine import Quarantine, RewindError
from gh_stream.scoring import Scorer
from gh_stream.scoring.holding import REORDER_SECONDS
from gh_stream.state import State
from tests.support.fragile import HORIZON, POISON
from tests.support.play import envelope, episode, rows_of

CONFIG = parse_config([HORIZON])


def part(match, first, rewards, end=False):
    return episode(match, end, first=first, reward=rewards)


def run(*messages):
    """Each match's steps and whether it is whole, and the matches in the dead letters."""
    quarantine = Quarantine(CONFIG)
    while True:
        scorer, results = Scorer(CONFIG, State(), reorder_seconds=REORDER_SECONDS), []
        try:
            envelopes = dict(enumerate(map(envelope, messages)))
            quarantine.score(scorer, envelopes, lambda scored, _, to=results: to.append(scored))
            results += [quarantine.pass_time(scorer, REORDER_SECONDS) for _ in range(2)]
        except RewindError:
            continue
        totals = [each for scored in results for each in rows_of(scored.totals)]
        letters = [ENVELOPE.decode(d.payload) for scored in results for d in scored.dead_letters]
        return (
            {each.episode.match_id: (each.steps, each.whole) for each in totals if each.steps},
            [letter.frames[0].episode.match_id for letter in letters],
        )


def test_an_episode_that_goes_on_past_a_dead_letter_is_not_whole():
    assert run(
        part("middle", 0, [1, 1]) + part("fine", 0, [1]),
        part("middle", 2, [POISON, 1]) + part("start", 0, [1, 1, POISON]) + part("fine", 1, [1]),
        part("middle", 4, [1], True) + part("start", 3, [1], True) + part("fine", 2, [1], True),
    ) == ({"middle": (3, False), "start": (1, False), "fine": (3, True)}, ["middle", "start"])


def test_it_is_whole_if_the_steps_come_again_in_time():
    messages = part("m", 0, [1]), part("m", 1, [POISON]), part("m", 1, [1]), part("m", 2, [1], True)
    assert run(*messages) == ({"m": (3, True)}, ["m"])


def test_a_step_that_waited_costs_neither_its_neighbours_nor_the_message_that_frees_it():
    waiting = part("freed", 3, [POISON]) + part("due", 5, [POISON]) + part("late", 2, [1], True)
    freeing = part("freed", 0, [1, 1, 1]) + part("fine", 0, [1], True)
    scored, letters = run(waiting, freeing, part("late", 0, [1, 1]))
    assert scored == {"freed": (3, True), "fine": (1, True), "late": (3, True)}
    assert sorted(letters) == ["due", "freed"]
