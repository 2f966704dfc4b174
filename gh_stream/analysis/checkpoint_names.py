"""Which agents are checkpoints of one learner, and in what order."""

import re
from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from math import isnan

_WORDS = (
    "ckpt|chkpt|checkpoint|snapshot|snap|v|ver|version|rev|revision|release|build|step|steps|iter|"
    "iteration|it|epoch|gen|generation|update|model|policy|net|network|candidate"
)
# One of those words and a number, or a number that looks like a count of steps.
_CHECKPOINT = re.compile(
    rf"(?<![a-z])({_WORDS})[-_. =]?\d|\d{{5}}|(?<!\d)0\d\d|\d[-_]?steps?\b", re.I
)
_NAMED_SO = re.compile(rf"(?<![a-z0-9])({_WORDS})[-_. =]?\d+(?![a-z0-9])", re.I)
_LONG_NUMBER = re.compile("[1-9][0-9]{4,}")
_SEED = re.compile(r"(?<![a-z])(?:seed|run|s)[-_. =]?\d+", re.I)
_MODEL_SIZE = re.compile(r"(?<![a-z0-9])\d+b(?![a-z0-9])", re.I)


def fits(name: str, pattern: str) -> bool:
    """Only * and ? are special, since names such as `Agent[03]` are common."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def is_checkpoint(name: str, pattern: str | None) -> bool:
    """
    >>> [is_checkpoint(name, None) for name in ("ckpt-7", "ppo_v2", "ppo_250000", "h1", "team12")]
    [True, True, True, False, False]
    """
    if pattern is not None:
        return fits(name, pattern)
    return bool(_CHECKPOINT.search(name)) and not _is_an_id(name)


def _is_an_id(name: str) -> bool:
    """Whether it is a long number alone, and not a round one as a count of steps is.

    >>> [_is_an_id(name) for name in ("1610612744", "250000", "40960", "00123")]
    [True, False, False, False]
    """
    if not _LONG_NUMBER.fullmatch(name):
        return False
    last_digits = int(name[-8:])
    return last_digits % 100 > 0 and last_digits % 256 > 0


def is_surely_a_checkpoint(name: str, pattern: str | None, agents: frozenset[str]) -> bool:
    """A long number alone may be an account's, unless one of the `agents` is named alike.

    >>> agents = frozenset(["ppo_50000"])
    >>> [is_surely_a_checkpoint(name, None, agents) for name in ("v7", "ppo_10000", "user-48213")]
    [True, True, False]
    """
    if pattern is not None or _NAMED_SO.search(name):
        return is_checkpoint(name, pattern)
    return is_checkpoint(name, None) and _words(name) in _families(agents)


@lru_cache(maxsize=4)
def _families(names: frozenset[str]) -> set[tuple[str, ...]]:
    return set(map(_words, names))


def learners(training_steps: Mapping[str, float], pattern: str | None) -> list[list[str]]:
    """Each learner's checkpoints, oldest first.

    `training_steps` has each agent's first, or NaN, in the order in which the agents appeared.

    >>> learners(dict.fromkeys(["v10", "random", "v9", "h0", "h1"], float("nan")), None)
    [['v9', 'v10']]
    >>> learners(dict.fromkeys(["48200", "48213", "48300", "48391"], float("nan")), None)
    []
    >>> learners(dict.fromkeys(["10000", "20000", "21457", "step_1B", "step_2B"], 0.0), None)
    [['10000', '20000', '21457'], ['step_1B', 'step_2B']]
    >>> learners(dict.fromkeys(["llama3-8b-v1", "llama3-70b-v1"], float("nan")), None)
    []
    """
    families: defaultdict[object, list[str]] = defaultdict(list)
    # Some ids are round by chance, and a learner's last save is seldom round.
    numbers = [name for name in training_steps if pattern is None and _LONG_NUMBER.fullmatch(name)]
    are_steps = dict.fromkeys(numbers, 2 * sum(map(_is_an_id, numbers)) < len(numbers))
    for name, step in training_steps.items():
        is_named_so = are_steps.get(name, is_checkpoint(name, pattern))
        if is_named_so or (pattern is None and not isnan(step)):
            sizes = () if "step" in name.lower() else _MODEL_SIZE.findall(name)
            families[_words(name), *_SEED.findall(name), *sizes].append(name)
    ordered = [sorted(names, key=_numbers) for names in families.values()]
    if pattern is not None and all(len(names) == 1 for names in ordered):
        ordered = [[names[0] for names in ordered]]  # names with no numbers go by arrival
    return [
        names
        for names in ordered
        if len(names) > 1
        and (is_checkpoint(names[0], pattern) or len({training_steps[n] for n in names}) > 1)
    ]


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.split(r"[0-9]+", name))


def _numbers(name: str) -> list[int]:
    return list(map(int, re.findall(r"[0-9]+", name)))
