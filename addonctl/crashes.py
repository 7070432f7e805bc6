"""Promise 17: an unexpected exception becomes the failure of one addon or cluster."""

import logging
import traceback

from addonctl.model import limits
from addonctl.model.errors import AddonctlError
from addonctl.model.text import printable
from addonctl.openfiles import exhaustion

log = logging.getLogger(__name__)

_FRAMES = 6


def explain(error: Exception, **subject: object) -> str:
    """The message for a result. An unexpected error's text may quote a value, so only its kind and place are told."""
    if isinstance(error, AddonctlError):
        return str(error)
    if cause := exhaustion(error):
        return cause
    if isinstance(error, RecursionError):
        return f"something that it reads is nested deeper than the limit of {limits.NESTING}."
    frames = list(traceback.walk_tb(error.__traceback__))[-_FRAMES:]
    place = " > ".join(f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames)
    about, cause = (
        "".join(f", for the {key} {name}" for key, name in subject.items()),
        f"{type(error).__name__} at {place}",
    )
    extra = {"event": "internal error", **subject, "error": cause}
    log.error("addonctl met an internal error%s: %s.", printable(about), cause, extra=extra)
    return f"addonctl met an internal error ({type(error).__name__}). Its log has the place; please report it."
