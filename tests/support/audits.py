"""Running audits, and a witness that sees what a removal has really destroyed."""

import json

from tests.support.api import eventually

CRD = "CustomResourceDefinition"


def audit(w, *flags):
    done = w.cli("audit", "-ojson", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["findings"]


def finding(findings, tool, name, trigger=None):
    (found,) = (e for e in findings if (e["tool"], e["name"]) == (tool, name) and trigger in (None, e["trigger"]))
    return found


def verdicts(found):
    return {f"{each['kind']}/{each['name']}".replace(CRD, "CRD"): each["verdict"] for each in found["objects"]}


def row_of(found, obj):
    (row,) = (e for e in found["objects"] if (e["kind"], e["name"]) == (obj["kind"], obj["metadata"]["name"]))
    return row


def data_in(api):
    """Every CRD, Namespace, claim and custom resource, as (CRD's name or "", kind, namespace, name)."""
    crds = api.list("apiextensions.k8s.io/v1", CRD)
    found = {("", CRD, "", each["metadata"]["name"]) for each in crds}
    kinds = [("", "Namespace", "/api/v1/namespaces"), ("", "PersistentVolumeClaim", "/api/v1/persistentvolumeclaims")]
    for crd in (each for each in crds if "deletionTimestamp" not in each["metadata"]):
        spec = crd["spec"]
        stored = next(each["name"] for each in spec["versions"] if each["storage"])
        path = f"/apis/{spec['group']}/{stored}/{spec['names']['plural']}"
        kinds.append((crd["metadata"]["name"], spec["names"]["kind"], path))
    for crd, kind, path in kinds:
        metas = (each["metadata"] for each in api.call("GET", path)["items"])
        found |= {(crd, kind, each.get("namespace", ""), each["name"]) for each in metas}
    return found


def foretold(before, findings):
    """What of `before` these findings call destroyed. A CRD's row stands for its resources, and must count them."""
    rows = [row for each in findings for row in each["objects"] if row["verdict"] == "destroyed"]
    named, crds = {(e["kind"], e["namespace"], e["name"]) for e in rows}, {e["name"] for e in rows if e["kind"] == CRD}
    for row in (each for each in rows if each["kind"] == CRD):
        assert row["resources"] == sum(each[0] == row["name"] for each in before), row
    return {each for each in before if each[0] in crds or each[1:] in named}


def assert_gone(api, before, expected):
    """Exactly these go. The garbage collector learns of a new kind within half a minute."""
    try:
        eventually(lambda: not expected & data_in(api), 90, pause=1)
    finally:
        gone = before - data_in(api)
        assert (gone - expected, expected - gone) == (set(), set()), "gone unforetold, and foretold but still there"
