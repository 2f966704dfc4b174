"""SIGHUP, which log rotation and a closed terminal send, must not end a service."""

import logging
import signal

logger = logging.getLogger(__name__)


def ignore_hangup() -> None:
    """A new config may set figures aside, so it takes a restart, which someone has to mean."""

    def say_so(*_: object) -> None:
        logger.warning("SIGHUP is ignored. To change the config, restart: nothing is lost")

    if hasattr(signal, "SIGHUP"):  # not on Windows
        signal.signal(signal.SIGHUP, say_so)
