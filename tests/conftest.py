import subprocess

import pytest
from playwright.sync_api import sync_playwright

from tests.support.kafka import kafka, kafka_servers  # noqa: F401


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="skip slow tests, and all that start a process"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make quick`")
    if config.getoption("--quick"):
        config.option.markexpr, config.option.reportchars = "not slow", "fE"


def pytest_collection_modifyitems(items):
    # The longest test starts first, so that the others run while it waits.
    items.sort(key=lambda item: item.path.name != "test_chaos.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if item.config.getoption("--quick"):
            patch.setattr(subprocess.Popen, "_execute_child", _skip)
            patch.setattr(type(sync_playwright()), "__enter__", _skip)
        return (yield)


def _skip(*_):
    pytest.skip("it starts a process")
