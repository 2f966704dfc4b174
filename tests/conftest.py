import subprocess

import pytest
from playwright.sync_api import sync_playwright

from gh_stream.runtime import analyst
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
            patch.setattr(subprocess.Popen, "_execute_child", _start_analyst_only)
            patch.setattr(type(sync_playwright()), "__enter__", _skip)
        return (yield)


_START = subprocess.Popen._execute_child


def _start_analyst_only(process, arguments, *rest):
    """A live server starts its analyst from a thread, where a skip would reach no test."""
    if analyst.__name__ not in arguments:
        _skip()
    return _START(process, arguments, *rest)


def _skip(*_):
    pytest.skip("it starts a process")
