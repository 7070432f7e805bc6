"""Put a chart through its life on two throwaway sandboxes, one under Helm and one under addonctl, and compare them.

python scripts/try_chart.py ./charts/velero --catalog velero --change podLabels.tried=again
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from comparing import differences

import addonctl
from addonctl import catalog
from addonctl.kube.client import Client
from addonctl.model import yamlio
from addonctl.model.objects import CRD, Ref, dig, group_kind_of
from addonctl.sandbox import plane, tools
from addonctl.sandbox.audit import AuditLog

EVENTS = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"]


class Failed(Exception):
    pass


def expect(holds, otherwise):
    if not holds:
        raise Failed(otherwise)


def read(data):
    values = [document.value for document in yamlio.parse(data, "input") if document.value]
    return [item for each in values for item in (each["items"] if dig(each, "kind") == "List" else [each])]


def document(chart, entry=None, values=None):
    """The catalog's entry, or an Addon that runs every hook, with a local chart as its source."""
    name = entry or read(subprocess.check_output(["helm", "show", "chart", "--", chart.resolve()]))[0]["name"]
    spec = read(catalog.document(entry).encode())[0]["spec"] if entry else {"namespace": name, "hooks": EVENTS}
    addon = {"apiVersion": "addonctl.dev/v1alpha1", "kind": "Addon", "metadata": {"name": name}, "spec": spec}
    return changed(from_chart(addon, chart), state="enabled", values=spec.get("values", {}) | (values or {}))


def changed(addon, **spec):
    return addon | {"spec": addon["spec"] | spec}


def from_chart(addon, chart):
    return changed(addon, source={"helm": {"chart": str(chart.resolve())}})


def with_value(values, path, value):
    key, _, rest = path.partition(".")
    return values | {key: with_value(values.get(key) or {}, rest, value) if rest else value}


class Side:
    """One sandbox, and the means to drive it with either tool."""

    def __init__(self, sandbox, cluster, client, version, needs):
        self.sandbox, self.cluster, self.client, self.version = sandbox, cluster, client, version
        self.needs = needs
        self.audit = AuditLog(sandbox.audit_log)

    async def reconcile(self, addon):
        needs = [changed(each, state=addon["spec"]["state"]) for each in self.needs]
        result = (await self.cluster.reconcile([addon, *needs], wait=True, timeout=180))[addon["metadata"]["name"]]
        expect(result.phase in ("ready", "removed"), f"{result.phase}: {result.message}")
        return result

    async def settle(self, addon):
        """A pass that deletes no data, and a second that sends no write."""
        result = await self.reconcile(addon)
        deleted = {each.resource for each in await self.writes() if each.verb == "delete"}
        expect(not deleted & {"customresourcedefinitions", "namespaces"}, f"it deleted {deleted}")
        await self.reconcile(addon)
        expect(not (writes := await self.writes()), f"a second pass wrote {writes}")
        return result

    async def writes(self):
        await asyncio.sleep(0.2)
        return [each for each in self.audit.read() if each.write and each.user == plane.ADDONCTL]

    async def run(self, program, *arguments, stdin=None):
        command = [program, *arguments, f"--kubeconfig={self.sandbox.kubeconfig()}"]
        done = await asyncio.to_thread(subprocess.run, command, input=stdin, capture_output=True)
        expect(done.returncode == 0, f"{program} {arguments[0]}: {done.stderr.decode()}")
        return done.stdout

    async def helm(self, addon, verb, *flags):
        spec = addon["spec"]
        chart = [spec["source"]["helm"]["chart"], "--values=-"] * (verb in ("install", "upgrade", "template"))
        # Given no values, an upgrade would keep the last ones.
        chart += ["--reset-values"] * (verb == "upgrade")
        arguments = [*verb.split(), addon["metadata"]["name"], *chart, *flags, f"--namespace={spec['namespace']}"]
        arguments += ["--timeout=45s"] * (verb in ("install", "upgrade", "uninstall"))
        return await self.run("helm", *arguments, stdin=json.dumps(spec["values"]).encode())

    async def render(self, addon):
        return await self.helm(addon, "template", "--include-crds", "--no-hooks", f"--kube-version={self.version}.0")

    async def upgrade_crds(self, addon):
        """Helm leaves the upgrade of `crds/` to its user."""
        files = re.split(rb"(?m)^(?=# Source: )", await self.render(addon))
        crds = [
            obj for each in files if re.match(rb"# Source: (?!\S*/templates/)\S*/crds/", each) for obj in read(each)
        ]
        if crds:
            listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": crds}).encode()
            flags = ["--server-side", "--force-conflicts", "--field-manager=helm", "--filename=-"]
            await self.run("kubectl", "apply", *flags, stdin=listed)

    async def delete_aggregating_roles(self, refs):
        """Helm deletes them together with their parts. Kubernetes then creates them again, and Helm's wait fails."""
        roles = await self.snapshot(ref for ref in refs if ref.kind == "ClusterRole")
        if names := [ref.name for ref, live in roles.items() if "aggregationRule" in live]:
            await self.run("kubectl", "delete", "clusterrole", *names)

    async def released(self, addon):
        """What Helm's release consists of: its manifest, every CRD, and the hooks of the listed events but Jobs."""
        await self.client.discovery()
        events = set(addon["spec"].get("hooks", ()))
        hooks = [
            hook
            for hook in read(await self.helm(addon, "get hooks"))
            if events & set(re.split(r"[, ]+", hook["metadata"]["annotations"]["helm.sh/hook"]))
            and hook["kind"] != "Job"
        ]
        refs = set(await self.client.list(self.client.resource(CRD)))
        for obj in read(await self.helm(addon, "get manifest")) + hooks:
            namespace = dig(obj, "metadata", "namespace") or addon["spec"]["namespace"]
            refs.add(Ref.of(obj)._replace(namespace=namespace * self.client.resource(group_kind_of(obj)).namespaced))
        return refs

    async def snapshot(self, refs):
        # Controllers fill in aggregated roles.
        await asyncio.sleep(1)
        await self.client.discovery()
        return {ref: live for ref in refs if (live := await self.client.get(ref))}


@asynccontextmanager
async def side(programs, version, needs):
    # No pod runs, so a chart's fail-closed webhook would refuse both tools' writes.
    async with (
        plane.running(programs, call_webhooks=False) as sandbox,
        addonctl.connect(sandbox.kubeconfig(plane.ADDONCTL)) as cluster,
        aclosing(Client(sandbox.access())) as client,
    ):
        expect((await cluster.reconcile(needs, wait=True)).ok, "a dependency did not install")
        yield Side(sandbox, cluster, client, version, needs)


class Trial:
    def __init__(self, helms, ours):
        self.helms, self.ours = helms, ours
        self.refs, self.random, self.warnings, self.differs = set(), {}, set(), False

    async def find_random(self, addon):
        """The paths at which two of Helm's own renders differ."""
        first, second = [read(await self.helms.render(addon)) for _ in range(2)]
        for one, other in zip(first, second, strict=True):
            self.random.setdefault((one["kind"], one["metadata"]["name"]), set()).update(differences(one, other))

    async def step(self, title, addon, verb, *flags):
        result, _ = await asyncio.gather(self.ours.settle(addon), self.helms.helm(addon, verb, *flags))
        expect(result.changed, f"{title} changed nothing")
        if verb != "uninstall":
            self.refs |= await self.helms.released(addon)
        found, count = await self.compare(addon, result)
        actions = ", ".join(f"{n} {action}" for action, n in Counter(row.action for row in result.resources).items())
        self.report(f"{title}: {count} objects as under Helm, and no write on a second pass ({actions})", found)
        for warning in sorted(set(result.warnings) - self.warnings):
            print(f"    warning: {warning}")
        self.warnings.update(result.warnings)

    async def compare(self, addon, result):
        rows = {Ref(row.group, row.kind, row.namespace, row.name): row for row in result.resources}
        refs = (self.refs | rows.keys()) - {Ref("", "Namespace", "", addon["spec"]["namespace"])}
        helms, ours = await asyncio.gather(self.helms.snapshot(refs), self.ours.snapshot(refs))
        found = [
            f"{ref} is only under Helm" for ref in helms.keys() - ours.keys() if not self.is_hook(helms[ref], addon)
        ]
        extra = {
            ref: rows[ref].reason if ref in rows and rows[ref].action == "keep" else None
            for ref in ours.keys() - helms.keys()
        }
        found += [f"{ref} is only under addonctl" for ref, reason in extra.items() if not reason]
        if kept := Counter(f"{ref.kind} ({reason})" for ref, reason in extra.items() if reason):
            print(f"    kept, where Helm deletes: {', '.join(f'{n} {what}' for what, n in sorted(kept.items()))}")
        for ref in (shared := helms.keys() & ours.keys()):
            if paths := differences(helms[ref], ours[ref]) - self.random.get((ref.kind, ref.name), set()):
                found.append(f"{ref} differs at {sorted(paths)}")
        return found, len(shared)

    @staticmethod
    def is_hook(live, addon):
        """A hook that Helm leaves behind, and addonctl does not run, has removed, or deletes before its TTL does."""
        events = set(re.split(r"[, ]+", dig(live, "metadata", "annotations", "helm.sh/hook") or "")) - {""}
        expires = dig(live, "spec", "ttlSecondsAfterFinished") is not None
        return bool(events) and (
            expires or addon["spec"]["state"] == "disabled" or not events & set(addon["spec"].get("hooks", ()))
        )

    async def take_over(self, addon):
        """On Helm's sandbox."""
        before = await self.helms.snapshot(self.refs)
        adopted = (await self.helms.cluster.adopt(addon, from_helm=addon["metadata"]["name"])).addons[0]
        expect(adopted.phase == "ready", adopted.message)
        plan = (await self.helms.cluster.plan([addon, *self.helms.needs]))[addon["metadata"]["name"]]
        changes = [row for row in plan.resources if row.action in ("create", "update", "adopt", "delete")]
        found = [f"plan would {row.action} {row.kind}/{row.name}: {row.diff}" for row in changes]
        await self.helms.settle(addon)
        after = await self.helms.snapshot(self.refs)
        for ref, live in before.items():
            if dig(after.get(ref), "metadata", "uid") != live["metadata"]["uid"]:
                found.append(f"{ref} has lost its UID")
            elif paths := differences(live, after[ref]):
                found.append(f"{ref} changed at {sorted(paths)}")
        self.report(f"take-over: plan finds nothing, and {len(before)} objects keep their UIDs and content", found)

    async def give_back(self, addon):
        released = (await self.helms.cluster.release(addon["metadata"]["name"], to_helm=True)).addons[0]
        expect(released.phase == "unmanaged", released.message)
        await self.step("the way back, with a plain helm upgrade", addon, "upgrade")

    def report(self, claim, found):
        print(
            f"NOT {claim}" if found else f"ok  {claim}",
            *(f"    {each}" for each in sorted(found)),
            sep="\n",
            flush=True,
        )
        self.differs |= bool(found)

    async def life(self, addon, older, other):
        await self.find_random(addon)
        if older:
            await self.find_random(older)
        await self.step("install", older or addon, "install", "--create-namespace")
        if older:
            await self.helms.upgrade_crds(addon)
            await self.step("upgrade", addon, "upgrade")
        await self.step("a change of values", other, "upgrade")
        await self.take_over(other)
        await self.give_back(addon)
        await self.helms.delete_aggregating_roles(self.refs)
        await self.step("disable", changed(addon, state="disabled"), "uninstall", "--no-hooks", "--wait")
        await self.step("enable", addon, "install")


async def main(arguments):
    programs = await tools.find((*tools.SERVERS, *tools.CLIENTS), arguments.kubernetes, arguments.helm)
    os.environ["PATH"] = os.pathsep.join(
        [*(str(programs[name].parent) for name in ("helm", "kubectl")), os.environ["PATH"]]
    )
    values = next(iter(read(arguments.values.read_bytes())), {}) if arguments.values else {}
    addon = document(arguments.chart, arguments.catalog, values)
    older = arguments.upgrade_from and from_chart(addon, arguments.upgrade_from)
    path, _, value = arguments.change.partition("=")
    other = changed(addon, values=with_value(addon["spec"]["values"], path, read(value.encode())[0]))
    needs = [document(Path(chart), name) for name, chart in (each.split("=", 1) for each in arguments.needs)]
    async with (
        side(programs, arguments.kubernetes, needs) as helms,
        side(programs, arguments.kubernetes, needs) as ours,
    ):
        trial = Trial(helms, ours)
        await trial.life(addon, older, other)
    expect(not trial.differs, "the lines that start with NOT do not hold")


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
