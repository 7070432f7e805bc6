"""The releases of one more addon in test_stateful_fleet.py, and what must be true of them.

It imports nothing from addonctl. Release N is version 1.N.0 of a local chart. Its ConfigMap `got-N` and its hook
`hook-N` show in the audit log which cluster got it when, and its CRD has N + 1 fields.
"""

import json
import time

from tests.support.api import eventually
from tests.support.controllers import put
from tests.support.fleets import in_stages, over_secrets, stage
from tests.support.shapes import hook, simulated, version

NAME, STAGING = "train", 2
NUMBER = "{{ (semver .Chart.Version).Minor }}"
FIELDS = "{ {{ range until (add1 (semver .Chart.Version).Minor | int) }}f{{ . }}: {type: string}, {{ end }} }"
CLOSED = [{"cron": "0 0 29 2 *", "duration": "1s", "timeZone": "Europe/Berlin"}]
OPEN = [{"cron": "0 * * * *", "duration": "2h", "timeZone": "Europe/Berlin"}]


class ReleaseTrain:
    def __init__(self, w, clusters, chance, totals):
        self.w, self.clusters, self.chance, self.totals = w, clusters, chance, totals
        self.prod = {each.name for each in clusters[STAGING:]}
        self.number, self.approved, self.on_failure = -1, {0}, chance.choice(["halt", "rollback"])
        # While the window is closed: the first release that was published since.
        self.closed_from, self.republished = None, 0
        self.keys, self.fields, self.got = {}, {}, {each.name: set() for each in clusters}

    def begin(self):
        w = self.w
        in_stages(w, self.clusters, *["staging"] * STAGING, *["prod"] * len(self.prod))
        crd = json.dumps(w.crd("Train", version(spec={"type": "object", "properties": "FIELDS"})), indent=1)
        bad = json.dumps(simulated(w.job(f"bad-{NAME}-{NUMBER}"), "fail"), indent=1)
        self.addon = w.chart(
            w.config_map(NAME, number=NUMBER, key="{{ .Values.key }}", kind="{{ .Values.kind }}"),
            w.config_map(f"got-{NUMBER}"),
            hook(w.config_map(f"hook-{NUMBER}"), "pre-upgrade", delete_policy="hook-succeeded"),
            crd.replace('"FIELDS"', FIELDS),
            '{{ if eq .Chart.AppVersion "bad" }}\n' + bad + "\n{{ end }}",
            name=NAME,
            hooks=["pre-upgrade"],
            # Releases that follow each other within the removal delay leave many a `got-N` to prune at once.
            maxPrunePercent=100,
        )
        for cluster in self.clusters:
            self.rotate_a_secret(cluster)
        self.publish()
        self.put_fleet()

    def put_fleet(self):
        secret = {"namespace": self.w.name, "nameFrom": 'cluster.metadata.name + "-key"', "key": "key"}
        entry = {
            "name": NAME,
            "default": "enabled",
            "values": {"kind": "ordinary"},
            "valuesFrom": [{"secret": secret, "targetPath": "key"}],
            "overrides": [{"when": 'cluster.metadata.name == "c3"', "values": {"kind": "special"}}],
        }
        windows = OPEN if self.closed_from is None else CLOSED
        stages = [stage("staging", soak="1s"), stage("prod", approval=True, windows=windows)]
        rollout = {"maxInProgress": 2, "onFailure": self.on_failure, "stages": stages}
        document = over_secrets(self.w, entry, name=NAME, rollout=rollout)
        document["spec"]["clusters"]["paused"] = '"paused" in cluster.metadata.labels'
        self.fleet = put(self.w, document)

    def status(self):
        return self.w.api.get(self.fleet)["status"].get("addons", [{}])[0]

    def command(self, name):
        done = self.w.cli(name, f"--fleet={NAME}", NAME, "--yes", "-ojson")
        assert done.returncode in (0, 2, 3) and "canary" not in done.stdout + done.stderr, done.stderr
        return json.loads(done.stdout) if done.returncode == 0 else {}

    # The steps.

    def publish(self, bad=False):
        """By its files alone, or with an edit of the Addon."""
        self.number += 1
        chart = self.w.folder / NAME / "Chart.yaml"
        text = f"apiVersion: v2\nname: app\nversion: 1.{self.number}.0\nappVersion: {'bad' if bad else 'good'}\n"
        (written := self.w.folder / "Chart.new").write_text(text)
        written.replace(chart)
        if not self.number or self.chance.random() < 0.5:
            put(self.w, self.addon, values={"edit": self.number})
        else:
            self.w.api.patch(self.addon, {"metadata": {"annotations": {"addonctl.dev/reconcile": str(self.number)}}})

    def publish_a_release(self):
        self.publish(bad=self.chance.random() < 0.3)

    def approve_a_stage(self):
        if self.status().get("waiting", {}).get("reason") == "approval" and (shown := self.command("approve")):
            self.approved |= {int(shown["version"].split(".")[1])} if shown["stage"] else set()
            self.totals["approved stages"] += bool(shown["stage"])

    def roll_back(self):
        self.totals["rollbacks"] += self.command("rollback").get("changed", False)

    def rotate_a_secret(self, cluster=None):
        cluster = cluster or self.chance.choice(self.clusters)
        name = cluster.member["metadata"]["name"]
        self.keys[cluster] = f"canary-{name}-{self.chance.getrandbits(32)}"
        self.w.api.apply(self.w.secret(f"{name}-key", key=self.keys[cluster]))

    def close_the_window(self):
        """It opens again when the faults stop."""
        if self.closed_from is None:
            self.closed_from = self.number + 1
            self.put_fleet()
            generation = self.fleet["metadata"]["generation"]
            eventually(lambda: self.w.api.get(self.fleet)["status"]["observedGeneration"] == generation)

    def open_the_window(self):
        self.closed_from = None
        self.put_fleet()

    # The oracle.

    def check(self, writes):
        """`writes` are the requests that have succeeded since the last check, in order."""
        for each in (e for e in writes if e.resource == "configmaps" and e.verb != "delete"):
            what, _, number = each.name.partition("-")
            if what == "got":
                self._has_got(each.namespace, int(number))
            elif what == "hook":
                assert int(number) >= max(self.got[each.namespace]), f"a rollback ran {each.name}"
        for cluster in self.clusters:
            key, crd = self._data(cluster).get("key"), cluster.api.get(cluster.crd("Train"))
            assert not key or key.split("-")[1] == cluster.member["metadata"]["name"], f"a cluster has got {key}"
            schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] if crd else {}
            count = len(schema.get("properties", ()))
            assert count >= self.fields.get(cluster, 0), "a CRD has gone back"
            self.fields[cluster] = count

    def _has_got(self, cluster, number):
        if cluster in self.prod and number:
            staged = any(number in got for name, got in self.got.items() if name not in self.prod)
            assert staged, f"release {number} reached production before staging"
            assert number in self.approved, f"release {number} reached production with no approval"
            assert self.closed_from is None or number < self.closed_from, f"release {number} ignored the window"
        self.got[cluster].add(number)

    def _data(self, cluster):
        return (cluster.api.get(cluster.config_map(NAME)) or {}).get("data", {})

    def unconverged(self):
        """The first difference, if there is one. It does what the Fleet's status asks of a person."""
        status = self.status()
        if status.get("rolledBackFrom") and time.monotonic() - self.republished > 10:
            self.republished = time.monotonic()
            self.publish()
        self.approve_a_stage()
        for index, cluster in enumerate(self.clusters):
            wanted = {
                "number": str(self.number),
                "key": self.keys[cluster],
                "kind": "special" if index == 3 else "ordinary",
            }
            if self._data(cluster) != wanted:
                return f"c{index} does not have release {self.number} with its own values"
        return None if status.get("rollout") == "complete" else "the release's rollout is not complete"
