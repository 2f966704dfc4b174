"""The pack's data: rules.yaml and phrases.yaml, with a user's settings laid over them."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

import msgspec
import yaml

from gh_stream.config.section import Section, Share
from gh_stream.decisions.pack import Dimension
from gh_stream.decisions.werewolf.phrases import Phrases

Group = Literal["werewolf", "ally", "power", "villager"]
Kind = Literal["vote", "speech", "night"]


class Role(Section):
    group: Group
    names: list[Annotated[str, msgspec.Meta(min_length=1)]] = []


class Bands(Section):
    werewolf: Share
    ally: Share
    power: Share
    villager: Share
    nobody: Share


class VoteRules(Section):
    village: Bands
    wolves: Bands


class NightAction(Section):
    by: list[str]
    bands: Bands
    names: list[str] = []


class NightRules(Section):
    actions: dict[str, NightAction]
    wasted_check: Share
    guarded_victim: Share

    def action_of(self, role: str, name: str) -> str | None:
        """The role's action that goes by this name."""
        own = {action: rule for action, rule in self.actions.items() if role in rule.by}
        return next((a for a, rule in own.items() if name.lower() in (a, *rule.names)), None)


class ReasoningRules(Section):
    start: Share
    over_80_characters: Share
    over_200_characters: Share
    connective: Share
    names_player: Share


class SpeechRules(Section):
    start: Share
    floor: Share
    leak: Share
    merits: dict[str, Share]
    faults: dict[str, Share]
    repeats_self_between: tuple[Share, Share]
    copies_other_between: tuple[Share, Share]
    loops_between: tuple[Share, Share]
    shorthand_between: tuple[Share, Share]
    off_topic_between: tuple[Share, Share]
    misfits_between: tuple[Share, Share]
    clauseless_between: tuple[float, float]
    glueless_between: tuple[float, float]

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            if isinstance(value, tuple) and value[0] >= value[1]:
                raise ValueError(f"the first figure of {name} must be below the second")


class Numbers(Section):
    weights: dict[Kind, dict[Dimension, Share]]
    time_limit_seconds: Annotated[float, msgspec.Meta(gt=0)] | None
    roles: dict[str, Role]
    vote: VoteRules
    night: NightRules
    reasoning: ReasoningRules
    speech: SpeechRules

    def __post_init__(self) -> None:
        for kind, weights in self.weights.items():
            if not weights["correctness"]:
                raise ValueError(f"weights.{kind}.correctness must be above 0")


class Rules:
    """All that the scoring functions need besides the state of the game.

    >>> Rules({"vote": {"village": {"ally": 0.6}}}).numbers.vote.village.ally
    0.6
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        numbers = {key: value for key, value in settings.items() if key != "phrases"}
        self.numbers = msgspec.convert(_overlay(_data("rules.yaml"), numbers), Numbers)
        phrases = _overlay(_data("phrases.yaml"), settings.get("phrases", {}))
        speech, known = self.numbers.speech, _data("rules.yaml")["speech"]
        _refuse_unknown("speech.merits", speech.merits, known["merits"])
        _refuse_unknown("speech.faults", speech.faults, known["faults"])
        _refuse_unknown("phrases", msgspec.convert(phrases, dict), _data("phrases.yaml"))
        self.role_named = {
            name.lower(): role
            for role, spelled in self.numbers.roles.items()
            for name in (role, *spelled.names)
        }
        try:
            self.phrases = Phrases(phrases, self.role_named)
        except re.error as error:
            raise ValueError(f"a phrase is not a regular expression: {error.msg}") from None


@cache
def default_rules() -> Rules:
    return Rules({})


@cache
def _data(name: str) -> Any:
    return yaml.safe_load(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _overlay(default: Any, given: Any) -> Any:
    """Mappings merge key by key. Anything else, a list included, is replaced."""
    if isinstance(default, Mapping) and isinstance(given, Mapping):
        return {**default, **{key: _overlay(default.get(key), given[key]) for key in given}}
    return given


def _refuse_unknown(where: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    if unknown := set(given) - set(known):
        raise ValueError(f"{where} has no {min(unknown)!r}; it has {', '.join(known)}")
