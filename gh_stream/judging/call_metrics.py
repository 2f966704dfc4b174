"""Prometheus metrics of the calls. Counts of decisions come from the aggregator."""

from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from gh_stream.records.judging import Tier

Result = Literal["answered", "unusable", "unavailable", "rate_limited", "refused", "misconfigured"]


class JudgeMetrics:
    def __init__(self, registry: CollectorRegistry | None) -> None:
        self.calls = Counter(
            "gh_stream_judge_calls",
            "Requests to the LLM server, by how they ended.",
            ["tier", "result"],
            registry=registry,
        )
        self.stored_answers = Counter(
            "gh_stream_judge_stored_answers",
            "Answers taken from the store, with no request.",
            ["tier"],
            registry=registry,
        )
        self.tokens = Counter(
            "gh_stream_judge_tokens",
            "Tokens, as the LLM server counts them.",
            ["tier", "kind"],
            registry=registry,
        )
        self.call_seconds = Histogram(
            "gh_stream_judge_call_seconds",
            "How long the LLM server took to reply.",
            ["tier"],
            buckets=(0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120),
            registry=registry,
        )
        self.calls_in_flight = Gauge(
            "gh_stream_judge_calls_in_flight",
            "Requests that the LLM server has not replied to yet.",
            registry=registry,
        )
        # A series that first appears at 1 shows no increase, so an alert would miss it.
        for tier in get_args(Tier):
            self.stored_answers.labels(tier)
            self.call_seconds.labels(tier)
            for kind in ("prompt", "completion"):
                self.tokens.labels(tier, kind)
            for result in get_args(Result):
                self.calls.labels(tier, result)
