"""All that a host has said. It may say it from any thread, before and while the controller runs."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from addonctl.controller.embedded.clusters import HostedCluster
from addonctl.controller.embedded.documents import HostedDocuments


@dataclass(frozen=True, slots=True)
class Said:
    documents: HostedDocuments
    clusters: dict[str, HostedCluster]
    # The clusters that it has dropped since this was last taken.
    dropped: frozenset[str]
    # Whether a snapshot has told which clusters there are not.
    complete: bool


@dataclass(slots=True)
class _Removal:
    generation: int | None = None
    # The calls of `Controller.remove` that wait for it now.
    calls: int = 0
    done: bool = False


class Inputs:
    def __init__(self, documents: HostedDocuments) -> None:
        self.documents, self.clusters = documents, dict[str, HostedCluster]()
        # Is called after each change, on the thread that made it.
        self.changed: Callable[[], object] = lambda: None
        self._dropped, self._complete, self._removals = set[str](), False, dict[str, _Removal]()
        self._lock, self._requests = threading.RLock(), itertools.count(1)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            self.changed()

    def take(self) -> Said:
        with self._lock:
            dropped, self._dropped = frozenset(self._dropped), set()
            return Said(self.documents, dict(self.clusters), dropped, self._complete)

    def set_documents(self, change: Callable[[HostedDocuments], HostedDocuments]) -> None:
        with self._changing():
            self.documents = change(self.documents)

    def set_one(self, cluster: HostedCluster) -> None:
        with self._changing():
            self.clusters |= self._continued(cluster)

    def set_all(self, clusters: Iterable[HostedCluster]) -> None:
        by_name = dict[str, HostedCluster]()
        for each in clusters:
            twice = HostedCluster(each.name, problem="the provider gave two clusters this name.")
            by_name[each.name] = twice if each.name in by_name else each
        with self._changing():
            self._removals = {name: each for name, each in self._removals.items() if name in by_name or each.calls}
            self.clusters = {name: now for each in by_name.values() for name, now in self._continued(each).items()}
            self._complete = True

    def _continued(self, cluster: HostedCluster) -> dict[str, HostedCluster]:
        """Nothing for one that has been removed. Its object outlasts that until the host has dropped its finalizer."""
        name, removal = cluster.name, self._removals.get(cluster.name)
        if removal and not removal.calls and removal.generation != cluster.generation:
            del self._removals[name]
        elif removal and removal.done:
            return {}
        request = self.clusters.get(name, cluster).request
        return {name: replace(cluster, request=request, removing=name in self._removals)}

    def drop(self, name: str, *, removed: bool = False) -> None:
        with self._changing():
            self.clusters.pop(name, None)
            self._dropped.add(name)
            if not removed:
                self._removals.pop(name, None)
            elif name in self._removals:
                self._removals[name].done = True

    def ask_for_a_pass(self, name: str) -> None:
        with self._changing():
            if name in self.clusters:
                self.clusters[name] = replace(self.clusters[name], request=next(self._requests))

    @contextmanager
    def removing(self, cluster: HostedCluster) -> Iterator[None]:
        """From now on, no snapshot and no other call enables one of this generation's addons again."""
        with self._lock:
            removal = self._removals.setdefault(cluster.name, _Removal())
            removal.generation, removal.calls, removal.done = cluster.generation, removal.calls + 1, False
            self.set_one(cluster)
        try:
            yield
        finally:
            with self._lock:
                removal.calls -= 1
