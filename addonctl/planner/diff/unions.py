"""Fields that exclude each other, such as a probe's handlers, or a strategy's type and its settings.

Server-side apply removes only what we alone own. A default or another manager's field stays, and then contradicts ours.
"""

import re
from collections.abc import Iterable
from typing import Any

from addonctl.model.objects import Obj
from addonctl.planner.diff import paths


def resolving_patch(live: Obj, body: Obj, refused: Iterable[str]) -> Obj | None:
    """A merge patch that puts our choice in the place of the other, at the fields that the server has `refused`."""
    wanted = live
    for field in refused:
        # The index is of the server's merged list, which is neither the body's nor the live one.
        *pointer, leaf = re.sub(r"\[\d+\]", ".*", field).split(".")
        for path in paths.expand(body, pointer) if pointer[:1] == ["spec"] else ():
            ours, theirs = paths.get(body, path), paths.get(wanted, path)
            if isinstance(ours, dict) and isinstance(theirs, dict) and (stale := _contradicted(ours, theirs, leaf)):
                chosen = {key: value for key, value in ours.items() if key not in theirs or _is_scalar(value)}
                wanted = paths.put(wanted, path, {k: v for k, v in theirs.items() if k not in stale} | chosen)
    return _merge_patch(live, wanted) if wanted is not live else None


def _contradicted(ours: Obj, theirs: Obj, refused: str) -> set[str]:
    if all(key in theirs and (theirs[key] == value or not _is_scalar(value)) for key, value in ours.items()):
        return set()
    extra = theirs.keys() - ours.keys()
    if refused in ours and refused not in theirs:
        return {key for key in extra if isinstance(theirs[key], dict) or key == "value"}
    return extra & {refused}


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _merge_patch(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = {key: _merge_patch(old.get(key), value) for key, value in new.items() if old.get(key) != value}
    return dict.fromkeys(old.keys() - new.keys()) | changed
