"""The judge's calls as files in the OpenAI Batch format: requests out, and replies back in."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.errors import BadRecordError
from gh_stream.judging.answering import read_answer
from gh_stream.judging.completion import Completion, read_completion, request_body
from gh_stream.judging.panel import JudgeCall, calls_for, make_judgement
from gh_stream.judging.prompt import build_prompt, prompt_bytes
from gh_stream.judging.reply import reply_schema
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import Judgement, Review

log = logging.getLogger(__name__)

# What OpenAI's Batch API takes in one file, which must also ask for a single model.
MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000

_UNNAMED_MODEL = "judge"
_REQUEST_START = b'{"custom_id":'
_CAUSES_SHOWN, _CAUSE_CHARS = 3, 300


class _Response(msgspec.Struct):
    status_code: int = 200
    body: msgspec.Raw = msgspec.Raw(b"null")


class _Reply(msgspec.Struct):
    custom_id: str
    response: _Response | None = None
    error: Any = None


def judge_by_files(
    reviews: Sequence[Review], config: JudgeConfig, on_trouble: Callable[[str], None]
) -> list[Judgement]:
    """Judgements from `config.replies`. Calls with no usable reply go to `config.requests`."""
    replies, causes = _read_replies(Path(config.replies)) if config.replies else ({}, {})
    judgements, asked, requests = [], set(), {}
    for review in reviews:
        prompt = build_prompt(review, prompt_bytes(review, config))
        calls = calls_for(review, config.model or _UNNAMED_MODEL, config.panel_models)
        answers = []
        for call in calls:
            asked.add(custom_id := _request_id(review, call))
            if reply := replies.get(custom_id):
                answers.append(read_answer(review, call, prompt, reply))
            if not reply or answers[-1].failure:
                body = request_body(
                    call.model, prompt, config.response_format, reply_schema(review)
                )
                requests[custom_id] = body | config.extra_body
        if len(answers) == len(calls):
            judgements.append(make_judgement(review, answers))
    if config.requests:
        _write_requests(Path(config.requests), requests, config)
    if config.replies and (missing := len(asked - replies.keys())):
        trouble = f"{config.replies} has no answer to {missing} of the {len(asked)} requests"
        if strangers := len((replies.keys() | causes.keys()) - asked):
            trouble += f", and {strangers} that were asked of other logs or with other settings"
        failed = Counter(cause for each, cause in causes.items() if each not in replies)
        for cause, times in failed.most_common(_CAUSES_SHOWN):
            trouble += f". {times} failed with {cause.rstrip('.')}"
        on_trouble(trouble)
    return judgements


def _request_id(review: Review, call: JudgeCall) -> str:
    """It covers what is asked about, so that a reply is never taken for another game's."""
    about = [review.public_record, review.own_knowledge, review.choice, review.reasoning]
    names = sorted(player.name for player in review.players)
    own = review.decision.id if call.tier == "panel" else ""
    return f"{call.tier}{call.number}-{stable_hash(about, names, review.rubric, own):016x}"


def _write_requests(path: Path, bodies: dict[str, dict[str, object]], config: JudgeConfig) -> None:
    """The first file has the name that was given, and any more are numbered from 2."""
    by_model = defaultdict(list)
    for custom_id, body in bodies.items():
        line = {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions"}
        by_model[str(body["model"])].append(msgspec.json.encode(line | {"body": body}) + b"\n")
    parts = [part for lines in by_model.values() for part in _within_limits(lines)] or [[]]
    for number, lines in enumerate(parts, 1):
        _part_path(path, number).write_bytes(b"".join(lines))
        log.info("Requests written to %s: %d", _part_path(path, number), len(lines))
    _remove_parts(path, first=len(parts) + 1)
    if len(parts) > 1:
        log.warning(
            "A batch has one model and a limited size, so there are %d files. Submit each, and "
            "join their replies in one file",
            len(parts),
        )
    if bodies and not config.model:
        log.warning("They ask for the model %r: name yours with --judge-model", _UNNAMED_MODEL)


def _within_limits(lines: list[bytes]) -> Iterator[list[bytes]]:
    part: list[bytes] = []
    size = 0
    for line in lines:
        if len(part) == MAX_REQUESTS or (part and size + len(line) > MAX_BYTES):
            yield part
            part, size = [], 0
        part.append(line)
        size += len(line)
    yield part


def _part_path(path: Path, number: int) -> Path:
    return path.with_stem(f"{path.stem}-part{number}") if number > 1 else path


def _remove_parts(path: Path, first: int) -> None:
    """Those that an earlier run left under this name would be paid for twice."""
    for part in (_part_path(path, number) for number in count(first)):
        if not part.is_file():
            return
        with part.open("rb") as file:
            if file.read(len(_REQUEST_START)) != _REQUEST_START:
                return
        part.unlink()


def _read_replies(path: Path) -> tuple[dict[str, Completion], dict[str, str]]:
    """By request, the last reply that worked and the cause of the last that failed."""
    replies, causes = {}, {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                reply = msgspec.json.decode(line, type=_Reply)
            except (msgspec.DecodeError, RecursionError) as error:
                raise BadRecordError(
                    f"{path} line {number} is not a reply in the OpenAI Batch format: {error}"
                ) from None
            response, completion = reply.response, None
            if response and response.status_code == 200:
                completion = read_completion(bytes(response.body))
            if completion:
                replies[reply.custom_id] = completion
            else:
                causes[reply.custom_id] = _cause_of(reply)
    return replies, causes


def _cause_of(reply: _Reply) -> str:
    """An error stands beside the response, or in its body."""
    response, error = reply.response, reply.error
    if response and not error:
        error = msgspec.json.decode(response.body)
    if isinstance(error, dict):
        error = error.get("error") or error
    if isinstance(error, dict) and error.get("message"):
        error = ": ".join(str(error[key]) for key in ("code", "message") if error.get(key))
    status = f"HTTP {response.status_code}, " if response else ""
    return status + " ".join(str(error or "no cause given").split())[:_CAUSE_CHARS]
