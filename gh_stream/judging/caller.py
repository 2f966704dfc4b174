"""Getting one seat's answer, through outages and round what a server does not support."""

import asyncio
import logging
import time
from collections import defaultdict
from math import log2
from typing import Any, get_args

from gh_stream.backoff import backoff_seconds
from gh_stream.config.llm_judge import JudgeConfig, ResponseFormat
from gh_stream.judging.answering import read_answer
from gh_stream.judging.call_metrics import JudgeMetrics, Result
from gh_stream.judging.client import CallError, Client
from gh_stream.judging.completion import Completion, request_body
from gh_stream.judging.failures import Outage, Trouble, classify
from gh_stream.judging.pacing import LONGEST_BACKOFF_SECONDS, LONGEST_HOLD_SECONDS, Pacer
from gh_stream.judging.panel import JudgeCall
from gh_stream.judging.prompt import Prompt, build_prompt, prompt_bytes
from gh_stream.judging.reply import reply_schema
from gh_stream.records.judging import Answer, Review

log = logging.getLogger(__name__)

_FORMATS: tuple[ResponseFormat, ...] = get_args(ResponseFormat)
_SMALLEST_PROMPT_BYTES = 1_600
_SMALLEST_CONTEXT_TOKENS = 508
_USUAL_CONTEXT_TOKENS = 2_044  # Ollama has never had less by default
_PADDING = "\n\nGive your answer in the form that was asked for above, and add nothing to it."
_REPLY_TOKENS = 600  # about the most that the schema allows
_CAPS = {"max_tokens", "max_completion_tokens"}
_PROBE = Prompt("You check that a connection works.", "Reply with the word OK.")
_INTERNAL_ERROR = 500
# Of one request's internal errors in a row, each after the first few is followed by a probe. A
# server that fails half of all calls at random gets past the most once in 4,000 requests.
_UNCHECKED_ERRORS = 3
_MOST_INTERNAL_ERRORS = 7
# Trouble that no change of request can mend, and how the metrics count it.
_WAITED_OUT: dict[Trouble, Result] = {
    Trouble.UNAVAILABLE: "unavailable",
    Trouble.RATE_LIMITED: "rate_limited",
    Trouble.MISCONFIGURED: "misconfigured",
}


class Caller:
    def __init__(self, config: JudgeConfig, metrics: JudgeMetrics, outage: Outage) -> None:
        self._config = config
        self._reply_is_capped = bool(_CAPS & config.extra_body.keys())
        self._client = Client(config)
        self._pacer = Pacer(config.concurrency, config.calls_per_minute)
        self._metrics = metrics
        self._outage = outage
        strictest = _FORMATS.index(config.response_format)
        self._first_format: defaultdict[str, int] = defaultdict(lambda: strictest)  # by model
        self._cut_to: set[tuple[str, int]] = set()  # a model, and a count of tokens that it cuts to

    async def close(self) -> None:
        await self._client.close()

    async def answer(self, review: Review, seat: JudgeCall) -> Answer:
        """It fails only for a cause that lies in this decision or in the model's reply to it."""
        try:
            answer = read_answer(review, seat, *await self._negotiate(review, seat))
        except CallError as error:
            answer = Answer(tier=seat.tier, model=seat.model, failure=f"refused with {error}")
        else:
            self._count(seat, "unusable" if answer.failure else "answered")
        if answer.failure:
            where = (seat.tier, seat.model, review.decision.id)
            log.warning("no %s score from %r for decision %r: %s", *where, answer.failure)
        return answer

    async def _negotiate(self, review: Review, seat: JudgeCall) -> tuple[Prompt, Completion]:
        """Ask for less each time that the server refuses: a shorter prompt, a looser format."""
        prompt = build_prompt(review, prompt_bytes(review, self._config))
        step, schema = self._first_format[seat.model], reply_schema(review)
        while True:
            body = request_body(seat.model, prompt, _FORMATS[step], schema)
            try:
                completion = await self._call_until_heard(seat, body)
            except CallError as error:
                trouble = classify(error)
                if trouble is Trouble.LENGTH and (shorter := _shorter(review, prompt)):
                    prompt = shorter
                elif trouble is not Trouble.LENGTH and _FORMATS[step] != "text":
                    step += 1
                    if trouble is Trouble.FORMAT:
                        self._remember_format(seat.model, step, error)
                elif await self._server_was_at_fault(seat):
                    step = self._first_format[seat.model]
                else:
                    raise
            else:
                if await self._was_cut(seat, body, prompt, completion):
                    fault = f"the server read only {completion.prompt_tokens} tokens of the prompt"
                elif self._crowded_out(completion):
                    fault = "the prompt left the reply no room"
                else:
                    return prompt, completion
                if not (shorter := _shorter(review, prompt)):
                    return prompt, completion
                self._count(seat, "unusable")
                setting = "max_match_bytes" if review.players else "max_prompt_bytes"
                log.warning("%s: raise the model's context, or lower judge.%s", fault, setting)
                prompt = shorter

    async def _was_cut(
        self, seat: JudgeCall, body: dict[str, Any], prompt: Prompt, completion: Completion
    ) -> bool:
        """Ollama drops what does not fit its context, and only the count of tokens shows it.

        A whole prompt can have such a count by chance. So a longer one is sent, and only a count
        that stays the same is taken for a cut.
        """
        tokens = completion.prompt_tokens
        if not _may_be_cut(prompt, tokens):
            return False
        if (seat.model, tokens) in self._cut_to:
            return True
        system, user = body["messages"]
        longer = [system, user | {"content": user["content"] + _PADDING}]
        try:
            check = await self._call_until_heard(seat, body | {"messages": longer})
        except CallError:  # a server that refuses what is too long cuts nothing
            return False
        self._count(seat, "answered")
        if check.prompt_tokens == tokens:
            self._cut_to.add((seat.model, tokens))
        return check.prompt_tokens == tokens

    def _remember_format(self, model: str, step: int, error: CallError) -> None:
        if step > self._first_format[model]:
            self._first_format[model] = step
            log.info("asking %r for a looser format from now on, after %s", model, error)

    def _crowded_out(self, completion: Completion) -> bool:
        """A prompt that barely fits the context is accepted, and its reply is then cut off."""
        begun_but_brief = bool(completion.text) and 0 < completion.completion_tokens < _REPLY_TOKENS
        return completion.cut_off and begun_but_brief and not self._reply_is_capped

    async def _server_was_at_fault(self, seat: JudgeCall) -> bool:
        """Whether it also refused a request with no game text. Returns once it takes that one.

        Some servers give 400 for a wrong key or model, which must not be blamed on a decision.
        """
        waits, waited = backoff_seconds(LONGEST_BACKOFF_SECONDS), False
        while True:
            try:
                await self._call(seat, request_body(seat.model, _PROBE, "text", {}))
            except CallError as error:
                trouble = classify(error)
                trouble = trouble if trouble in _WAITED_OUT else Trouble.MISCONFIGURED
                await self._wait(seat, trouble, error, next(waits))
                waited = True
            else:
                self._count(seat, "answered")
                return waited

    async def _call_until_heard(self, seat: JudgeCall, body: dict[str, Any]) -> Completion:
        """Raises only where a different request might fare better.

        That is so too where the server keeps failing on this request, and takes others in between.
        """
        waits, internal_errors = backoff_seconds(LONGEST_BACKOFF_SECONDS), 0
        while True:
            try:
                return await self._call(seat, body)
            except CallError as error:
                trouble = classify(error)
                internal_errors = internal_errors + 1 if error.status == _INTERNAL_ERROR else 0
                if trouble not in _WAITED_OUT or internal_errors > _MOST_INTERNAL_ERRORS:
                    self._count(seat, "refused")
                    raise
                await self._wait(seat, trouble, error, next(waits))
                if internal_errors > _UNCHECKED_ERRORS and await self._server_was_at_fault(seat):
                    internal_errors = 0

    async def _wait(
        self, seat: JudgeCall, trouble: Trouble, error: CallError, seconds: float
    ) -> None:
        self._count(seat, _WAITED_OUT[trouble])
        self._outage.note(trouble, error, seat.model)
        self._pacer.hold(min(error.retry_after, LONGEST_HOLD_SECONDS))
        await asyncio.sleep(seconds)

    async def _call(self, seat: JudgeCall, body: dict[str, Any]) -> Completion:
        async with self._pacer.turn():
            began = time.monotonic()
            with self._metrics.calls_in_flight.track_inprogress():
                completion = await self._client.complete(body)
        self._outage.end()
        self._metrics.call_seconds.labels(seat.tier).observe(time.monotonic() - began)
        self._metrics.tokens.labels(seat.tier, "prompt").inc(completion.prompt_tokens)
        self._metrics.tokens.labels(seat.tier, "completion").inc(completion.completion_tokens)
        return completion

    def _count(self, seat: JudgeCall, result: Result) -> None:
        self._metrics.calls.labels(seat.tier, result).inc()


def _shorter(review: Review, prompt: Prompt) -> Prompt | None:
    """None where it is as short as it can be."""
    shorter = build_prompt(review, max(prompt.size * 2 // 3, _SMALLEST_PROMPT_BYTES))
    return shorter if _SMALLEST_PROMPT_BYTES < prompt.size > shorter.size else None


def _may_be_cut(prompt: Prompt, tokens: int) -> bool:
    """Whether the count is worth a second call.

    Prose takes 3 to 5 bytes a token. A context is a power of two, and some servers count nothing.
    """
    if tokens < _SMALLEST_CONTEXT_TOKENS:
        return False
    if abs(tokens - 2 ** round(log2(tokens))) > 4:
        return prompt.size / tokens > 7
    return prompt.size / tokens > (3.5 if tokens >= _USUAL_CONTEXT_TOKENS else 4.5)
