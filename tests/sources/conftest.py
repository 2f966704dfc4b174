import pytest

from gh_stream.sources import files, json_lines


@pytest.fixture(params=["by row", "by column"])
def either_way(request, monkeypatch):
    """Small files are read by row and large ones by column: this runs a test both ways."""
    monkeypatch.setattr(json_lines, "MIN_COLUMNAR_ROWS", 10**9 if request.param == "by row" else 1)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 1500)
