"""The errors that reach a user. Each message names a cause and, where there is one, the next step."""


class AddonctlError(Exception):
    """The base of every error that addonctl raises on purpose."""


class InvalidInput(AddonctlError, ValueError):
    """A document, state or option is wrong. Nothing was changed."""


class InvalidDocument(InvalidInput):
    """Its text has a line for each of `problems`."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class SourceError(AddonctlError):
    """An addon's source or values could not be read or rendered."""


class RollbackRefused(AddonctlError):
    """There is no way back, or none that is safe. Nothing was changed."""


class ClusterError(AddonctlError):
    """The cluster could not be reached, or refused a request."""
