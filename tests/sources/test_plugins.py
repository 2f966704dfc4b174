"""Sources that users write, and tables in memory."""

import pyarrow as pa
import pytest

from gh_stream import GhStreamError, Source
from gh_stream.config import Config
from gh_stream.runtime.offline import run_stages
from gh_stream.sources import read_paths, read_table
from tests.support.files import read, unpack


class Words(Source):
    endings = (".words",)

    def read(self, file):
        rewards = [len(word) for word in file.path.read_text().split()]
        yield pa.table({"match_id": [1, 1], "step_id": [1, 0], "reward": rewards})
        yield pa.table({"match_id": [2], "episode_return": [7.5], "outcome": ["win"]})
        yield file.rejection("no word", 3)
        file.warn("few words")


def test_a_source_gives_steps_episodes_rejections_and_warnings(tmp_path):
    (tmp_path / "a.words").write_text("one three")
    (tmp_path / "b.csv").touch()
    log = read(tmp_path, source=f"{__name__}:Words", agent="v7")
    steps, result = log.episodes
    assert (steps["reward"], steps.key.agent, log.rejected_at) == ([5, 3], "v7", [3])
    assert (result.ids, result.frames[0].episode_return, result.outcome) == ([], 7.5, "win")
    report, _ = run_stages(read_paths([tmp_path], f"{__name__}:Words", Config()), Config())
    assert "few words" in report.warnings


@pytest.mark.parametrize(("name", "words"), [("png", "use table, "), ("json:loads", "subclass")])
def test_a_wrong_source_is_explained(tmp_path, name, words):
    with pytest.raises(GhStreamError, match=words):
        read(tmp_path, source=name)


def test_a_table_in_memory_goes_through_fields():
    table = pa.table({"episode_id": [1, 1, 2], "r": [1.0, 2.0, 4.0]})
    log = unpack(read_table(table, Config(fields={"reward": "r"})))
    assert [episode["reward"] for episode in log.episodes] == [[1, 2], [4]]
