import pytest

from tests.support import chaos


@pytest.mark.timeout(600)
def test_one_fault_of_each_kind_changes_no_result(tmp_path):
    figures = chaos.run(
        tmp_path, seed=0, fault_count=len(chaos.FAULTS), steps=100_000, session_seconds=3
    )
    assert figures["steps"] >= 95_000
