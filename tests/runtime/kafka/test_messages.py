import numpy as np

from gh_stream.limits import MAX_MESSAGE_BYTES
from gh_stream.records.earlier_totals import EpisodeTotals, as_batches
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import REVIEW, Answer, Judgement
from gh_stream.records.scores import SCORES, Scores, WindowScores
from gh_stream.records.totals import TOTALS, Progress, Totals
from gh_stream.records.totals_batch import Status
from gh_stream.runtime.kafka.messages import review_message, scores_messages, totals_messages
from tests.support.fake_judge import review
from tests.support.play import rows_of

EPISODES = [EpisodeKey("game", "run", f"{n:0200}", "agent", "0") for n in range(6000)]


def decoded(encoding, messages):
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES
    return [encoding.decode(message) for message in messages]


def test_totals_keep_their_order_and_progress_goes_last():
    episodes = [
        EpisodeTotals(key, 1, Status.OPEN, {"h": np.ones(27).tobytes()}) for key in EPISODES
    ]
    progress = Progress("0", envelopes=7)
    totals = Totals(list(as_batches(episodes, {})), progress=progress)
    parts = decoded(TOTALS, totals_messages(totals))
    assert len(parts) > 2
    assert [episode for part in parts for episode in rows_of(part)] == list(rows_of(totals))
    assert [part.progress for part in parts] == [None] * (len(parts) - 1) + [progress]


def test_windows_are_divided_by_row():
    rng = np.random.default_rng(0)
    places = rng.integers(len(EPISODES), size=(20_000, 5))
    values, weights = rng.random((2, 20_000, 2))
    columns = (array.tobytes() for array in (places, values, weights))
    windows = WindowScores("short", "d", ("a", "b"), EPISODES, *columns)
    decisions = [review(number).decision for number in range(3)]
    parts = decoded(SCORES, scores_messages(Scores([windows], decisions)))
    assert len(parts) > 3
    assert [w for p in parts for some in p.windows for w in some.windows()] == [*windows.windows()]
    assert [decision for part in parts for decision in part.decisions] == decisions


def test_a_huge_review_keeps_the_latest_of_its_record():
    lines = [f"{number} {'あ' * 19_000}" for number in range(100)]
    (fitted,) = decoded(REVIEW, [review_message(review(public_record=lines))])
    assert fitted.public_record == lines[-12:]
    assert fitted.own_knowledge == review().own_knowledge


def test_a_huge_verdict_keeps_its_score():
    answer = Answer(tier="light", model="m", failure="x" * 2**20)
    verdict = Judgement(
        decision=review().decision, light_chance=1, light_score=0.5, answers=[answer]
    )
    (totals,) = decoded(TOTALS, totals_messages(Totals(verdicts=[verdict])))
    assert totals.verdicts[0].light_score == 0.5


def test_nothing_makes_no_message():
    assert totals_messages(Totals()) == scores_messages(Scores()) == []
