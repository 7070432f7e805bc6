"""The API server's refusals, sorted by what a caller can do about them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_core import from_json

from addonctl.model.errors import ClusterError
from addonctl.model.objects import dig
from addonctl.model.text import option

_DEAD_WEBHOOK = re.compile(r'failed calling webhook "([^"]+)"|conversion webhook for \S+ \S+ failed')
# The server answers 500 to these too, but they are the object's fault.
_FINAL = ("failed to create typed", "too large", "larger than max")


class Unreachable(ClusterError):
    """No answer came. A write may or may not have happened."""

    def __init__(self, message: str, *, transient: bool = True) -> None:
        super().__init__(message)
        self.transient = transient


class AnswerTooLarge(ClusterError):
    pass


class AnswerTooDeep(ClusterError):
    pass


@contextmanager
def understood(subject: str) -> Iterator[None]:
    """Around reading an answer whose shape only the server vouches for."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError):
        raise ClusterError(f"{subject}: the answer is not what Kubernetes gives.") from None


class ApiError(ClusterError):
    """`said` is the server's own text. It may quote the object that was sent."""

    def __init__(self, status: int, body: bytes, subject: str, retry_after: float = 0) -> None:
        try:
            answer = from_json(body)
        except ValueError:
            answer = None
        self.status = status
        self.subject = subject
        self.retry_after = retry_after
        self.said = str(dig(answer, "message") or body[:200].decode(errors="replace").strip())
        self.name = dig(answer, "details", "name")
        causes = dig(answer, "details", "causes")
        self.fields = [
            str(each["field"]) for each in (causes if isinstance(causes, list) else ()) if dig(each, "field")
        ]
        super().__init__(self.explain(self.said))

    def explain(self, said: str) -> str:
        if self.status == 401:
            return (
                f"{self.subject}: the cluster does not accept the credentials (401). "
                "They may have expired: log in again, or renew the kubeconfig."
            )
        text = f"{self.subject}: {said.rstrip('.')} ({self.status})."
        return f"{text} Grant that permission, or change {option('context')}." if self.lacks_permission else text

    @property
    def lacks_permission(self) -> bool:
        return self.status == 403 and bool(re.search(r'User ".*" cannot |RBAC permissions not', self.said))

    @property
    def dead_webhook(self) -> str | None:
        """The admission webhook that could not be called; empty for a conversion webhook."""
        match = _DEAD_WEBHOOK.search(self.said) if self.status >= 500 else None
        return (match[1] or "") if match else None

    @property
    def raced(self) -> bool:
        """Whether the object is no longer the one that was read. A wrong UID gives 422."""
        return self.status == 409 or (self.status == 422 and "metadata.uid" in self.fields)

    @property
    def namespace_is_terminating(self) -> bool:
        return "being terminated" in self.said

    @property
    def transient(self) -> bool:
        if self.status == 500:
            return self.dead_webhook is None and not any(sign in self.said for sign in _FINAL)
        return self.status in (429, 502, 503, 504)
