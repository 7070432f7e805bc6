"""From a document to what an addon wants on one cluster. One workshop serves every cluster of a process."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from addonctl.engine.values import Values
from addonctl.kube.client import Client
from addonctl.model.addon import Addon
from addonctl.model.apis import Apis
from addonctl.model.objects import group_kind_of
from addonctl.model.redaction import Redactor
from addonctl.model.rendered import Rendered
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner.objects import desired
from addonctl.planner.objects.desired import Desired
from addonctl.sources.renderer import Inputs, Renderer

_SMALL = 20


@dataclass(frozen=True)
class Product:
    rendered: Rendered
    desired: Desired
    values: Values
    apis: Apis

    @cached_property
    def from_secrets(self) -> Redactor:
        return Redactor(self.values.secrets)

    @cached_property
    def redactor(self) -> Redactor:
        """Also knows the rendered Secrets and the generated values."""
        return Redactor((*self.values.secrets, *self.desired.secrets()))

    def renders_alike_on(self, apis: Apis) -> bool:
        probes = self.rendered.probes
        return apis is self.apis or apis.answers(probes) == self.apis.answers(probes)


class Workshop:
    def __init__(self, renderer: Renderer | None = None) -> None:
        self._renderer = renderer or Renderer()
        self._prepared: WeakKeyDictionary[Rendered, dict[Hashable, Desired]] = WeakKeyDictionary()

    async def render(
        self,
        addon: Addon,
        values: Values,
        client: Client,
        *,
        offline: bool = False,
        under_way: Callable[[], None] = lambda: None,
    ) -> Rendered:
        """It needs no discovery, so on a new connection Helm can run while the client still loads."""
        apis = client.apis if client.apis.resources else None
        inputs = Inputs(apis, client.access.as_kubeconfig(), values.merged, values.credentials, offline)
        return await self._renderer.render(addon, inputs, under_way)

    async def prepare(self, addon: Addon, rendered: Rendered, values: Values, apis: Apis, owner: str) -> Product:
        kinds = {apis.resources.get(group_kind_of(obj)) for obj in rendered.objects}
        cluster_scoped = frozenset(each.group_kind for each in kinds if each and not each.namespaced)
        spec, owner_labels = addon.spec, OwnerLabels(addon.name, owner)
        key = owner_labels, cluster_scoped, spec.crds, spec.cleanup, tuple(spec.hooks), repr(spec.ignore_fields)
        known = self._prepared.setdefault(rendered, {})
        if key not in known:
            arguments = addon, rendered, apis, owner_labels
            small = len(rendered.objects) < _SMALL
            known[key] = desired.prepare(*arguments) if small else await asyncio.to_thread(desired.prepare, *arguments)
        return Product(rendered, known[key], values, apis)
