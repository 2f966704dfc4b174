import pytest

from gh_stream import backoff
from gh_stream.config.llm_judge import API_KEY_VARIABLE, JudgeConfig
from gh_stream.judging import caller
from tests.support.fake_judge import FakeJudge


@pytest.fixture(autouse=True)
def _quick_retries_and_no_key(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_WAIT_SECONDS", 0.005)
    monkeypatch.setattr(caller, "LONGEST_BACKOFF_SECONDS", 0.05)
    monkeypatch.delenv(API_KEY_VARIABLE, raising=False)


@pytest.fixture
def server():
    with FakeJudge() as fake:
        yield fake


@pytest.fixture
def configure(server, tmp_path):
    defaults = {"url": server.url, "model": "small", "cache": str(tmp_path / "verdicts.sqlite")}
    return lambda **settings: JudgeConfig(**defaults | settings)
