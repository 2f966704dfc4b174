import pyarrow as pa
import pytest

import gh_stream

STEPS = pa.Table.from_pylist(
    [
        {"agent": agent, "match_id": f"{agent}{n}", "step_id": step, "terminated": step == 2}
        | {"extras": {"speed": speed}}
        for agent, speeds in [("new", [1, None, 5]), ("old", [7, 8, 9])]
        for n in range(40)
        for step, speed in enumerate(speeds)
    ]
)
IN_A_HORIZON = [
    {"name": "h", "length": 3, "metrics": [{"name": "extras.speed", "better": "lower"}]}
]


@pytest.mark.parametrize(
    ("config", "verdict"),
    [
        ({"extras": ["speed"]}, "different"),
        ({"extras": {"speed": "higher"}}, "worse"),
        ({"horizons": IN_A_HORIZON}, "better"),
    ],
)
def test_a_column_is_a_metric_by_config_alone(config, verdict):
    rows = gh_stream.evaluate(STEPS, config).rows.to_pylist()
    assert [row["mean"] for row in rows if row["metric"] == "extras.speed"] == [3, 8]
    assert gh_stream.compare("new", "old", STEPS, config, primary="extras.speed").verdict == verdict


def test_a_wrong_column_or_direction_is_named():
    assert "no `extras.sped`" in gh_stream.evaluate(STEPS, {"extras": ["sped"]}).warnings[0]
    with pytest.raises(gh_stream.GhStreamError, match="higher"):
        gh_stream.evaluate(STEPS, {"extras": {"speed": "more"}})
