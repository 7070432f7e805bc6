"""Cluster objects of platforms, and Fleets over them."""

import json

from tests.support.api import eventually
from tests.support.controllers import VERSION
from tests.support.shapes import with_meta


def fleet(*addons, name="fleet", clusters=None, **spec):
    listed = [{"name": each} if isinstance(each, str) else each for each in addons or ["app"]]
    return {
        "apiVersion": VERSION,
        "kind": "Fleet",
        "metadata": {"name": name},
        "spec": {"clusters": clusters, "addons": listed} | spec,
    }


def over_secrets(w, *addons, **rest):
    return fleet(*addons, clusters={"provider": "secrets", "namespace": w.name}, **rest)


def join(w, name, kubeconfig, **toggles):
    """A cluster of the "secrets" provider. `kubeconfig` is a file or its content."""
    text = json.dumps(kubeconfig) if isinstance(kubeconfig, dict) else kubeconfig.read_text()
    notes = {f"addonctl.dev/{addon}": state for addon, state in toggles.items()}
    w.api.apply(w.namespace())
    return w.api.apply(
        with_meta(w.secret(name, kubeconfig=text), labels={"addonctl.dev/cluster": ""}, annotations=notes)
    )


def toggle(w, cluster, state, addon="app"):
    w.api.patch(cluster, {"metadata": {"annotations": {f"addonctl.dev/{addon}": state}}})


def report_of(cluster):
    meta = cluster["metadata"]
    return {
        "apiVersion": VERSION,
        "kind": "ClusterReport",
        "metadata": {"name": ".".join(filter(None, (meta.get("namespace"), meta["name"])))},
    }


def reported(w, cluster, phase, addon=None, seconds=30):
    """The report's status, or one addon's part of it, once that has this phase."""

    def part():
        status = (w.api.get(report_of(cluster)) or {}).get("status", {})
        return next((each for each in status.get("addons", ()) if each["name"] == addon), {}) if addon else status

    try:
        return eventually(lambda: (found := part()).get("phase") == phase and found, seconds)
    except AssertionError:
        raise AssertionError(f"not {phase}: {part()}") from None
