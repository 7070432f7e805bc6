"""Put a chart through its whole life on throwaway sandboxes, beside Helm.

python scripts/try_chart.py ./charts/velero --catalog velero --change podLabels.tried=yes
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import addonctl
from addonctl import catalog
from addonctl.kube.client import Client
from addonctl.model import yamlio
from addonctl.model.objects import Ref, dig, group_kind_of
from addonctl.sandbox import plane, tools
from addonctl.sandbox.audit import AuditLog

# No pod runs, so a dependency's fail-closed webhook would refuse the chart's own resources.
FAIL_OPEN = {
    "target": {"kind": "(Mutating|Validating)WebhookConfiguration"},
    "patch": "- {op: add, path: /webhooks/0/failurePolicy, value: Ignore}",
}
# Each tool's own marks, and what each server hands out for itself.
MARKS = ("addonctl.dev/", "meta.helm.sh/", "app.kubernetes.io/managed-by")
CRD_MARKS = (
    "helm.sh/resource-policy",
    "argocd.argoproj.io/sync-options",
    "kustomize.toolkit.fluxcd.io/prune",
)
ALLOCATED = {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}


class Failed(Exception):
    pass


def expect(holds, otherwise):
    if not holds:
        raise Failed(otherwise)


def read(data):
    return [document.value for document in yamlio.parse(data, "input")]


def document(chart, entry=None, values=None):
    """The catalog's entry or a bare Addon, with a local chart as its source."""
    name = entry or read(subprocess.check_output(["helm", "show", "chart", "--", chart]))[0]["name"]
    spec = read(catalog.document(entry).encode())[0]["spec"] if entry else {"namespace": name}
    spec |= {
        "source": {"helm": {"chart": chart}},
        "state": "enabled",
        "values": spec.get("values", {}) | (values or {}),
    }
    return {"apiVersion": "addonctl.dev/v1alpha1", "kind": "Addon", "metadata": {"name": name}, "spec": spec}


def changed(addon, **spec):
    return addon | {"spec": addon["spec"] | spec}


def with_value(values, path, value):
    key, _, rest = path.partition(".")
    return values | {key: with_value(values.get(key) or {}, rest, value) if rest else value}


def comparable(node, dropped=()):
    if isinstance(node, list):
        return [comparable(item, dropped) for item in node]
    if not isinstance(node, dict):
        return node
    return {key: comparable(value, dropped) for key, value in node.items() if key not in dropped}


def essence(ref, live):
    marks = MARKS + CRD_MARKS * (ref.kind == "CustomResourceDefinition")
    meta = {
        section: {k: v for k, v in live["metadata"].get(section, {}).items() if not k.startswith(marks)}
        for section in ("labels", "annotations")
    }
    body = {key: value for key, value in live.items() if key not in ("metadata", "status")}
    return comparable(body, ALLOCATED if ref.kind == "Service" else ()) | {"metadata": meta}


def differences(one, other, path=""):
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one.keys() | other.keys():
            yield from differences(one.get(key), other.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, (left, right) in enumerate(zip(one, other, strict=True)):
            yield from differences(left, right, f"{path}[{dig(left, 'name') or index}]")
    elif one != other:
        yield path


class Trial:
    def __init__(self, sandbox, cluster, client, needs):
        self.sandbox, self.cluster, self.client, self.needs = sandbox, cluster, client, needs
        self.audit = AuditLog(sandbox.audit_log)

    async def reconcile(self, addon, phase="ready"):
        result = (await self.cluster.reconcile([addon, *self.needs], wait=True, timeout=120)).addons[0]
        expect(result.phase == phase, f"{result.phase}: {result.message}")
        return result

    async def step(self, title, addon, phase="ready"):
        """A pass that must change something, and a second that must send no write."""
        result = await self.reconcile(addon, phase)
        expect(result.changed, f"{title} changed nothing")
        deleted = [each for each in await self.writes() if each.verb == "delete"]
        expect(
            not {each.resource for each in deleted} & {"customresourcedefinitions", "namespaces"},
            f"{title} deleted data",
        )
        again = await self.reconcile(addon, phase)
        expect(not (writes := await self.writes()), f"a second pass after {title} wrote {writes}")
        counts = {action: sum(each.action == action for each in result.resources) for action in addonctl.Action}
        print(f"ok  {title}, then no write: {', '.join(f'{n} {action}' for action, n in counts.items() if n)}")
        return again

    async def writes(self):
        await asyncio.sleep(0.2)
        return [each for each in self.audit.read() if each.write and each.user == plane.ADDONCTL]

    async def helm(self, addon, *arguments, stdin=None):
        flags = [f"--kubeconfig={self.sandbox.kubeconfig()}", f"--namespace={addon['spec']['namespace']}"]
        done = await asyncio.to_thread(subprocess.run, ["helm", *arguments, *flags], input=stdin, capture_output=True)
        expect(done.returncode == 0, done.stderr.decode())
        return done.stdout

    async def helm_install(self, addon):
        """What Helm put on the cluster, hooks aside."""
        name, spec = addon["metadata"]["name"], addon["spec"]
        crds = await self.client.list(self.client.resource(("apiextensions.k8s.io", "CustomResourceDefinition")))
        install = [
            "install",
            name,
            spec["source"]["helm"]["chart"],
            "--create-namespace",
            "--no-hooks",
            "--values=-",
        ]
        await self.helm(addon, *install, stdin=json.dumps(spec["values"]).encode())
        await self.client.discovery()
        listed = read(await self.helm(addon, "get", "manifest", name))
        refs = set(
            await self.client.list(self.client.resource(("apiextensions.k8s.io", "CustomResourceDefinition")))
        ) - set(crds)
        for obj in (item for each in listed for item in each.get("items", [each])):
            namespaced = self.client.resource(group_kind_of(obj)).namespaced
            refs.add(
                Ref.of(obj)._replace(namespace=(dig(obj, "metadata", "namespace") or spec["namespace"]) * namespaced)
            )
        return await self.snapshot(refs)

    async def snapshot(self, refs):
        # Controllers fill in aggregated roles.
        await asyncio.sleep(1)
        await self.client.discovery()
        return {ref: await self.client.get(ref) for ref in refs}


@asynccontextmanager
async def trial(programs, needs):
    async with (
        plane.running(programs) as sandbox,
        addonctl.connect(sandbox.kubeconfig(plane.ADDONCTL)) as cluster,
        aclosing(Client(sandbox.access())) as client,
    ):
        expect((await cluster.reconcile(needs, wait=True)).ok, "a dependency did not install")
        await client.discovery()
        yield Trial(sandbox, cluster, client, needs)


async def take_over(run, addon):
    by_helm = await run.helm_install(addon)
    adopted = (await run.cluster.adopt(addon, from_helm=addon["metadata"]["name"])).addons[0]
    expect(adopted.phase == "ready", adopted.message)
    await run.step("take-over from Helm", addon)
    for ref, live in (await run.snapshot(by_helm)).items():
        expect(live["metadata"]["uid"] == by_helm[ref]["metadata"]["uid"], f"{ref} has a new UID")
        moved = list(differences(essence(ref, by_helm[ref]), essence(ref, live)))
        expect(not moved, f"the take-over changed {moved} of {ref}")
    print(f"ok  {len(by_helm)} objects kept their UIDs and their content, pod templates too")
    return by_helm


async def life(run, addon, by_helm, change):
    settled = await run.step("install", addon)
    rows = {Ref(r.group, r.kind, r.namespace, r.name): r for r in settled.resources if r.action == "unchanged"}
    extra = rows.keys() ^ by_helm.keys()
    expect(extra <= {Ref("", "Namespace", "", addon["spec"]["namespace"])}, f"only one of the two has {extra}")
    for ref, live in (await run.snapshot(by_helm)).items():
        moved = set(differences(essence(ref, by_helm[ref]), essence(ref, live))) - set(rows[ref].frozen)
        generated = bool(moved) and (ref.kind == "Secret" or all("checksum/" in path for path in moved))
        expect(not moved or (generated and await is_random(addon, ref)), f"{ref} differs from Helm's at {moved}")
    print(f"ok  all {len(by_helm)} objects equal Helm's, marks and generated values aside")
    path, _, value = change.partition("=")
    other = changed(addon, values=with_value(addon["spec"]["values"], path, read(value.encode())[0]))
    await run.step("a change of values", other)
    await run.step("disable", changed(other, state="disabled"), "removed")
    await run.step("enable again", other)


async def is_random(addon, ref):
    """Whether two offline renders of an object differ: `lookup` hides that once it is installed."""
    spec = addon["spec"]
    command = ["helm", "template", addon["metadata"]["name"], spec["source"]["helm"]["chart"], "--values=-"]
    renders = [read(subprocess.check_output(command, input=json.dumps(spec["values"]).encode())) for _ in range(2)]
    first, second = (
        [obj for obj in each if (obj["kind"], dig(obj, "metadata", "name")) == (ref.kind, ref.name)] for each in renders
    )
    return first != second


async def main(arguments):
    programs = await tools.find((*tools.SERVERS, *tools.CLIENTS), arguments.kubernetes, arguments.helm)
    os.environ["PATH"] = os.pathsep.join([str(programs["helm"].parent), os.environ["PATH"]])
    values = read(arguments.values.read_bytes())[0] if arguments.values else {}
    addon = document(str(arguments.chart.resolve()), arguments.catalog, values)
    pairs = (each.split("=", 1) for each in arguments.needs)
    needs = [changed(document(str(Path(chart).resolve()), name), patches=[FAIL_OPEN]) for name, chart in pairs]
    async with trial(programs, needs) as run:
        by_helm = await take_over(run, addon)
    async with trial(programs, needs) as run:
        await life(run, addon, by_helm, arguments.change)
    if arguments.upgrade_from:
        async with trial(programs, needs) as run:
            older = changed(addon, source={"helm": {"chart": str(arguments.upgrade_from.resolve())}})
            await run.step("install of the older chart", older)
            await run.step("upgrade", addon)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("chart", type=Path, help="a folder or a .tgz")
    parser.add_argument("--change", required=True, metavar="PATH=YAML", help="a value that changes some object")
    parser.add_argument("--catalog", choices=catalog.names(), help="take the rest of the Addon from this entry")
    parser.add_argument("--values", type=Path, help="a file of values")
    parser.add_argument(
        "--needs", action="append", default=[], metavar="ENTRY=CHART", help="a dependency from the catalog"
    )
    parser.add_argument("--upgrade-from", type=Path, metavar="CHART", help="also upgrade from this older chart")
    parser.add_argument("--kubernetes", default=tools.KUBERNETES)
    parser.add_argument("--helm", default=tools.HELM)
    try:
        asyncio.run(main(parser.parse_args()))
    except (Failed, addonctl.AddonctlError) as error:
        sys.exit(f"FAILED  {error}")
