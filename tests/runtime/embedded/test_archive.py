import shutil
from pathlib import Path

import numpy as np
import pytest

from gh_stream.records.envelope import Envelope
from gh_stream.records.match_log import for_display
from gh_stream.records.scores import Scores
from gh_stream.runtime.embedded import archive
from gh_stream.runtime.embedded.database import owning
from tests.support.fading import frame
from tests.support.play import envelope, episode
from tests.support.serve import serving_here
from tests.support.services import eventually

VERSION_1 = Path(__file__).parents[2] / "stored" / "v1" / "store.sqlite"


@pytest.mark.slow
def test_a_store_of_version_1_keeps_its_scores_and_takes_steps(tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(VERSION_1, tmp_path / "data")
    with serving_here(tmp_path, retention=archive.Retention(days=1e6)) as server:
        old = "/match?game=g&run_id=r&match_id=village"
        assert "village-side vote" in server.request(old).text
        server.post(episode("new", reward=[1, -7, 1]))
        eventually(lambda: "a reward of -7" in server.request("/match?match_id=new").text)
    with owning(tmp_path / "data") as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)


def test_steps_count_towards_the_size_limit_and_states_are_not_kept(tmp_path):
    def played(match):
        steps = episode(match, reward=[1] * 1000, state=[[0.5] * 50] * 1000)
        return Envelope(for_display(envelope(steps).frames))

    matches = [played(str(number)) for number in range(5)]  # 16 kB each, without states
    with owning(tmp_path) as db, db:
        for each in matches:
            archive.keep_matches(db, each, Scores(), 0)
            archive.forget_old(db, archive.Retention(megabytes=0.04), 0)
    kept = [archive.read_match(tmp_path, each.frames[0].episode.match).steps for each in matches]
    assert kept == [0, 0, 1000, 1000, 1000]


def test_of_a_very_long_match_the_part_around_the_step_is_read(tmp_path):
    parts = [frame("m", np.zeros(1000), first_step=1000 * at) for at in range(100)]
    with owning(tmp_path) as db, db:
        for part in parts:
            archive.keep_matches(db, Envelope([part]), Scores(), 0)
    for step, ends in ((30_500, (20_000, 40_999)), (None, (79_000, 99_999))):
        log = archive.read_match(tmp_path, parts[0].episode.match, step)
        assert log.is_cut and (log.frames[0].ids()[0], log.last_step) == ends


@pytest.mark.slow
def test_a_match_that_has_expired_says_so_and_a_wrong_address_is_explained(tmp_path):
    with serving_here(tmp_path, retention=archive.Retention(days=1e-9)) as server:
        server.post(episode("m", outcome="loss", reward=[1, 2]))
        eventually(lambda: "This match has expired" in server.request("/match?match_id=m").text)
        unknown = server.request("/match?match_id=other")
        assert unknown.status == 404 and "--retention-days 1e-09" in unknown.text
        for query in ("", "match_id=m&step=x", f"match_id=m&last_step={2**63}"):
            assert server.request(f"/match?{query}").status == 400
