"""Small objects, charts and documents, all in one namespace and API group."""

import json

RBAC = "rbac.authorization.k8s.io/v1"
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def with_meta(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def owned_by(obj, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
        key: owner["metadata"][key] for key in ("name", "uid")
    }
    return with_meta(obj, ownerReferences=[reference])


def hook(obj, events, **notes):
    given = {f"helm.sh/hook-{key.replace('_', '-')}": value for key, value in notes.items()}
    return with_meta(obj, annotations=obj["metadata"].get("annotations", {}) | {"helm.sh/hook": events} | given)


def simulated(obj, outcome):
    return with_meta(
        obj, annotations=obj["metadata"].get("annotations", {}) | {"sandbox.addonctl.dev/simulate": outcome}
    )


def conditions(kind, status="True", **rest):
    return {"conditions": [{"type": kind, "status": status, **rest}]}


def version(name="v1", spec=OPEN, storage=True, served=True):
    schema = {"type": "object", "properties": {"spec": spec, "status": OPEN}}
    return {"name": name, "served": served, "storage": storage, "schema": {"openAPIV3Schema": schema}}


def fields(**properties):
    return {
        "type": "object",
        "properties": {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()},
    }


class Shapes:
    def __init__(self, name, folder=None):
        self.name, self.folder, self.group = name, folder, f"{name}.example.com"

    def make(self, api_version, kind, name, /, namespace=None, **rest):
        meta = {"name": name} | ({"namespace": namespace or self.name} if namespace != "" else {})
        return {"apiVersion": api_version, "kind": kind, "metadata": meta, **rest}

    def namespace(self, name=None):
        return self.make("v1", "Namespace", name or self.name, "")

    def config_map(self, name="settings", /, namespace=None, **data):
        return self.make("v1", "ConfigMap", name, namespace, data=data or {"key": "value"})

    def secret(self, name="credentials", /, namespace=None, **data):
        return self.make("v1", "Secret", name, namespace, stringData=data or {"password": "not-very-secret"})

    def account(self, name="runner"):
        return self.make("v1", "ServiceAccount", name)

    def cluster_role(self, name="role", **rest):
        return self.make(RBAC, "ClusterRole", f"{self.name}-{name}", "", **rest)

    def service(self, name="server", **spec):
        return self.make("v1", "Service", name, spec={"ports": [{"port": 443}]} | spec)

    def claim(self, name="data"):
        return self.make("v1", "PersistentVolumeClaim", name, spec=self.claim_spec())

    def claim_spec(self):
        return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

    def pod_template(self, app, image="server:1", **spec):
        return {
            "metadata": {"labels": {"app": app}},
            "spec": {"containers": [{"name": "main", "image": image}], **spec},
        }

    def deployment(self, name="server", app=None, image="server:1", kind="Deployment", **spec):
        base = {
            "selector": {"matchLabels": {"app": app or name}},
            "template": self.pod_template(app or name, image),
        }
        return self.make("apps/v1", kind, name, spec=base | spec)

    def job(self, name="task", image="task:1", **spec):
        return self.make(
            "batch/v1",
            "Job",
            name,
            spec={"template": self.pod_template(name, image, restartPolicy="Never")} | spec,
        )

    def autoscaler(self, target="server"):
        reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
        return self.make(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            target,
            spec={"scaleTargetRef": reference, "maxReplicas": 9},
        )

    def class_and_user(self, kind):
        """A class of this kind, and an object that uses it."""

        def using(**spec):
            return self.deployment(kind.lower(), template=self.pod_template(kind.lower(), **spec))

        ingress = {"ingressClassName": self.name, "defaultBackend": {"service": {"name": "a", "port": {"number": 80}}}}
        claim = self.claim() | {"spec": self.claim_spec() | {"storageClassName": self.name}}
        api_version, rest, user = {
            "StorageClass": ("storage.k8s.io/v1", {"provisioner": "example.com/none"}, claim),
            "PriorityClass": ("scheduling.k8s.io/v1", {"value": 7}, using(priorityClassName=self.name)),
            "RuntimeClass": ("node.k8s.io/v1", {"handler": "runc"}, using(runtimeClassName=self.name)),
            "IngressClass": (
                "networking.k8s.io/v1",
                {"spec": {"controller": "example.com/none"}},
                self.make("networking.k8s.io/v1", "Ingress", "users", spec=ingress),
            ),
        }[kind]
        return self.make(api_version, kind, self.name, "", **rest), user

    def crd(self, kind="Backup", *versions, **spec):
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        base = {
            "group": self.group,
            "scope": "Namespaced",
            "names": names,
            "versions": list(versions) or [version()],
        }
        return self.make(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            f"{names['plural']}.{self.group}",
            "",
            spec=base | spec,
        )

    def custom(self, kind="Backup", name="nightly", at="v1", /, **spec):
        return self.make(f"{self.group}/{at}", kind, name, spec=spec)

    def webhook(self, name="hook", resources=("backups",), group=None, operations=("*",), service="server", **client):
        """Fail-closed, for this namespace only. Nothing answers behind its Service."""
        rule = {
            "apiGroups": [self.group if group is None else group],
            "apiVersions": ["*"],
            "operations": list(operations),
            "resources": list(resources),
        }
        entry = {
            "name": f"{name}.{self.group}",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "timeoutSeconds": 1,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}},
            "clientConfig": {"service": {"namespace": self.name, "name": service}, **client},
            "rules": [rule],
        }
        return self.make(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            f"{self.name}-{name}",
            "",
            webhooks=[entry],
        )

    def api_service(self, service="server"):
        spec = {
            "group": f"api.{self.group}",
            "version": "v1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": True,
            "service": {"namespace": self.name, "name": service},
        }
        return self.make("apiregistration.k8s.io/v1", "APIService", f"v1.api.{self.group}", "", spec=spec)

    def document(self, source, name="app", **spec):
        body = {"namespace": self.name, "source": source} | spec
        return {
            "apiVersion": "addonctl.dev/v1alpha1",
            "kind": "Addon",
            "metadata": {"name": name},
            "spec": body,
        }

    def addon(self, *objects, name="app", **spec):
        return self.document({"manifests": {"objects": list(objects)}}, name, **spec)

    def chart_folder(self, *templates, crds=(), folder="chart", chart_version="1.0.0"):
        """Each template is an object, or text."""
        root = self.folder / folder
        for part, items in (("templates", templates), ("crds", crds)):
            (root / part).mkdir(parents=True, exist_ok=True)
            for old in (root / part).iterdir():
                old.unlink()
            for index, item in enumerate(items):
                # JSON's closing braces would not harm a template, but its opening ones could.
                (root / part / f"{index}.yaml").write_text(
                    item if isinstance(item, str) else json.dumps(item, indent=1)
                )
        (root / "Chart.yaml").write_text(f"apiVersion: v2\nname: app\nversion: {chart_version}\n")
        return root

    def chart(self, *templates, crds=(), name="app", **spec):
        return self.document(
            {"helm": {"chart": str(self.chart_folder(*templates, crds=crds, folder=name))}}, name, **spec
        )
