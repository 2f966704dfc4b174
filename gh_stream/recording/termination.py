"""Close recorders on SIGTERM, by which a cluster stops a job and a `Pool` its workers.

The signal is taken only where it would have ended the process at once, and still ends it. A program
with a handler of its own keeps that, and its recorders close when the interpreter exits.
"""

import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType

_EXIT_CODE = 128 + signal.SIGTERM
_REMIND_SECONDS = 0.02
_REMINDERS = 100


class Termination:
    """Python runs a handler only between the main thread's instructions.

    That thread may be deep in a library, or may have begun to wait just as the signal came. So a
    thread of ours also hears of the signal, reminds the main one, and at last stands in for it.
    """

    def __init__(self, close_all: Callable[[], None]) -> None:
        self._close_all = close_all
        self._pipe: tuple[int, int] | None = None
        self._is_closing = False
        self._before_fork = threading.local()
        os.register_at_fork(
            before=self._hold_signal,
            after_in_parent=self._release_signal,
            after_in_child=self._leave_parent,
        )

    def watch(self) -> None:
        """Only the main thread may set a handler, so on any other this does nothing."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
            return
        if self._pipe is None:
            self._pipe = reader, writer = os.pipe()
            os.set_blocking(writer, False)
            name = "gh-stream-termination"
            threading.Thread(target=self._listen, args=(reader,), name=name, daemon=True).start()
        self._set_wakeup(-1, self._pipe[1])
        signal.signal(signal.SIGTERM, self._on_signal)

    def _is_ours(self) -> bool:
        return signal.getsignal(signal.SIGTERM) == self._on_signal

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._is_closing or not self._is_ours():  # a later handler may call the one before it
            return
        if self._pipe and _is_recording(frame):
            os.write(self._pipe[1], bytes([number]))  # to be reminded once the step is whole
            return
        self._is_closing = True
        try:
            self._close_all()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            os._exit(_EXIT_CODE)  # a container's first process ignores the signal

    def _listen(self, reader: int) -> None:
        while numbers := os.read(reader, 512):
            if signal.SIGTERM in numbers and self._is_ignored():
                self._is_closing = True
                try:
                    self._close_all()
                finally:
                    os._exit(_EXIT_CODE)

    def _is_ignored(self) -> bool:
        """Remind the main thread of the signal. It returns whether that was in vain."""
        for _ in range(_REMINDERS):
            if self._is_closing or not self._is_ours():
                return False
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
            time.sleep(_REMIND_SECONDS)
        return not self._is_closing

    def _hold_signal(self) -> None:
        """Until a child has let go of the pipe, its signal would be taken for its parent's."""
        self._before_fork.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _release_signal(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._before_fork.mask)

    def _leave_parent(self) -> None:
        if self._is_ours():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self._pipe:
            self._set_wakeup(self._pipe[1], -1)
            for descriptor in self._pipe:
                os.close(descriptor)
        self._pipe, self._is_closing = None, False
        self._release_signal()

    def _set_wakeup(self, old: int, new: int) -> None:
        """Change the descriptor that hears of signals, unless an event loop has set its own."""
        found = signal.set_wakeup_fd(new, warn_on_full_buffer=False)
        if found != old:
            signal.set_wakeup_fd(found)


def _is_recording(frame: FrameType | None) -> bool:
    """Whether the signal has interrupted a recorder, whose buffer may then be half changed."""
    while frame:
        if frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
            return True
        frame = frame.f_back
    return False
