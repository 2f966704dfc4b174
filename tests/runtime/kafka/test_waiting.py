import gh_stream
from tests.support.services import eventually


def test_a_client_waits_for_what_was_sent_straight_to_kafka(fleet, kafka):
    worker = fleet.worker()
    eventually(worker.ready)
    live = gh_stream.connect(worker.url)
    with gh_stream.Recorder(kafka.url, game="go", agent="a") as recorder:
        for sent in (50, 100):
            for _ in range(50):
                recorder.episode(opponent="b").end(outcome="win")
            assert live.wait_for(recorder) == sent
            assert worker.get("/v1/self-play")["self_play"][0]["matchups"][0]["wins"] == sent
