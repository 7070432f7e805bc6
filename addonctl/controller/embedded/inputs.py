"""All that a host has said. It may say it from any thread, before and while the controller runs."""

import itertools
import threading
from collections import Counter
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


class Inputs:
    def __init__(self, documents: HostedDocuments) -> None:
        self.documents, self.clusters = documents, dict[str, HostedCluster]()
        # Is called after each change, on the thread that made it.
        self.changed: Callable[[], object] = lambda: None
        self._dropped, self._complete, self._removing = set[str](), False, Counter[str]()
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
            self.clusters[cluster.name] = self._continued(cluster)

    def set_all(self, clusters: Iterable[HostedCluster]) -> None:
        by_name = dict[str, HostedCluster]()
        for each in clusters:
            twice = HostedCluster(each.name, problem="the provider gave two clusters this name.")
            by_name[each.name] = twice if each.name in by_name else each
        with self._changing():
            self.clusters, self._complete = {name: self._continued(each) for name, each in by_name.items()}, True

    def _continued(self, cluster: HostedCluster) -> HostedCluster:
        before = self.clusters.get(cluster.name, cluster)
        return replace(cluster, request=before.request, removing=cluster.name in self._removing)

    def drop(self, name: str) -> None:
        with self._changing():
            self.clusters.pop(name, None)
            self._dropped.add(name)

    def ask_for_a_pass(self, name: str) -> None:
        with self._changing():
            if name in self.clusters:
                self.clusters[name] = replace(self.clusters[name], request=next(self._requests))

    @contextmanager
    def removing(self, name: str) -> Iterator[None]:
        """Meanwhile, no snapshot and no other call enables one of the cluster's addons again."""
        with self._lock:
            self._removing += Counter([name])
        try:
            yield
        finally:
            with self._lock:
                self._removing -= Counter([name])
