"""Promise 18: a salted hash follows its input. Helm's `htpasswd` and `bcrypt` salt each render anew."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from addonctl.planner.objects import generated

# Each step of the cost doubles the time of a check, so costlier hashes are passed over.
_HASH = re.compile(r"\$2[aby]\$(?:0[4-9]|1[0-2])\$[./A-Za-z0-9]{53}")
_MOST_CANDIDATES = 40
_SALT_END, _LONGEST_PASSWORD = 29, 72


def inputs_of(values: Iterable[object], candidates: Iterable[str]) -> dict[str, str]:
    """For each hash in these values, the candidate that it was made of, if there is one."""
    if not (found := {each for value in values for each in _hashes(value)}):
        return {}
    usable = (each for each in dict.fromkeys(candidates) if each and "\n" not in each and not _HASH.search(each))
    tried = list(usable)[:_MOST_CANDIDATES]
    matches = {each: next((word for word in tried if _verifies(word, each)), None) for each in found}
    return {each: word for each, word in matches.items() if word is not None}


def following(fresh: object, twin: object, held: object, passwords: Mapping[str, str]) -> object:
    """`held`, with hashes of the `passwords` in use. Those are by the hashes of the `fresh` render."""
    new, old = _hashes(fresh), _hashes(held)
    if not (new and isinstance(fresh, str) and isinstance(held, str) and all(each in passwords for each in new)):
        return held
    # Where nothing else in the field is generated, the text around the hashes is the source's too.
    text = fresh if _around(fresh) == _around(str(twin)) else held
    if len(_hashes(text)) != len(new):
        return held
    hashes = (
        next((one for one in old if _verifies(passwords[each], one)), None) or _hash(passwords[each], each)
        for each in new
    )
    return generated.like(text, _HASH.sub(lambda _: next(hashes), generated.plain(text)))


def _hashes(value: object) -> list[str]:
    return _HASH.findall(generated.plain(value)) if isinstance(value, str) else []


def _around(text: str) -> str:
    return _HASH.sub("", generated.plain(text))


def _verifies(password: str, hashed: str) -> bool:
    return _hash(password, hashed) == hashed


@lru_cache(maxsize=256)
def _hash(password: str, salted_like: str) -> str:
    # Imported on first use: few charts hash passwords.
    import bcrypt

    try:
        return bcrypt.hashpw(password.encode()[:_LONGEST_PASSWORD], salted_like[:_SALT_END].encode()).decode()
    except ValueError:
        return ""
