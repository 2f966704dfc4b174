"""The judge's calls as files in the OpenAI Batch format: requests out, and replies back in."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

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

_UNNAMED_MODEL = "judge"


class _Response(msgspec.Struct):
    status_code: int = 200
    body: msgspec.Raw = msgspec.Raw(b"null")


class _Reply(msgspec.Struct):
    custom_id: str
    response: _Response | None = None


def judge_by_files(
    reviews: Sequence[Review], config: JudgeConfig, on_trouble: Callable[[str], None]
) -> list[Judgement]:
    """Judgements from `config.replies`. Calls with no usable reply go to `config.requests`."""
    replies = _read_replies(Path(config.replies)) if config.replies else {}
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
    if config.replies and (missing := sum(not replies.get(each) for each in asked)):
        trouble = f"{config.replies} has no answer to {missing} of the {len(asked)} requests"
        if strangers := len(replies.keys() - asked):
            trouble += f", and {strangers} that were asked of other logs or with other settings"
        on_trouble(trouble)
    return judgements


def _request_id(review: Review, call: JudgeCall) -> str:
    """It covers what is asked about, so that a reply is never taken for another game's."""
    about = [review.public_record, review.own_knowledge, review.choice, review.reasoning]
    names = sorted(player.name for player in review.players)
    own = review.decision.id if call.tier == "panel" else ""
    return f"{call.tier}{call.number}-{stable_hash(about, names, review.rubric, own):016x}"


def _write_requests(path: Path, bodies: dict[str, dict[str, object]], config: JudgeConfig) -> None:
    lines = [
        {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}
        for custom_id, body in bodies.items()
    ]
    path.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    log.info("Requests written to %s: %d", path, len(lines))
    if lines and not config.model:
        log.warning("They ask for the model %r: name yours with --judge-model", _UNNAMED_MODEL)


def _read_replies(path: Path) -> dict[str, Completion | None]:
    """None for a request that failed. Of several replies to one, the last that worked counts."""
    replies: dict[str, Completion | None] = {}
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
            replies[reply.custom_id] = completion or replies.get(reply.custom_id)
    return replies
