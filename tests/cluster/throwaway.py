"""A cluster with a real kubelet that its owner has given up to these tests."""

import json
import os
import shutil
import subprocess

from tests.support.api import Api
from tests.support.controllers import ROOT
from tests.support.shapes import RBAC, Shapes
from tests.support.world import ADDONCTL

MARK = "addonctl.dev/throwaway"
SYSTEM, CONTROLLER = "addonctl-system", "app.kubernetes.io/name=addonctl"
# It has Python and Git, so it also serves as the image of every pod that the tests make up.
IMAGE = os.environ.get("TEST_IMAGE", "addonctl:0.1.0")
# The shortest life that Kubernetes gives a pod's token.
TOKEN_SECONDS = 600


class NotThrowaway(Exception):
    pass


def connect(kubeconfig, folder):
    """Writes nothing to a cluster that lacks the mark. KUBECONFIG is never read."""
    if not kubeconfig:
        raise NotThrowaway("Name a throwaway cluster's kubeconfig: make test-cluster TEST_CLUSTER=FILE")
    cluster = Cluster(kubeconfig, folder)
    if MARK not in json.loads(cluster.kubectl("get", "namespace", "kube-system", "-o=json"))["metadata"]["labels"]:
        raise NotThrowaway(f"These tests leave a mess. If this cluster may be lost, label its kube-system {MARK}=true.")
    cluster.log_in()
    return cluster


class Cluster:
    def __init__(self, kubeconfig, folder):
        self.kubeconfig, self.folder = kubeconfig, folder

    def command(self, *arguments):
        return ["kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}", *map(str, arguments)]

    def kubectl(self, *arguments, stdin=b""):
        done = subprocess.run(self.command(*arguments), input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def log_in(self):
        """The tests' client takes a token, and such clusters hand out certificates."""
        shapes = Shapes("kube-system")
        role = {"kind": "ClusterRole", "name": "cluster-admin"}
        subject = {"kind": "ServiceAccount", "name": "addonctl-tests", "namespace": "kube-system"}
        binding = shapes.make(RBAC, "ClusterRoleBinding", "addonctl-tests", "", roleRef=role, subjects=[subject])
        for each in (shapes.account("addonctl-tests"), binding):
            self.kubectl("apply", "-f", "-", stdin=json.dumps(each).encode())
        self.config = json.loads(self.kubectl("config", "view", "--minify", "--flatten", "-o=json"))
        token = self.kubectl("create", "token", "addonctl-tests", "-n", "kube-system", "--duration=2h")
        self.config["users"][0]["user"] = {"token": token.strip()}
        (self.folder / "kubeconfig").write_text(json.dumps(self.config))
        self.api = Api(self.folder / "kubeconfig")

    def deploy_controller(self):
        """config/default, with the image and with a token that expires while the tests run."""
        sources = [
            {"serviceAccountToken": {"path": "token", "expirationSeconds": TOKEN_SECONDS}},
            {"configMap": {"name": "kube-root-ca.crt"}},
        ]
        mount = {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
        changes = {
            "containers/0/image": IMAGE,
            "containers/0/volumeMounts/-": mount,
            "volumes/-": {"name": "token", "projected": {"sources": sources}},
        }
        patch = [{"op": "add", "path": f"/spec/template/spec/{at}", "value": value} for at, value in changes.items()]
        overlay = {
            "resources": ["config/default"],
            "patches": [{"target": {"kind": "Deployment"}, "patch": json.dumps(patch)}],
        }
        shutil.copytree(ROOT / "config", self.folder / "config")
        (self.folder / "kustomization.yaml").write_text(json.dumps(overlay))
        self.kubectl("apply", "-k", self.folder)
        self.kubectl("rollout", "status", "-n", SYSTEM, "deployment/addonctl", "--timeout=3m")


class Corner(Shapes):
    """One test's namespace. Its addon has the same name."""

    def __init__(self, cluster, name, folder=None):
        super().__init__(name, folder)
        self.cluster, self.api = cluster, cluster.api
        self.api.apply(self.namespace())

    def cli(self, *arguments):
        command = [ADDONCTL, *arguments, f"--kubeconfig={self.cluster.kubeconfig}"]
        environment = os.environ | {"ADDONCTL_CACHE_DIR": str(self.folder / "cache")}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def python(self, name, script, *, kind="Deployment", image=IMAGE, **spec):
        """A workload whose script listens on port 8000."""
        workload = self.deployment(name, image=image, kind=kind, **spec)
        pod = workload["spec"]["template"]["spec"]
        pod["terminationGracePeriodSeconds"] = 1
        probe = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
        pod["containers"][0] |= {"command": ["python", "-c", script], "readinessProbe": probe}
        return workload

    def exposed(self, name):
        return self.service(name, selector={"app": name}, ports=[{"port": 8000}])

    def rolled_out(self, workload):
        name = f"{workload['kind']}/{workload['metadata']['name']}"
        self.cluster.kubectl("rollout", "status", "-n", self.name, name, "--timeout=2m")
