"""Cluster objects of platforms, and Fleets over them."""

import json
import secrets
import time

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


def rollout_is(w, document, seconds=30, addon=0, **wanted):
    """One addon's part of the Fleet's status, once it has these fields. `waiting` is a stage and a reason."""

    def part():
        live = w.api.get(document)
        current = live["status"]["observedGeneration"] == live["metadata"]["generation"]
        return live["status"]["addons"][addon] if current and live["status"].get("addons") else {}

    def matches(found):
        waiting = found.get("waiting") and "{stage} {reason}".format(**found["waiting"])
        return found and all((found | {"waiting": waiting}).get(key) == value for key, value in wanted.items())

    try:
        return eventually(lambda: matches(found := part()) and found, seconds)
    except AssertionError:
        raise AssertionError(f"not {wanted}: {w.api.get(document)['status']}") from None


def reconcile_now(w, document):
    """Returns once that is handled."""
    token = secrets.token_hex(4)
    w.api.patch(document, {"metadata": {"annotations": {"addonctl.dev/reconcile": token}}})
    eventually(lambda: w.api.get(document)["status"].get("lastHandledReconcile") == token)


def stage(name, **rest):
    return {"name": name, "selector": {"matchLabels": {"env": name}}, **rest}


def in_stages(w, clusters, *names):
    for cluster, name in zip(clusters, names, strict=True):
        w.api.label(cluster.member, {"env": name})


def run(clusters, *values, key="key", seconds=30):
    """Waits until each cluster's ConfigMap has its value."""

    def found():
        return tuple((each.api.get(each.config_map()) or {}).get("data", {}).get(key) for each in clusters)

    try:
        eventually(lambda: found() == values, seconds)
    except AssertionError:
        raise AssertionError(f"{found()} is not {values}") from None


def stay(clusters, *values, key="key"):
    run(clusters, *values, key=key)
    time.sleep(1)
    run(clusters, *values, key=key, seconds=0.1)
