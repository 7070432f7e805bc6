"""Logs on stderr, as text or JSON. Only addonctl's own: at debug level, its libraries print secrets."""

import json
import logging
from datetime import UTC, datetime

_STANDARD = vars(logging.makeLogRecord({})).keys() | {"message", "asctime", "taskName"}


class _Structured(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD}
        # The sentence only repeats the fields, and users' log queries match the event's name.
        fields = {"msg": fields.pop("event", None) or record.getMessage()} | fields
        if record.exc_info:
            fields["error"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps({"time": time, "level": record.levelname.lower(), **fields}, default=str)
        pairs = " ".join(f"{key}={json.dumps(value, default=str)}" for key, value in fields.items())
        return f"{time} {record.levelname} {pairs}"


def start(level: str, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Structured(as_json=log_format == "json"))
    logger = logging.getLogger("addonctl")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(level.upper())
    # kubernetes-asyncio logs on the root logger, which would otherwise print for itself.
    logging.getLogger().addHandler(logging.NullHandler())
