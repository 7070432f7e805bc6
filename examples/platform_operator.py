"""A small platform operator that embeds addonctl.

Its clusters are `Tenant` objects (tenant_crd.yaml). `spec.backup` switches Velero: true installs it, false
removes it, and without the field Velero is none of the platform's business.

    python examples/platform_operator.py velero.yaml
"""

import asyncio
import base64
import sys

from kubernetes_asyncio import client, config, watch

import addonctl

TENANTS = {"group": "platform.example.com", "version": "v1", "plural": "tenants"}


class Tenants:
    """A provider: it yields every cluster, at first and after each change."""

    def __init__(self, api):
        self.objects, self.core = client.CustomObjectsApi(api), client.CoreV1Api(api)

    async def watch(self):
        while True:
            listed = await self.objects.list_cluster_custom_object(**TENANTS)
            clusters = [await self.cluster(tenant) for tenant in listed["items"]]
            yield [cluster for cluster in clusters if cluster]
            # Wait for any change. The timeout also picks up rotated kubeconfigs.
            since = listed["metadata"]["resourceVersion"]
            async with watch.Watch().stream(
                self.objects.list_cluster_custom_object, **TENANTS, resource_version=since, timeout_seconds=60
            ) as changes:
                await anext(changes, None)

    async def cluster(self, tenant):
        spec, name = tenant["spec"], tenant["metadata"]["name"]
        try:
            secret = await self.core.read_namespaced_secret(**spec["kubeconfigSecret"])
        except client.ApiException as error:
            if error.status != 404:
                raise
            return None  # Left out, so unmanaged.
        return addonctl.ManagedCluster(
            name,
            base64.b64decode(secret.data["kubeconfig"]),
            paused=spec.get("paused", False),
            states={"velero": addonctl.State.from_toggle(spec.get("backup"))},
            values={"velero": {"bucket": f"backups-{name}"}},
        )

    async def report(self, cluster, result):
        status = {"addons": {result.name: {"phase": result.phase, "message": result.message}}}
        await self.objects.patch_cluster_custom_object_status(
            **TENANTS, name=cluster, body={"status": status}, _content_type="application/merge-patch+json"
        )


async def main(*files):
    async with await config.new_client_from_config() as api:
        tenants = Tenants(api)
        await addonctl.Controller(addonctl.load(*files), clusters=tenants, on_result=tenants.report).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
