"""A decision's verdict, from stored answers where there are any and from the server otherwise."""

import asyncio
from collections.abc import Awaitable, Iterable
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple, Self, TypeVar
from weakref import WeakValueDictionary

import msgspec
from prometheus_client import CollectorRegistry

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.errors import ConfigError
from gh_stream.judging.cache import AnswerCache, default_path
from gh_stream.judging.call_metrics import JudgeMetrics
from gh_stream.judging.caller import Caller
from gh_stream.judging.failures import Outage
from gh_stream.judging.panel import JudgeCall, calls_for, make_judgement
from gh_stream.judging.prompt import build_prompt, prompt_bytes
from gh_stream.records.judging import Answer, Judgement, Review

T = TypeVar("T")


class _Question(NamedTuple):
    seat: JudgeCall
    own_key: bytes  # of this seat on this decision
    # At tier 2, of the prompt alone. The panel's calls must be independent, so they share nothing.
    shared_key: bytes


class Judge:
    """An async context manager. Keep about `concurrency` calls of `verdict` going to fill it.

    Answers are stored in the config's `cache`, else in `cache_path`, else in the user's cache
    folder. With `patience_seconds`, an outage that long, or a wrong key or model, raises.
    """

    def __init__(
        self,
        config: JudgeConfig,
        cache_path: Path | None = None,
        registry: CollectorRegistry | None = None,
        *,
        patience_seconds: float | None = None,
    ) -> None:
        if config.url is None or config.model is None:
            raise ConfigError("no judge is configured: give --judge-url and --judge-model")
        self.concurrency = config.concurrency
        self._config = config
        self._url = config.url.rstrip("/")
        self._model = config.model
        self._path = Path(config.cache or cache_path or default_path()).expanduser()
        self._metrics = JudgeMetrics(registry)
        self._outage = Outage(self._url, patience_seconds)
        self._asking: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        self._caller = Caller(self._config, self._metrics, self._outage)
        self._store = AnswerCache(self._path, self._config.cache_days)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._store.close()
        await self._caller.close()

    def trouble(self) -> str:
        """Why calls are waiting. Empty once the server has answered one."""
        return self._outage.cause

    async def verdict(self, review: Review) -> Judgement:
        """Waits through outages. Cancelling it loses only the calls that are under way."""
        answers = [self._answer(review, question) for question in self._questions(review)]
        return make_judgement(review, await all_or_none(answers))

    def stored_verdict(self, review: Review) -> Judgement | None:
        stored = [self._stored(question) for question in self._questions(review)]
        answers = [answer for answer in stored if answer is not None]
        return make_judgement(review, answers) if len(answers) == len(stored) else None

    def calls_needed(self, reviews: Iterable[Review]) -> int:
        """How many requests their verdicts take if none fails."""
        questions = (question for review in reviews for question in self._questions(review))
        return len({each.shared_key for each in questions if self._stored(each) is None})

    async def _answer(self, review: Review, question: _Question) -> Answer:
        # Two equal questions at once are paid for once.
        async with self._asking.setdefault(question.shared_key, asyncio.Lock()):
            if stored := self._stored(question):
                self._metrics.stored_answers.labels(question.seat.tier).inc()
                return stored
            answer = await self._caller.answer(review, question.seat)
            # A failure is kept so that a replay gives the same, but no other decision inherits it.
            self._store.put(question.own_key if answer.failure else question.shared_key, answer)
            return answer

    def _stored(self, question: _Question) -> Answer | None:
        return self._store.get(question.own_key) or self._store.get(question.shared_key)

    def _questions(self, review: Review) -> list[_Question]:
        prompt = build_prompt(review, prompt_bytes(review, self._config))
        questions = []
        for seat in calls_for(review, self._model, self._config.panel_models):
            request = (self._url, self._config.extra_body, seat, prompt)
            own_key = _key(request, review.decision.episode, review.decision.id)
            shared_key = _key(request) if seat.tier != "panel" else own_key
            questions.append(_Question(seat, own_key, shared_key))
        return questions


async def all_or_none(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first error ends the rest before it is raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _key(*parts: object) -> bytes:
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=20).digest()
