"""Write schemas/ from the record types. Run it with `make generated`."""

import json
from pathlib import Path
from typing import Any

import msgspec

from gh_stream.analysis.summary import Summary
from gh_stream.config import Config
from gh_stream.records.decisions import MatchRecord
from gh_stream.records.envelope import DEAD_LETTER, ENVELOPE
from gh_stream.records.episode_result import EpisodeResult
from gh_stream.records.figures import Report
from gh_stream.records.judging import REVIEW
from gh_stream.records.scores import SCORES
from gh_stream.records.step import EpisodeEnd, EpisodeStart, Step
from gh_stream.records.totals import TOTALS
from gh_stream.records.versioned import Format

FOLDER = Path(__file__).resolve().parents[1] / "schemas"
DIALECT = "https://json-schema.org/draft/2020-12/schema"

DOCUMENTS = {
    "config": Config,
    "step": Step,
    "record": EpisodeStart | EpisodeEnd | MatchRecord,
    "report": Report,
    "summary": Summary,
    "topic-results": EpisodeResult,
}
TOPICS = {
    "steps": ENVELOPE,
    "scores": SCORES,
    "reviews": REVIEW,
    "totals": TOTALS,
    "dead-letters": DEAD_LETTER,
}


def message_schema(message: Format[Any]) -> dict[str, Any]:
    (body,), definitions = msgspec.json.schema_components([message.record_type])
    return {
        "description": "A msgpack message. What is given here as base64 is binary on the wire.",
        "type": "array",
        "prefixItems": [{"const": message.name}, {"const": message.version}, body],
        "items": False,
        "$defs": definitions,
    }


def generate() -> dict[str, str]:
    schemas = {name: msgspec.json.schema(kind) for name, kind in DOCUMENTS.items()}
    schemas |= {f"topic-{name}": message_schema(message) for name, message in TOPICS.items()}
    return {
        f"{name}.json": json.dumps({"$schema": DIALECT, **schema}, indent=2) + "\n"
        for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for file_name, text in generate().items():
        (FOLDER / file_name).write_text(text)
