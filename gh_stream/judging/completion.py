"""A chat completion as JSON, whether a server sent it or a file of replies holds it."""

from typing import Any

import msgspec

from gh_stream.config.llm_judge import ResponseFormat
from gh_stream.judging.prompt import Prompt


class _Part(msgspec.Struct):
    type: str = ""
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Body(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class Completion(msgspec.Struct):
    text: str
    refused: bool
    cut_off: bool
    prompt_tokens: int
    completion_tokens: int


def request_body(
    model: str, prompt: Prompt, form: ResponseFormat, schema: dict[str, Any]
) -> dict[str, Any]:
    """The prompt asks for the same JSON under each format."""
    messages = [
        {"role": "system", "content": prompt.system},
        {"role": "user", "content": prompt.user},
    ]
    body: dict[str, Any] = {"model": model, "messages": messages}
    if form != "text":
        body["response_format"] = {"type": form}
    if form == "json_schema":
        body["response_format"][form] = {"name": "verdict", "strict": True, "schema": schema}
    return body


def read_completion(text: str | bytes) -> Completion | None:
    """None for a web page at a wrong URL, or a gateway's error under status 200."""
    try:
        body = msgspec.json.decode(text, type=_Body)
    except (msgspec.DecodeError, RecursionError):
        return None
    choice = body.choices[0] if body.choices else _Choice()
    if choice.finish_reason == "error":
        return None
    message, usage = choice.message or _Message(), body.usage or _Usage()
    content, cut_off = message.content or "", choice.finish_reason == "length"
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    # Under a schema, LM Studio takes a thinking model's whole reply for its thoughts.
    thoughts = message.reasoning_content or message.reasoning
    if not content.strip() and not cut_off and isinstance(thoughts, str):
        content = thoughts
    return Completion(
        text=content,
        refused=bool(message.refusal) or choice.finish_reason == "content_filter",
        cut_off=cut_off,
        prompt_tokens=max(usage.prompt_tokens or 0, 0),
        completion_tokens=max(usage.completion_tokens or 0, 0),
    )
