"""Messages that wait for delivery, oldest first."""

from collections import deque
from typing import Protocol


class Outbox(Protocol):
    """One thread puts and another takes. `DeliveryThread` holds a lock around every call."""

    size_bytes: int

    def __len__(self) -> int: ...

    def put(self, message: bytes) -> None: ...

    def oldest(self) -> bytes: ...

    def remove_oldest(self) -> None: ...

    def close(self) -> list[bytes]:
        """Give up the messages that would not outlast this process."""


class MemoryOutbox:
    def __init__(self) -> None:
        self._messages: deque[bytes] = deque()
        self.size_bytes = 0

    def __len__(self) -> int:
        return len(self._messages)

    def put(self, message: bytes) -> None:
        self._messages.append(message)
        self.size_bytes += len(message)

    def oldest(self) -> bytes:
        return self._messages[0]

    def remove_oldest(self) -> None:
        self.size_bytes -= len(self._messages.popleft())

    def close(self) -> list[bytes]:
        messages, self._messages = self._messages, deque()
        return list(messages)
