"""Requests with a timeout, a bound on concurrency, and retries for what a retry can cure.

Every write that addonctl sends carries a precondition, so repeating one whose reply was lost is safe:
the repeat conflicts, and the pass looks again.
"""

import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from addonctl.concurrency import WideningSlots
from addonctl.kube.errors import ApiError, Unreachable
from addonctl.kube.transport import Transport
from addonctl.model.objects import Obj

if TYPE_CHECKING:
    import aiohttp

log = logging.getLogger(__name__)

# A TLS handshake takes the CPU of ten requests, so a short burst is better off with few connections.
_FIRST_CONNECTIONS, _MOST_CONNECTIONS, _SECONDS_FOR_ANOTHER = 4, 16, 0.1
_ATTEMPTS = 5
_LONGEST_PAUSE = 10


async def _retried(attempt: Callable[[], Awaitable[bytes]], first: Exception, seconds: float) -> bytes:
    """Only after a failure: each use of tenacity leaves reference cycles, which would keep memory climbing."""
    import tenacity

    def asked(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return min(error.retry_after, _LONGEST_PAUSE) if isinstance(error, ApiError) else 0

    backoff = tenacity.wait_random_exponential(multiplier=0.2, min=0.05, max=2)
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ApiError | Unreachable) and error.transient),
        wait=lambda state: asked(state) + backoff(state),
        stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_after_delay(seconds),
        reraise=True,
    )
    async for turn in retrying:
        with turn:
            if turn.retry_state.attempt_number == 1:
                raise first
            text = await attempt()
    return text


class Http:
    def __init__(
        self,
        transport: Transport,
        timeout: float,
        count: Callable[[str, str], None],
        may_write: Callable[[], bool],
    ) -> None:
        self.transport = transport
        self.timeout = timeout
        # Whether the last request got no answer.
        self.cut_off = False
        self._count = count
        self._may_write = may_write
        self._slots = WideningSlots(_FIRST_CONNECTIONS, _MOST_CONNECTIONS, _SECONDS_FOR_ANOTHER)

    async def request(
        self,
        method: str,
        path: str,
        subject: str,
        *,
        query: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        body: Any = None,
    ) -> Obj:
        """`subject` starts any error's message: "creating Service/velero/velero"."""

        async def attempt() -> bytes:
            async with self._slots, self.open(method, path, subject, query, headers, body) as response:
                return await response.read()

        deadline = time.monotonic() + self.timeout
        try:
            text = await attempt()
        except (ApiError, Unreachable) as error:
            if not error.transient:
                raise
            text = await _retried(attempt, error, deadline - time.monotonic())
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise self._unreachable("its answer is not Kubernetes' JSON", transient=False)
        return answer

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        subject: str,
        query: dict[str, str] | None,
        headers: dict[str, str] | None,
        body: Any = None,
        seconds: float | None = None,
    ) -> AsyncIterator["aiohttp.ClientResponse"]:
        """One successful response, unread. Failures while reading it are translated too."""
        seconds = seconds or self.timeout
        try:
            for last in (not self.transport.renewable, True):
                if method != "GET" and not self._may_write():
                    raise Unreachable(f"{subject}: this replica is not the leader.", transient=False)
                sent = {"Accept": "application/json", **(headers or {})}
                async with await self.transport.send(method, path, query or {}, sent, body, seconds) as response:
                    log.debug("%s %s: %d", method, path, response.status)
                    self._count(method, str(response.status))
                    self.cut_off = False
                    if response.status < 300:
                        try:
                            yield response
                        finally:
                            # Still held means unread, as a watch is. TLS's own goodbye could linger.
                            if response.connection and response.connection.transport:
                                response.connection.transport.abort()
                        return
                    if last or response.status != 401:
                        wait = response.headers.get("Retry-After", "")
                        pause = float(wait) if wait.isdecimal() else 0
                        raise ApiError(response.status, await response.read(), subject, pause)
                await self.transport.authenticate()
        except Exception as error:
            import aiohttp

            if not isinstance(error, aiohttp.ClientError | OSError):
                raise
            self._count(method, "<error>")
            self.cut_off = True
            if isinstance(error, TimeoutError):
                raise self._unreachable(f"no answer within {seconds:g}s") from None
            final = isinstance(error, aiohttp.ClientSSLError)
            cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) and not final else error
            refused = isinstance(cause, ConnectionRefusedError)
            raise self._unreachable("connection refused" if refused else str(cause), transient=not final) from None

    def _unreachable(self, cause: str, *, transient: bool = True) -> Unreachable:
        return Unreachable(
            f"cannot reach the cluster at {self.transport.access.server}: {cause}. "
            "Check that it is up, and that --kubeconfig and --context name the right one.",
            transient=transient,
        )
