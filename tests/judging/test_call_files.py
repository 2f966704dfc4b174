"""Files of requests that the Batch API takes, and files of its errors."""

import json

import pytest

from gh_stream.judging import call_files
from gh_stream.judging.finished_logs import judge_all
from tests.support.fake_judge import review


def written(folder):
    paths = sorted(folder.glob("requests*"))
    return {path.name: list(map(json.loads, path.read_text().splitlines())) for path in paths}


def test_each_file_asks_for_one_model_and_no_stale_one_stays(configure, tmp_path):
    path = str(tmp_path / "requests.jsonl")
    reviews = [review(number, panel=True) for number in range(2)]
    judge_all(reviews, configure(requests=path, model="m", panel_models=["x", "y", "m"]))
    assert {name: [r["body"]["model"] for r in own] for name, own in written(tmp_path).items()} == {
        "requests.jsonl": ["m"] * 4,
        "requests-part2.jsonl": ["x"] * 2,
        "requests-part3.jsonl": ["y"] * 2,
    }
    judge_all(reviews, configure(requests=path))
    assert list(written(tmp_path)) == ["requests.jsonl"]


@pytest.mark.parametrize("limit", ["MAX_REQUESTS", "MAX_BYTES"])
def test_files_keep_within_the_limits(configure, tmp_path, monkeypatch, limit):
    path = tmp_path / "requests.jsonl"
    reviews, config = [review(number) for number in range(7)], configure(requests=str(path))
    judge_all(reviews, config)
    everything = written(tmp_path)[path.name]
    monkeypatch.setattr(
        call_files, limit, 3 if limit == "MAX_REQUESTS" else path.stat().st_size // 2
    )
    judge_all(reviews, config)
    parts = written(tmp_path)
    assert sorted(map(len, parts.values())) == [1, 3, 3]
    assert parts[path.name] + parts["requests-part2.jsonl"] + parts["requests-part3.jsonl"] == (
        everything
    )


def test_the_causes_of_errors_are_quoted(configure, tmp_path):
    reviews, path = [review(number) for number in range(4)], tmp_path / "errors.jsonl"
    judge_all(reviews, configure(requests=str(tmp_path / "requests.jsonl")))
    ids = [request["custom_id"] for request in written(tmp_path)["requests.jsonl"]]
    refused = {"status_code": 400, "body": {"error": {"message": "No max_tokens.", "code": None}}}
    errors = [
        {"response": refused, "error": None},
        {"response": refused},
        {"response": None, "error": {"code": "batch_expired", "message": "Too late."}},
        {"response": {"status_code": 502, "body": "Bad gateway"}},
    ]
    lines = [json.dumps({"custom_id": i} | error) for i, error in zip(ids, errors, strict=True)]
    path.write_text("\n".join(lines))
    troubles = []
    assert judge_all(reviews, configure(replies=str(path)), on_trouble=troubles.append) == []
    assert troubles[0].endswith(
        "4 of the 4 requests. 2 failed with HTTP 400, No max_tokens. "
        "1 failed with batch_expired: Too late. 1 failed with HTTP 502, Bad gateway"
    )
