from gh_stream.config.loading import parse_config
from gh_stream.runtime.kafka.members import client_id, config_warning, of_another_format


def member(host, **config):
    return {"client_host": f"/{host}", "client_id": client_id(parse_config(config))}


def test_only_what_changes_a_figure_counts_as_another_config():
    def outcomes(*values):
        return {"outcome": {"from": "result", "values": dict(values)}}

    won, lost = (1, "win"), ("none", "loss")
    here, there = {"url": "http://a/v1", "model": "m"}, {"url": "http://b/v1", "model": "m"}
    one = member("10.0.0.1", fields=outcomes(won, lost), judge=here)
    same = member("10.0.0.2", fields=outcomes(lost, won), judge=there | {"concurrency": 9})
    other = member("10.0.0.3", fields=outcomes(won, lost), seed=1)
    assert config_warning([one, same]) is None
    warning = config_warning([one, same, other])
    assert "in `judge`, `seed` (10.0.0.1, 10.0.0.2 against 10.0.0.3)" in warning

    old = {"client_host": "/10.0.0.4", "client_id": "aiokafka-0.14.0"}
    assert of_another_format([one, other, old]) == ["10.0.0.4"]
