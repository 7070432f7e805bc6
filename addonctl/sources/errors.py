"""Promise 12: what Helm and Kustomize say of a failure may quote what they were given."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.guard import guard
from addonctl.model.redaction import Redactor
from addonctl.openfiles import exhaustion
from addonctl.sources.programs import ProgramFailed

_LONGEST_CAUSE = 1500


class FetchFailed(SourceError):
    """The source's content could not be had, or was refused."""


class RemoteDown(FetchFailed):
    """A Git server does not answer, or does not let us in. That says nothing of the content."""


class EmptyRender(SourceError):
    """The source renders nothing, and the addon takes that as "not for this cluster"."""


@contextmanager
def fetching(addon: Addon, credentials: Iterable[str]) -> Iterator[None]:
    try:
        with as_source_error(addon, credentials):
            yield
    except SourceError as error:
        raise error if isinstance(error, FetchFailed) else FetchFailed(str(error)) from None


@contextmanager
def as_source_error(addon: Addon, given: Iterable[str]) -> Iterator[None]:
    """Around fetching and rendering. `given` are the addon's values and credentials, and is read only on a failure."""
    try:
        yield
    except ProgramFailed as error:
        cause = " ".join(without_secrets(str(error), addon, given).split())
        raise SourceError(f"{cause[:_LONGEST_CAUSE].rstrip('.')}.") from None
    except InvalidInput as error:
        raise SourceError(str(error)) from None
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
        raise SourceError(f"cannot render: {exhaustion(error) or cause}") from None


@guard
def without_secrets(text: str, addon: Addon, given: Iterable[str]) -> str:
    patched = {word for patch in addon.spec.patches for word in _patched_values(patch.patch)}
    return Redactor({*given, *patched} - {addon.name, addon.namespace}).scrub(text)


def _patched_values(patch: str) -> set[str]:
    """Kustomize quotes a patch that it cannot use, whole or in parts."""
    return {patch, *(line.partition(": ")[2].strip(" \"'") for line in patch.splitlines())}
