"""A cluster as a host gives it. Whatever is wrong with one is that cluster's result, and is never raised."""

import asyncio
import copy
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from addonctl import crashes
from addonctl.engine.request import States
from addonctl.kube import kubeconfig as kubeconfigs
from addonctl.kube.kubeconfig import Access
from addonctl.library.arguments import as_json
from addonctl.model import nesting
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj
from addonctl.model.state import State

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ManagedCluster:
    """One of the host's clusters."""

    name: str
    # A path is trusted. Content, as bytes or a mapping, may name no program and no file.
    kubeconfig: bytes | Mapping[str, Any] | str | os.PathLike[str] | None = field(repr=False)
    paused: bool = False
    # By addon. One that is left out is unmanaged whatever its document says, unless a fleet's entry has a default.
    states: States = field(default_factory=dict)
    # By addon: values that are merged over its document's.
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    # What the selectors of stages and overrides match.
    labels: Mapping[str, str] = field(default_factory=dict)
    # Each result carries it, as a status carries `observedGeneration`.
    generation: int | None = None


class ClusterProvider(Protocol):
    def watch(self) -> AsyncIterator[Iterable[ManagedCluster]]:
        """Yields all clusters, at first and after each change. One that is left out is unmanaged."""


@dataclass(frozen=True, slots=True, eq=False)
class HostedCluster:
    """A checked copy of a `ManagedCluster`. Where a part is wrong, the error stands in its place."""

    name: str
    kubeconfig: object = field(default=None, repr=False)
    paused: bool = False
    # None for a toggle that is absent.
    states: Mapping[str, State | InvalidInput | None] = field(default_factory=dict)
    # By addon, and then by dotted path.
    values: Mapping[str, Obj | InvalidInput] = field(default_factory=dict, repr=False)
    labels: Mapping[str, str] = field(default_factory=dict)
    generation: int | None = None
    # What is wrong with the whole of it.
    problem: str = ""
    # Each new number asks for a pass over all of its addons.
    request: int = 0
    # Each enabled addon counts as disabled.
    removing: bool = False


def read(given: object) -> HostedCluster:
    name = given.get("name") if isinstance(given, Mapping) else getattr(given, "name", None)
    bare = HostedCluster(name if isinstance(name, str) else str(name))
    try:
        cluster = _as_managed_cluster(given)
        if not isinstance(cluster.generation, int | None):
            raise InvalidInput("its generation is not a whole number.")
        bare = replace(bare, paused=bool(cluster.paused), generation=cluster.generation and int(cluster.generation))
        return _with_its_parts(bare, cluster)
    except Exception as error:
        return replace(bare, problem=crashes.explain(error, cluster=bare.name))


def _as_managed_cluster(given: object) -> ManagedCluster:
    try:
        cluster = ManagedCluster(**given) if isinstance(given, Mapping) else given
    except TypeError:
        raise InvalidInput("its keys are not those of a ManagedCluster.") from None
    if not all(hasattr(cluster, each) for each in ("name", "kubeconfig", "paused", "states", "values")):
        raise InvalidInput("it is not a ManagedCluster.")
    return ManagedCluster(**{key: getattr(cluster, key) for key in ManagedCluster.__slots__ if hasattr(cluster, key)})


def _with_its_parts(bare: HostedCluster, cluster: ManagedCluster) -> HostedCluster:
    if not (isinstance(cluster.name, str) and cluster.name):
        raise InvalidInput("its name must be text, and not empty.")
    for part in (each for each in ("states", "values", "labels") if not isinstance(getattr(cluster, each), Mapping)):
        raise InvalidInput(f"its {part} are not a mapping.")
    if not all(isinstance(text, str) for pair in cluster.labels.items() for text in pair):
        raise InvalidInput("its labels must be text.")
    if isinstance(kubeconfig := cluster.kubeconfig, Mapping) and nesting.too_deep(kubeconfig):
        raise InvalidInput(f"its kubeconfig {nesting.TOO_DEEP}.")
    return replace(
        bare,
        kubeconfig=copy.deepcopy(dict(kubeconfig)) if isinstance(kubeconfig, Mapping) else kubeconfig,
        states={
            name: None if each is None else _or_its_error(State.from_toggle, each)
            for name, each in cluster.states.items()
        },
        values={name: _or_its_error(_by_path, each) for name, each in cluster.values.items()},
        labels=dict(cluster.labels),
    )


def _or_its_error(convert: Callable[[Any], T], given: object) -> T | InvalidInput:
    try:
        return convert(given)
    except InvalidInput as error:
        return InvalidInput(str(error))


def _by_path(values: object) -> Obj:
    return dict(_leaves(as_json(values, "its values for this cluster")))


def _leaves(values: Obj, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        path = prefix + re.sub(r"([.\\])", r"\\\1", key)
        yield from _leaves(value, f"{path}.") if isinstance(value, dict) and value else [(path, value)]


async def access_to(cluster: HostedCluster) -> Access | str:
    """How to reach it, or why that is not known."""
    try:
        if isinstance(cluster.kubeconfig, bytes | dict):
            return kubeconfigs.untrusted(cluster.kubeconfig, "the kubeconfig")
        if not isinstance(cluster.kubeconfig, str | os.PathLike):
            return "it has no kubeconfig."
        return await asyncio.to_thread(kubeconfigs.resolve, cluster.kubeconfig, None)
    except Exception as error:
        return crashes.explain(error, cluster=cluster.name)
