import msgspec
import pytest

from gh_stream.config.llm_judge import JudgeConfig

JUDGE = {"url": "http://127.0.0.1:8080/v1", "model": "m"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": None}, "needs a model"),
        ({"url": "127.0.0.1:8080/v1"}, "must look like"),
        ({"url": ""}, "must look like"),
        ({"url": "http://127.0.0.1:port/v1"}, "must look like"),
        ({"url": "http://127.0.0.1:8080/v1\n"}, "must look like"),
        ({"url": "http://127.0.0.1:8080/v1/chat/completions"}, "without /chat/completions"),
        ({"url": "http://me:hunter2@127.0.0.1/v1"}, "GH_STREAM_JUDGE_API_KEY"),
        ({"url": "http://127.0.0.1/v1?key=hunter2"}, "GH_STREAM_JUDGE_API_KEY"),
        ({"api_key": "hunter2"}, "unknown field `api_key`"),
        ({"budget": 5}, "budget"),
        ({"panel_models": list("abcd")}, "panel_models"),
        ({"extra_body": {"stream": True}}, "can't set `stream`"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_repeated(settings, message):
    with pytest.raises(msgspec.ValidationError, match=message) as error:
        msgspec.convert(JUDGE | settings, JudgeConfig)
    assert "hunter2" not in str(error.value)
