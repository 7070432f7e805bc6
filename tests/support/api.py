"""The tests' own client. It shares no code with addonctl's, so that it can be a witness."""

import base64
import json
import ssl
import time

import urllib3


class Refused(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


def eventually(check, seconds=30, what="", pause=0.03):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"never came true: {what or check}"
        time.sleep(pause)
    return value


class Api:
    """Objects are named by any dict with their apiVersion, kind and metadata."""

    def __init__(self, kubeconfig):
        config = json.loads(kubeconfig.read_text())
        cluster, self.token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        self.server = cluster["server"]
        self.tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self._pool = urllib3.PoolManager(ssl_context=self.tls, maxsize=8, retries=False, timeout=60)
        self._resources = {}

    def call(self, method, path, body=None, content_type="application/json", manager="outsider"):
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": content_type,
            "User-Agent": manager,
        }
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        response = self._pool.request(method, self.server + path, body=data, headers=headers)
        if response.status >= 300:
            raise Refused(response.status, response.data.decode())
        return json.loads(response.data)

    def _resource(self, base, kind):
        try:
            listed = self.call("GET", base)["resources"]
        except Refused:
            return None
        return next((each for each in listed if each["kind"] == kind and "/" not in each["name"]), None)

    def path(self, obj, named=True):
        version, meta = obj["apiVersion"], obj.get("metadata", {})
        base = f"/apis/{version}" if "/" in version else "/api/v1"
        if (base, obj["kind"]) not in self._resources:
            self._resources[base, obj["kind"]] = eventually(
                lambda: self._resource(base, obj["kind"]), 10, f"{obj['kind']} is served"
            )
        resource = self._resources[base, obj["kind"]]
        scope = f"/namespaces/{meta['namespace']}" if resource["namespaced"] and meta.get("namespace") else ""
        return f"{base}{scope}/{resource['name']}" + (f"/{meta['name']}" if named else "")

    def get(self, obj):
        try:
            return self.call("GET", self.path(obj))
        except Refused as error:
            if error.status != 404:
                raise
            return None

    def list(self, api_version, kind, namespace=None, selector=""):
        path = self.path({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace}}, named=False)
        found = self.call("GET", f"{path}?labelSelector={selector}")["items"]
        return [{"apiVersion": api_version, "kind": kind} | item for item in found]

    def create(self, *objects, manager="outsider"):
        """Returns the last one. A CRD is returned once it is established."""
        for obj in objects:
            made = self.call("POST", self.path(obj, named=False), obj, manager=manager)
            if obj["kind"] == "CustomResourceDefinition":
                made = eventually(lambda obj=obj: _established(self.get(obj)))
        return made

    def apply(self, obj, manager="outsider"):
        return self.call(
            "PATCH",
            f"{self.path(obj)}?fieldManager={manager}&force=true",
            obj,
            "application/apply-patch+yaml",
        )

    def patch(self, obj, changes, subresource="", manager="outsider"):
        kind = "json-patch" if isinstance(changes, list) else "merge-patch"
        return self.call(
            "PATCH",
            f"{self.path(obj)}/{subresource}".rstrip("/"),
            changes,
            f"application/{kind}+json",
            manager,
        )

    def label(self, obj, labels):
        return self.patch(obj, {"metadata": {"labels": labels}})

    def delete(self, obj, wait=True):
        before = self.get(obj)
        if before is None:
            return
        try:
            self.call("DELETE", self.path(obj), {"propagationPolicy": "Background"})
        except Refused as error:
            if error.status != 404:
                raise
        if wait:
            eventually(lambda: self.uid(obj) != before["metadata"]["uid"])

    def uid(self, obj):
        return (live := self.get(obj)) and live["metadata"]["uid"]

    def alive(self, obj):
        """It exists, is not being deleted, and has the UID that `obj` has, if that has one."""
        live = self.get(obj)
        same = live is not None and obj["metadata"].get("uid") in (None, live["metadata"]["uid"])
        return same and "deletionTimestamp" not in live["metadata"]


def _established(crd):
    conditions = crd["status"].get("conditions") or []
    return any(each["type"] == "Established" and each["status"] == "True" for each in conditions) and crd
