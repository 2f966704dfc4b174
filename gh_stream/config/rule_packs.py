"""`decisions`: which rules score each game's decisions."""

from typing import Any

from gh_stream.config.section import Section


class DecisionsConfig(Section):
    # Roles whose public claim is normal play. None: what each match's `roles` record says.
    allowed_claims: list[str] | None = None
    # By game: an entry point of `gh_stream.rule_packs`, or `module:name`. Others get `werewolf`.
    packs: dict[str, str] = {}
    # By pack, spelled as in `packs`: the settings that it is made with.
    settings: dict[str, dict[str, Any]] = {}
