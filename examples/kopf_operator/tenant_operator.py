"""A platform operator that embeds addonctl.

Its clusters are `Tenant` objects (tenant_crd.yaml). `spec.backup` switches Velero: true installs it, false removes it,
and without the field Velero is none of the platform's business. Deleting a Tenant removes Velero first.

    ADDONS=velero.yaml METRICS_PORT=8080 kopf run --standalone --all-namespaces tenant_operator.py
"""

import asyncio
import base64
import os
from contextlib import suppress
from typing import Any

import kopf
from kubernetes_asyncio import client, config
from prometheus_client import REGISTRY, start_http_server

import addonctl

GROUP, VERSION, PLURAL = "platform.example.com", "v1", "tenants"


class Platform:
    def __init__(self, api: client.ApiClient) -> None:
        self.api = api
        self.controller = addonctl.Controller(
            addonctl.load(os.environ["ADDONS"]),
            registry=REGISTRY,
            on_result=self.write_status,
            identity=GROUP,
            # A new version goes to a tenth of the clusters at a time, and comes back if it fails on one.
            fleet={"rollout": {"maxInProgress": "10%", "onFailure": "rollback"}},
        )
        self.running = asyncio.create_task(self.controller.run())

    async def cluster_of(self, tenant: kopf.Body) -> addonctl.ManagedCluster:
        name = tenant.metadata["name"]
        return addonctl.ManagedCluster(
            name,
            await self.read_kubeconfig(**tenant.spec["kubeconfigSecret"]),
            paused=tenant.spec.get("paused", False),
            states={"velero": tenant.spec.get("backup")},
            values={"velero": {"bucket": f"backups-{name}"}},
            labels=dict(tenant.metadata.labels),
            generation=tenant.metadata["generation"],
        )

    async def read_kubeconfig(self, namespace: str, name: str) -> bytes | None:
        """As bytes, which addonctl does not trust. None becomes this tenant's failure, and no other's."""
        try:
            secret = await client.CoreV1Api(self.api).read_namespaced_secret(name, namespace)
        except client.ApiException as error:
            if error.status != 404:
                raise
            return None
        return base64.b64decode((secret.data or {}).get("kubeconfig", "")) or None

    async def write_status(self, name: str, result: addonctl.AddonResult) -> None:
        """If this raises, addonctl calls it again."""
        tenants = client.CustomObjectsApi(self.api)
        tenant: Any = await tenants.get_cluster_custom_object(GROUP, VERSION, PLURAL, name)
        conditions = result.conditions(tenant.get("status", {}).get("conditions", ()))
        tenant["status"] = {"conditions": conditions, "observedGeneration": result.generation}
        await tenants.replace_cluster_custom_object_status(GROUP, VERSION, PLURAL, name, tenant)


@kopf.on.startup()
async def start(*, settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    # The status is all ours, so Kopf keeps its own state in annotations.
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()
    if "KUBECONFIG" not in os.environ and "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config()
    else:
        await config.load_kube_config()
    memo.platform = Platform(client.ApiClient())
    start_http_server(int(os.environ["METRICS_PORT"]), os.environ.get("METRICS_HOST", "127.0.0.1"))


@kopf.on.cleanup()
async def stop(*, memo: kopf.Memo, **_: Any) -> None:
    platform: Platform = memo.platform
    platform.running.cancel()
    with suppress(asyncio.CancelledError):
        await platform.running
    await platform.api.close()


@kopf.on.probe(id="addonctl")
async def probe(*, memo: kopf.Memo, **_: Any) -> bool:
    """If the controller has ended, this raises its error, and the liveness probe fails."""
    platform: Platform = memo.platform
    if platform.running.done():
        platform.running.result()
    return platform.controller.ready


@kopf.on.resume(GROUP, VERSION, PLURAL)
@kopf.on.create(GROUP, VERSION, PLURAL)
@kopf.on.update(GROUP, VERSION, PLURAL)
# The timer picks up a kubeconfig that is late, or has been rotated.
@kopf.timer(GROUP, VERSION, PLURAL, interval=60, initial_delay=60)
async def reconcile(*, body: kopf.Body, memo: kopf.Memo, **_: Any) -> None:
    platform: Platform = memo.platform
    platform.controller.set_cluster(await platform.cluster_of(body))


@kopf.on.delete(GROUP, VERSION, PLURAL)
async def finalize(*, body: kopf.Body, memo: kopf.Memo, **_: Any) -> None:
    platform: Platform = memo.platform
    # After a timeout, Kopf calls this again. The removal goes on meanwhile.
    async with asyncio.timeout(300):
        result = await platform.controller.remove(await platform.cluster_of(body))
    if not result.ok:
        raise kopf.TemporaryError(result["velero"].message, delay=30)
