"""The process's limit on open files, which each connection counts against."""

import errno
import resource


def limit() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 2**31 if soft == resource.RLIM_INFINITY else soft


def advice() -> str:
    return f'the process is at its limit of {limit():,} open files. Raise that ("ulimit -n"), or use more shards.'


def exhaustion(error: BaseException) -> str:
    """What to tell a user if this error comes from the limit. Else empty."""
    return advice() if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE) else ""
