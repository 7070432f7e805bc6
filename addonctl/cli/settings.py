"""Settings: flags first, then ADDONCTL_* variables."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from addonctl.model.errors import InvalidInput

_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "": 1}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)(h|ms|m|s|$)")


def _seconds(value: object) -> float:
    text = str(value).strip()
    if not text or _PART.sub("", text):
        raise ValueError("must be a duration, such as 90, 90s or 1m30s")
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))


Duration = Annotated[float, BeforeValidator(_seconds)]
_lower = BeforeValidator(lambda value: str(value).lower())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ADDONCTL_", env_ignore_empty=True)

    kubeconfig: Path | None = None
    context: str | None = None
    owner: str = "default"
    inventory_namespace: str = "addonctl-system"
    request_timeout: Duration = Field(default=30.0, gt=0)
    timeout: Duration = 300.0
    output: Annotated[Literal["text", "json"], _lower] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _lower] | None = None
    log_format: Annotated[Literal["text", "json"], _lower] = "text"
    listen: str | None = None
    source_root: Path | None = None
    leader_elect: bool = False
    lease_duration: Duration = Field(default=15.0, ge=1)
    shard: str = "0/1"
    workers: int = Field(default=8, ge=1, le=256)
    watch_timeout: Duration | None = Field(default=None, ge=1)
    resync: Duration = Field(default=600.0, gt=0)
    removal_delay: Duration = 5.0

    @property
    def connection(self) -> dict[str, Any]:
        """The arguments of `connect`."""
        return self.model_dump(include={"kubeconfig", "context", "owner", "inventory_namespace", "request_timeout"})


def read(flags: Mapping[str, Any]) -> Settings:
    """`flags` are a command's arguments. Those that are named as settings count, unless they are None."""
    given = {name: value for name, value in flags.items() if name in Settings.model_fields and value is not None}
    try:
        return Settings(**given)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name = str(error["loc"][0])
        where = f"--{name.replace('_', '-')}" if name in given else f"ADDONCTL_{name.upper()}"
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
        raise InvalidInput(f"{where} {problem}.") from None
