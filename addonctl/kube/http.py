"""Requests with a timeout, a bound on concurrency, and retries for what a retry can cure.

Every write that addonctl sends carries a precondition, so repeating one whose reply was lost is safe:
the repeat conflicts, and the pass looks again.
"""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, MutableSequence
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

import tenacity

from addonctl import openfiles
from addonctl.concurrency import Limiter, cpu_is_busy
from addonctl.kube import answers
from addonctl.kube.errors import ApiError, Unreachable, understood
from addonctl.kube.transport import Transport
from addonctl.model.guard import guard
from addonctl.model.objects import Obj
from addonctl.model.redaction import with_bare_urls
from addonctl.model.text import option

if TYPE_CHECKING:
    import aiohttp

log = logging.getLogger(__name__)

# A TLS handshake takes the CPU of ten requests, so more connections are opened only while the server is slow: while
# it gives fewer than this many answers a second, and our own CPU is not the cause.
_SLOW_RATE, _MOST_CONNECTIONS = 40, 16
_ATTEMPTS, _THROTTLED_ATTEMPTS = 5, 11
_LONGEST_PAUSE = 10
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.2, min=0.05, max=2)
_TRANSIENT = tenacity.retry_if_exception(lambda error: isinstance(error, ApiError | Unreachable) and error.transient)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return _BACKOFF(state) + (min(error.retry_after, _LONGEST_PAUSE) if isinstance(error, ApiError) else 0)


def _has_tried_enough(state: tenacity.RetryCallState) -> bool:
    """A server that throttles is up, so it gets as many tries as client-go gives it."""
    error = state.outcome.exception() if state.outcome else None
    throttled = isinstance(error, ApiError) and error.status == 429
    return state.attempt_number >= (_THROTTLED_ATTEMPTS if throttled else _ATTEMPTS)


async def _retried(request: Callable[[], Awaitable[bytes]], first: Exception, deadline: float) -> bytes:
    """After its `first` failure. Setting this up is costly, so a request that succeeds does without."""
    failures = [first]

    async def attempt() -> bytes:
        if failures:
            raise failures.pop()
        return await request()

    def stop(state: tenacity.RetryCallState) -> bool:
        return _has_tried_enough(state) or time.monotonic() >= deadline

    return await tenacity.AsyncRetrying(retry=_TRANSIENT, wait=_pause, stop=stop, reraise=True)(attempt)


class Http:
    def __init__(
        self,
        transport: Transport,
        timeout: float,
        count: Callable[[str, str], None],
        may_write: Callable[[], bool],
        connections: int,
    ) -> None:
        self.transport = transport
        self.timeout = timeout
        # Whether the last request got no answer.
        self.cut_off = False
        # The Date header of the last answer, and when that came.
        self._date = "", 0.0
        self._count = count
        self._may_write = may_write
        self._connections = Limiter(
            connections, patience=connections / _SLOW_RATE, most=_MOST_CONNECTIONS, busy=cpu_is_busy, longest=1
        )

    @guard
    def server_time(self) -> float:
        """Seconds since the epoch by the server's clock, which set the timestamps that it is compared with."""
        date, received = self._date
        with understood("reading the cluster's time"):
            return parsedate_to_datetime(date).timestamp() + time.monotonic() - received if date else time.time()

    async def request(self, method: str, path: str, subject: str, *, truncate: bool = False, **options: Any) -> Obj:
        """As `read`, decoded. `truncate` is as in `answers.decode`."""
        return self.decode(await self.read(method, path, subject, **options), subject, truncate=truncate)

    def decode(self, data: bytes, subject: str, *, truncate: bool = False) -> Obj:
        try:
            answer = answers.decode(data, subject, truncate=truncate)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise self._unreachable("its answer is not Kubernetes' JSON", transient=False)
        return answer

    async def read(
        self,
        method: str,
        path: str,
        subject: str,
        *,
        query: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        body: Any = None,
        warnings: MutableSequence[str] | None = None,
    ) -> bytes:
        """`subject` starts any error's message: "creating Service/velero/velero". The server's `warnings` are added."""

        async def once() -> bytes:
            async with self._connections.slot(), self.open(method, path, subject, query, headers, body) as response:
                data = await answers.whole(response.content.iter_any(), subject)
            if warnings is not None:
                warnings.extend(answers.warnings(response.headers.getall("Warning", ())))
            return data

        deadline = time.monotonic() + self.timeout
        try:
            return await once()
        except (ApiError, Unreachable) as error:
            if not error.transient:
                raise
            return await _retried(once, error, deadline)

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
                    self.cut_off, self._date = False, (response.headers.get("Date", ""), time.monotonic())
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
                        said = await answers.whole(response.content.iter_any(), subject)
                        raise ApiError(response.status, said, subject, pause)
                await self.transport.authenticate()
        except Exception as error:
            import aiohttp

            if not isinstance(error, aiohttp.ClientError | OSError):
                raise
            self._count(method, "<error>")
            self.cut_off = True
            raise self._translated(error, seconds) from None

    def _translated(self, error: Exception, seconds: float) -> Unreachable:
        import aiohttp

        if isinstance(error, TimeoutError):
            return self._unreachable(f"no answer within {seconds:g}s")
        if exhausted := openfiles.exhaustion(error):
            return Unreachable(f"cannot reach the cluster at {self.transport.access.server}: {exhausted}")
        final = isinstance(error, aiohttp.ClientSSLError)
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) and not final else error
        refused = isinstance(cause, ConnectionRefusedError)
        return self._unreachable("connection refused" if refused else with_bare_urls(str(cause)), transient=not final)

    def _unreachable(self, cause: str, *, transient: bool = True) -> Unreachable:
        return Unreachable(
            f"cannot reach the cluster at {self.transport.access.server}: {cause}. "
            f"Check that it is up, and that {option('kubeconfig')} and {option('context')} name the right one.",
            transient=transient,
        )
