import pytest

from gh_stream.config.loading import load_config
from gh_stream.errors import ConfigError
from gh_stream.scoring.catalog import Catalog

GOOD = "horizons:\n  - {name: kurz_ä, length: 20, metrics: [reward_rate]}\n"


def catalog(tmp_path, text, **settings):
    path = tmp_path / "config.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Catalog(load_config(path, **settings))


def horizon(text):
    return f"horizons: [{{name: h, {text}}}]"


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.replace("\n", "\r\n"),
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.removeprefix("horizons:\n"),
        GOOD.replace("20", '"20"'),
        GOOD.replace("20", "20, stride: 20"),
        GOOD + "fields:\njudge:\n",
    ],
)
def test_a_config_as_people_save_it_means_the_same(tmp_path, saved):
    (expected,) = catalog(tmp_path, GOOD).horizons
    assert [h.definitions for h in catalog(tmp_path, saved).horizons] == [expected.definitions]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("horizon: []", "unknown key `horizon`. Did you mean `horizons`?"),
        ("budget: 1", "unknown key `budget`. It belongs under `judge:`"),
        ("judge: {budget: 5}", "judge.budget: Expected `float` <= 1"),
        ("seed: 1\nseed: 2", "line 2: not valid YAML: the key `seed` is given twice"),
        ("horizons:\n\t- a", "line 2: not valid YAML"),
        ("just words", "a config is a mapping"),
        ("[" * 5000, "nested too deeply"),
        ("#" * 3_000_000, "at most"),
        (GOOD.encode("cp1252"), "UTF-8"),
        ("fields: {rewards: r}", "reward"),
        ("zscore: {g: {mean: [0], sd: [0]}}", "sd[0]"),
        (horizon("metrics: [reward_rate]"), "horizons[0]: it needs a `length`"),
        (horizon("length: 0, metrics: [reward_rate]"), "horizons[0].length: Expected `int` >= 1"),
        (horizon("length: ful, metrics: [reward_rate]"), "Did you mean `full`?"),
        (horizon("length: 5, strategy: fixed, metrics: [reward_rate]"), "equal, event, hybrid"),
        (horizon("length: 5"), "it needs the key `metrics`"),
        (horizon("length: 5, metrics: [winrate]"), "metrics[0]: there is no metric 'winrate'. Did"),
        (horizon("length: 5, metrics: [win_rate]"), "it needs `length: full`"),
        (horizon("length: 5, metrics: [idle_ratio, idle_ratio]"), "listed twice"),
        (horizon("length: 5, metrics: [{name: action_delay, capp: 3}]"), "Did you mean `cap`?"),
        (horizon("length: 5, metrics: [{action_delay: {cap: 3}}]"), "{name: action_delay, cap: 5}"),
        (horizon("length: 5, metrics: ['nowhere:Thing']"), "No module named 'nowhere'"),
        (horizon("length: 5, metrics: ['json:loads']"), "subclass of gh_stream.Metric"),
    ],
    ids=lambda value: repr(value)[:30],
)
@pytest.mark.slow
def test_a_wrong_config_names_the_key_and_what_would_be_right(tmp_path, text, words):
    with pytest.raises(ConfigError) as refusal:
        catalog(tmp_path, text)
    assert words in str(refusal.value)


def test_an_unknown_subset_of_horizons_lists_the_known_ones(tmp_path):
    with pytest.raises(ConfigError, match="short, mid, long, decision"):
        catalog(tmp_path, "", only_horizons=["medium"])


def test_overlap_above_half_is_warned_of(tmp_path):
    assert catalog(tmp_path, horizon("length: 20, stride: 9, metrics: [reward_rate]")).warnings()
    assert not catalog(tmp_path, "").warnings()


def test_a_metric_is_found_through_its_entry_point(tmp_path, monkeypatch):
    info = tmp_path / "jitter-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: jitter\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[gh_stream.metrics]\njitter = examples.action_switch_rate:ActionSwitchRate\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    (found,) = catalog(tmp_path, horizon("length: 5, metrics: [jitter]")).horizons
    assert found.metrics[0].name == "action_switch_rate"


def test_an_empty_file_gets_a_warning(tmp_path, caplog):
    catalog(tmp_path, GOOD)
    assert not caplog.messages
    catalog(tmp_path, "\n")
    assert "config.yaml is empty" in caplog.text
