"""Debian's Chromium through Playwright, and its Firefox through Marionette. Both stay offline."""

import json
import os
import socket
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from scripts.kafka import free_port
from tests.support.services import eventually, require_program, running

_CHROMIUM_OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
# Marionette itself turns off updates, telemetry and the like.
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@contextmanager
def chromium():
    """Playwright runs an event loop in this thread, so nothing in the block can run its own."""
    program = require_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_CHROMIUM_OFFLINE)


@contextmanager
def watched_page(browser):
    """It fails on a dialog, a script error, a broken policy or a request to another host."""
    page, wrongs = browser.new_page(), []
    page.set_default_timeout(90_000)
    own = ("http://127.0.0.1:", "file:", "data:")
    page.on("dialog", lambda dialog: (wrongs.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: wrongs.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and wrongs.append(line.text))
    page.on("request", lambda request: request.url.startswith(own) or wrongs.append(request.url))
    yield page
    page.close()
    assert not wrongs


class Firefox:
    """Playwright drives only its own build of Firefox."""

    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession")

    def call(self, command, **arguments):
        data = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(data), data))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def goto(self, url):
        self.call("Navigate", url=url)

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def _receive(self):
        size = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(size)))


@contextmanager
def firefox(folder):
    port, profile = free_port(), folder / "firefox"
    profile.mkdir()
    settings = _FIREFOX_OFFLINE | {"marionette.port": port}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(to)});\n" for name, to in settings.items())
    (profile / "user.js").write_text("".join(lines))
    program = require_program("firefox-esr", "firefox")
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with (
        running(command, profile / "log", env=os.environ | {"HOME": str(profile)}),
        eventually(lambda: socket.create_connection(("127.0.0.1", port), 90), 120) as connection,
    ):
        yield Firefox(connection)
