"""The parts of a `Fleet` that pace its rollouts and removals."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, StrictInt, model_validator

from addonctl.model import schedules
from addonctl.model.schema import Model, Name, Text, matching
from addonctl.model.selectors import LabelSelector

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
Duration = Annotated[str, matching(r"^([0-9]{1,6}[dhms]){1,4}$", "a duration with its unit, such as 90s, 15m or 1h30m")]
Share = Annotated[str, matching(r"^(100|[1-9][0-9]?)%$", "a number, or 1% to 100%")]


def seconds_of(duration: str) -> int:
    return sum(int(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+)(\D)", duration))


def count_of(limit: int | str, total: int) -> int:
    """A share is rounded up."""
    return limit if isinstance(limit, int) else math.ceil(total * int(limit.removesuffix("%")) / 100)


class Window(Model):
    """A time in which upgrades may start. One that has started goes on after the window has closed."""

    cron: Annotated[Text, AfterValidator(schedules.check_cron)] = Field(
        description="When it opens: minute, hour, day of the month, month and day of the week."
    )
    duration: Duration = Field(description="How long it stays open, in elapsed time.")
    time_zone: Annotated[Text, AfterValidator(schedules.check_zone)] = Field(
        default="UTC", description="The time zone of `cron`, by its IANA name."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 < seconds_of(self.duration) <= 366 * _UNITS["d"]:
            raise ValueError("duration must be longer than zero, and at most 366d")
        return self


class Stage(Model):
    """A group of clusters. A revision reaches it once the stages before it have passed."""

    name: Name = Field(description="The stage's name.")
    selector: LabelSelector = Field(
        default_factory=LabelSelector,
        description="Its clusters, by their objects' labels. The first stage that matches wins. Default: all the rest.",
    )
    soak: Duration = Field(default="0s", description="How long its clusters must all stay ready before it passes.")
    approval: StrictBool = Field(default=False, description="Each revision waits for `approve` before it starts here.")
    windows: list[Window] = Field(default_factory=list, description="Default: upgrades start at any time.")
    max_in_progress: Annotated[StrictInt, Field(ge=1)] | Share | None = Field(
        default=None, description="Default: the rollout's. A share is of this stage's enabled clusters."
    )

    def opens_at(self, now: float) -> float:
        """`now` while a window is open, or if there are none."""
        times = (schedules.opens_at(each.cron, each.time_zone, seconds_of(each.duration), now) for each in self.windows)
        return min(times, default=now)


class Rollout(Model):
    """How a new revision spreads. A cluster's own toggle does not wait for it."""

    max_in_progress: Annotated[StrictInt, Field(ge=1)] | Share = Field(
        default="10%",
        description="How many clusters change at a time: a number, or a share of the enabled ones, rounded up.",
    )
    max_failures: StrictInt = Field(
        default=1,
        ge=0,
        description="The rollout halts once this many clusters, and at least one, fail on the new revision.",
    )
    progress_deadline: Duration = Field(
        default="15m", description="A cluster that is not ready this long after it got the new revision has failed."
    )
    on_failure: Literal["halt", "rollback"] = Field(
        default="halt", description="With `rollback`, a rollout that would halt goes back to the last good revision."
    )
    stages: list[Stage] = Field(
        default_factory=list, description="In order. Clusters that are in none form a last stage."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not seconds_of(self.progress_deadline):
            raise ValueError("progressDeadline must be longer than zero")
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("stages lists one name twice")
        for stage in (stage for stage in self.stages[:-1] if not stage.selector.as_text()):
            raise ValueError(
                f'the stage "{stage.name}" has no selector, so it leaves no cluster for the stages after it'
            )
        return self

    @property
    def all_stages(self) -> list[Stage]:
        """With the one for the clusters that are in no other, whose name is empty."""
        return [*self.stages, Stage.model_construct(name="")]

    def stage_of(self, labels: Mapping[str, str]) -> str:
        return next((stage.name for stage in self.stages if stage.selector.matches(labels)), "")


class Removal(Model):
    """From how many clusters each addon may be removed. Past that, all its pending removals wait for `approve`."""

    max: Annotated[StrictInt, Field(ge=0)] | Share = Field(
        description="A number of clusters, or a share of all that the Fleet selects, rounded up."
    )
    per: Duration = Field(default="1h", description="How long a removal counts.")
