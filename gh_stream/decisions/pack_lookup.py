"""Find the rule pack of each game."""

from typing import Any

import msgspec

from gh_stream.config.plugins import load_plugin
from gh_stream.config.rule_packs import DecisionsConfig
from gh_stream.decisions.pack import RulePack
from gh_stream.errors import ConfigError
from gh_stream.records.identity import stable_hash

ENTRY_POINT_GROUP = "gh_stream.rule_packs"
DEFAULT_PACK = "werewolf"
_BUILT_IN = {DEFAULT_PACK: "gh_stream.decisions.werewolf:Werewolf"}


class RulePacks:
    """The packs that a config names are made at once, so that a mistake shows at start-up."""

    def __init__(self, config: DecisionsConfig) -> None:
        self._config = config
        if unused := set(config.settings) - {DEFAULT_PACK, *config.packs.values()}:
            raise ConfigError(
                f"decisions.settings names {min(unused)!r}, which is neither {DEFAULT_PACK!r} "
                "nor a pack in decisions.packs"
            )
        self._made = {name: self._make(name) for name in {*config.packs.values(), *config.settings}}

    def of_game(self, game: str) -> RulePack[Any]:
        name = self._config.packs.get(game, DEFAULT_PACK)
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def _make(self, name: str) -> RulePack[Any]:
        pack_type = _find(name)
        try:
            return pack_type(self._config.settings.get(name, {}))
        except Exception as error:
            raise ConfigError(f"decisions.settings.{name}: {error}") from None


def definition(config: DecisionsConfig, werewolf_version: int | None = None) -> str:
    """A hash of all that shapes the scores, now or under an earlier version of Werewolf."""
    names = sorted({DEFAULT_PACK, *config.packs.values()})
    versions = [_find(name).version for name in names]
    if werewolf_version is not None:
        versions[names.index(DEFAULT_PACK)] = werewolf_version
    settings = msgspec.to_builtins(config, str_keys=True, order="sorted")
    return f"{stable_hash(settings, versions):016x}"


def earlier_definitions(config: DecisionsConfig) -> dict[str, int]:
    """By the hash that this config had under each earlier version of Werewolf: that version."""
    return {definition(config, old): old for old in range(1, _find(DEFAULT_PACK).version)}


def _find(name: str) -> type[RulePack[Any]]:
    found = load_plugin(_BUILT_IN.get(name, name), ENTRY_POINT_GROUP, "decisions.packs")
    if found is None:
        raise ConfigError(
            f"decisions.packs: there is no rule pack {name!r}: use {DEFAULT_PACK}, an entry point "
            f"of {ENTRY_POINT_GROUP}, or module:name"
        )
    if not (isinstance(found, type) and issubclass(found, RulePack)):
        raise ConfigError(f"{name!r} is not a subclass of gh_stream.decisions.RulePack")
    for attribute in ("kinds", "rules_of_game", "memory_type"):
        if not hasattr(found, attribute):
            raise ConfigError(f"the rule pack {name!r} must set `{attribute}`")
    return found
