import json

import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from gh_stream.records.envelope import DEAD_LETTER, Rejection
from tests.support.play import episode
from tests.support.serve import means, serving_here
from tests.support.services import eventually

THEIRS = [{"round": "m", "step_id": n, "reward": 2, "terminated": n == 2} for n in range(3)]


def run(*arguments, code=0):
    result = CliRunner().invoke(main, ["dead-letters", *map(str, arguments)])
    assert result.exit_code == code, result.output
    return result


def listed(folder, count):
    eventually(lambda: run("--data-dir", folder).stderr == f"Dead letters: {count}\n")


@pytest.mark.slow
def test_listed_with_reasons_and_sent_again_after_a_fix_of_the_config(tmp_path):
    store = ("--data-dir", tmp_path / "data")
    with serving_here(tmp_path) as server:
        server.post(THEIRS)
        server.request("/v1/steps", b"\x1b[2J\xff")
        listed(tmp_path / "data", 4)

        text = run(*store).stdout
        assert "match_id" in text
        assert r"\x1b[2J" in text
        assert "\x1b" not in text
        (letter,) = run(*store, "--format", "json", "--reason", "not JSON").stdout.splitlines()
        assert json.loads(letter)["origin"] == "POST /v1/steps line 1"
        records = run(*store, "--format", "records", "--reason", "match_id").stdout
        assert list(map(json.loads, records.splitlines())) == THEIRS
        assert not run(*store, "--since", "2999-01-01").stdout

        (tmp_path / "fixed.yaml").write_text("fields: {match_id: round}")
        for _ in range(2):
            sent = run(*store, "--config", tmp_path / "fixed.yaml", "--resend", server.url, code=1)
            assert "Sent 3 steps" in sent.stdout
            assert "not sent: 1" in sent.stderr
        report = server.report(steps=3, duplicates=3, rejected=4)
    assert means(report, "episode_return") == {"default": 6}


@pytest.mark.slow
def test_frames_refused_by_a_limit_are_sent_again_once_it_is_raised(tmp_path):
    with serving_here(tmp_path, {"limits": {"open_episodes": 1}}) as server:
        server.post(episode(1, end=False, reward=[1]) + episode(2, reward=[3, 4]))
        listed(tmp_path / "data", 1)
    assert "bytes of frames" in run("--data-dir", tmp_path / "data").stdout
    with serving_here(tmp_path) as server:
        run("--data-dir", tmp_path / "data", "--resend", server.url)
        assert means(server.report(steps=3), "episode_return") == {"a": 7}


def test_the_workers_topic(kafka):
    kafka.create("dead-letters")
    kafka.produce("dead-letters", [DEAD_LETTER.encode(Rejection("why", b"what", "where"))])
    text = run("--kafka", kafka.servers, "--topic-prefix", kafka.prefix).stdout
    assert text.endswith("where  why\n    what\n")


def test_a_folder_without_a_store_is_named_and_not_made(tmp_path):
    assert "holds no store" in run("--data-dir", tmp_path / "typo", code=2).stderr
    assert not list(tmp_path.iterdir())
