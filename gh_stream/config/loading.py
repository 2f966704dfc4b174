"""Read the config file."""

import logging
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import msgspec
import yaml

from gh_stream.config import Config
from gh_stream.config.fields import parse_mappings
from gh_stream.config.mistakes import explain
from gh_stream.errors import ConfigError

log = logging.getLogger(__name__)

MAX_CONFIG_BYTES = 2**21


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        # PyYAML would let the second of two equal keys win without a word.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key `{key.value}` is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_config(document: Any) -> Config:
    """A config from its YAML value. A list alone is the list of horizons.

    >>> parse_config({"horizons": [{"name": "short", "lenght": 20, "metrics": ["reward_rate"]}]})
    Traceback (most recent call last):
    gh_stream.errors.ConfigError: horizons[0]: unknown key `lenght`. Did you mean `length`? ...
    """
    try:
        config = msgspec.convert(_as_mapping(document), Config, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(explain(error, Config)) from None
    parse_mappings(config.fields, config.mappings)
    return config


def load_config(
    path: Path | None,
    only_horizons: list[str] | None = None,
    judge_url: str | None = None,
    judge_model: str | None = None,
) -> Config:
    """The file's config, if there is a file, with the command line's settings on top."""
    try:
        document = _as_mapping(_read(path) if path else None)
        judge = {key: value for key, value in [("url", judge_url), ("model", judge_model)] if value}
        if judge and isinstance(document.setdefault("judge", {}), dict):
            document["judge"].update(judge)
        if only_horizons:
            document["only_horizons"] = only_horizons
        return parse_config(document)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}" if path else str(error)) from None


def _as_mapping(document: Any) -> dict[str, Any]:
    if isinstance(document, list):
        return {"horizons": document}
    if not isinstance(document, dict | None):
        raise ConfigError("a config is a mapping with keys such as `horizons` and `fields`")
    # A heading with nothing under it is as good as none.
    return {key: value for key, value in (document or {}).items() if value is not None}


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
        if len(text) > MAX_CONFIG_BYTES:
            raise ConfigError(f"a config may have at most {MAX_CONFIG_BYTES} bytes")
        if not text.strip():  # as `gh-stream init > FILE` leaves it when it fails
            log.warning("%s is empty, so the defaults apply", path)
        return yaml.load(text, _Loader)
    except OSError as error:
        raise ConfigError(f"can't read the config: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ConfigError(f"{line}not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"save the config as UTF-8 text: {error.reason}") from None
    except ValueError as error:  # such as a date that does not exist
        raise ConfigError(f"not valid YAML: {error}") from None
    except RecursionError:
        raise ConfigError("the config is nested too deeply") from None
