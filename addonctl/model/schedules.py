"""Cron lines and time zones. Times are seconds since the epoch.

As in Debian's cron, a time that daylight saving skips comes at the end of the gap, and one that it repeats comes once.
"""

from datetime import UTC, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

_FIELDS = 5
_DAY = 86400


def check_cron(line: str) -> str:
    example = 'It has five fields, as in "0 2 * * 2-4"'
    if len(line.split()) != _FIELDS:
        raise ValueError(f'"{line}" is not a cron line. {example}')
    try:
        next(CronSim(line, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f'"{line}" is not a cron line: {str(error).lower()}. {example}') from None
    except StopIteration:
        raise ValueError(f'the cron line "{line}" names no date that exists') from None
    return line


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone. Give an IANA name, such as Europe/Berlin') from None
    return name


def opens_at(line: str, zone: str, seconds: int, now: float) -> float:
    """`now` if a window of that length is open, and else the start of the next."""
    return max(now, _first_start_after(line, zone, int(now) - seconds))


@lru_cache(maxsize=256)
def _first_start_after(line: str, zone: str, earliest: int) -> float:
    starts = (each.timestamp() for each in CronSim(line, datetime.fromtimestamp(earliest, ZoneInfo(zone))))
    # From within a repeated hour, the library also gives that hour's first occurrence, which is in the past.
    return next((each for each in starts if each > earliest), earliest + 50 * 366 * _DAY)
