"""Everything that users may write programs against, so that no change to it is an accident.

A line that the user docs show may go only with an upgrade step in CHANGELOG.md. To list new names:
 python -m tests.test_public_surface
"""

import inspect
import re
from importlib import import_module
from pathlib import Path

import click
import msgspec
import pytest

from gh_stream.analysis.summary import Summary
from gh_stream.cli import COMMANDS, main
from gh_stream.config import Config
from gh_stream.metrics import BUILT_IN
from gh_stream.outputs.prometheus import render_figures
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.figures import Report
from gh_stream.records.step import Step
from gh_stream.runtime.kafka.topics import Names
from gh_stream.sources.source import BUILT_IN as SOURCES
from tests.support.services import ROOT

MODULES = ["", ".gymnasium", ".pettingzoo", ".decisions", ".decisions.werewolf"]
# Users are handed these, and don't make them.
MADE_BY_US = {"Episode", "Match", "Steps", "Windows", "Transition", "GameState"}
INTERNAL = {"remember_in", "living", "names", "open_ballot", "place_of", "target_of"}
LIST = Path(__file__).with_name("public_surface.txt")
LISTED = LIST.read_text().splitlines()
SOURCE = "".join(path.read_text() for path in sorted((ROOT / "gh_stream").rglob("*.py")))


def signatures(name, function, listed=LISTED):
    """The signature, and each listed one that it has only added optional parameters to."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    yield f"python {name}{inspect.Signature(bare)}"
    for line in listed:
        if line.startswith(f"python {name}("):
            names = re.findall(r"(?:\(|, )\*{0,2}(\w+)", line)
            kept = [p for p in bare if p.name in names or is_required(p)]
            by_place = [p for p in kept if p.kind < p.KEYWORD_ONLY]
            unmoved = by_place == bare[: len(by_place)]
            if unmoved and line == f"python {name}{inspect.Signature(kept)}":
                yield line


def is_required(parameter):
    is_rest = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_rest


def python_names():
    for module in (import_module(f"gh_stream{suffix}") for suffix in MODULES):
        for short_name in module.__all__:
            name, thing = f"{module.__name__}.{short_name}", getattr(module, short_name)
            is_exception = inspect.isclass(thing) and issubclass(thing, Exception)
            is_handed = is_exception or short_name in MADE_BY_US
            yield from [f"python {name}"] if is_handed else signatures(name, thing)
            ours = (
                kind for kind in getattr(thing, "__mro__", ()) if "gh_stream" in kind.__module__
            )
            for member, value in (item for kind in ours for item in vars(kind).items()):
                if member.startswith("_") or member in INTERNAL:
                    continue
                if inspect.isfunction(value):
                    yield from signatures(f"{name}.{member}", value)
                elif not inspect.ismemberdescriptor(value):
                    yield f"python {name}.{member}"


def commands():
    for name in COMMANDS:
        for parameter in main.get_command(None, name).params:
            choices = parameter.type.choices if isinstance(parameter.type, click.Choice) else [""]
            choices = SOURCES if parameter.name == "source" else choices
            variable = f" ${parameter.envvar}" if parameter.envvar else ""
            for choice in choices:
                yield f"command {name} {parameter.opts[0]} {choice}".rstrip() + variable


def keys(prefix, kind):
    if isinstance(kind, msgspec.inspect.StructType):
        for field in kind.fields:
            yield (path := f"{prefix}.{field.encode_name}")
            yield from keys(path, field.type)
    inner = [getattr(kind, name, None) for name in ("type", "item_type", "value_type")]
    for part in filter(None, [*inner, *getattr(kind, "types", ())]):
        yield from keys(prefix, part)


def surface():
    yield from python_names()
    yield from commands()
    for name, kind in [
        ("config", Config),
        ("step", Step),
        ("report", Report),
        ("summary", Summary),
    ]:
        yield from keys(f"key {name}", msgspec.inspect.type_info(kind))
    for name, metric in BUILT_IN.items():
        yield f"metric {name}"
        yield from keys(f"metric {name}", msgspec.inspect.type_info(metric))
    figures = render_figures(Report(), Summary(), None).decode()
    yield from (f"series {name}" for name in re.findall(r"# TYPE (\w+)", figures))
    yield from (f"series {name}" for name in re.findall(r'\(\s*"(gh_stream_\w+)",', SOURCE))
    routes = re.findall(r'(?:web\.|add_)(get|post)\("(/[^"]*)"', SOURCE)
    yield from (f"route {method.upper()} {path}" for method, path in routes)
    yield from (f"entry point {name}" for name in re.findall(r'_GROUP = "(.*)"', SOURCE))
    names = Names(KafkaAddress.parse("127.0.0.1:9092"))
    topics = [names.steps, names.scores, names.reviews, names.totals, names.dead_letters]
    topics.append(names.results)
    yield from (
        f"topic {name}" for name in [*topics, *map(names.changelog, ["score", "aggregate"])]
    )


def test_the_public_surface_is_the_one_listed():
    assert set(LISTED) - set(surface()) == set(), "released names must keep working"
    assert set(surface()) - set(LISTED) == set(), "list a new public name on purpose"


@pytest.mark.parametrize(
    ("now", "keeps_working"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a, b=1, new=0, *, newer=0, c=2, **rest: 0, True),
        (lambda a, new=0, b=1, *, c=2: 0, False),
        (lambda a, b=1, *, c=2, new: 0, False),
        (lambda a, b=3, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, b=1: 0, False),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(now, keeps_working):
    released = "python f(a, b=1, *, c=2)"
    assert (released in signatures("f", now, [released])) == keeps_working


def test_every_commands_help_has_an_example():
    for name in COMMANDS:
        assert f"gh-stream {name}" in main.get_command(None, name).help.partition("Example")[2]


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted({*LISTED, *surface()})))
