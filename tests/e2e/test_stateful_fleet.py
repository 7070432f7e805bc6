"""Random histories of a small fleet, on a real API server.

Two addons trade objects under a Fleet with rollouts. A user and a second controller each have a third addon installed,
which the Fleet's toggle disables. A second Fleet releases a fourth, through stages and with rollbacks. Hardly a step
waits for the controller. Now and then the faults stop, and everything must converge.
`TEST_STEPS` makes the run longer and its seeds random, and `TEST_SEED` repeats a history's choices.
"""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from addonctl import ManagedCluster
from tests.support.api import eventually
from tests.support.controllers import controller, put
from tests.support.fleets import over_secrets, report_of, stage, toggle
from tests.support.hosts import embedded
from tests.support.oracle import CLASSES, SLOTS, Oracle, shape
from tests.support.records import decoded
from tests.support.release_train import ReleaseTrain
from tests.support.shapes import owned_by, simulated, with_meta
from tests.support.virtual import virtual_fleet

NAMES = ("a", "b")
CLUSTERS, IN_PROGRESS, DELAY = 5, 2, 2
BETWEEN_CHECKS = 50
LONG = "TEST_STEPS" in os.environ
STEPS = 250 if LONG else 50
HISTORIES = -(-int(os.environ["TEST_STEPS"]) // STEPS) if LONG else 1
GENERATING = """
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {user: admin {{ if .Values.on }}, key: {{ randAlphaNum 24 | quote }}{{ end }}}
"""
GITOPS_MARKS = ({"argocd.argoproj.io/sync-options": "Prune=false"}, {"kustomize.toolkit.fluxcd.io/prune": "disabled"})


class History:
    def __init__(self, w, clusters, seed):
        self.w, self.clusters, self.chance, self.totals = w, clusters, random.Random(seed), Counter()
        self.oracles = {each: Oracle(each) for each in clusters}
        self.owners = {slot: self.chance.choice(NAMES) for slot in SLOTS}
        self.revisions = dict.fromkeys(NAMES, 0)
        self.states = {each: dict.fromkeys(NAMES, "enabled") for each in clusters}
        self.process, self.paused, self.broken = ExitStack(), set(), set()
        # The clusters that have been out of reach since everything last converged.
        self.troubled = set()
        self.train = ReleaseTrain(w, clusters, self.chance, self.totals)
        self.stages = [stage("staging", soak="1s")] * self.chance.choice([0, 1])

    def cluster(self):
        return self.chance.choice(self.clusters)

    def put_fleet(self, nowhere=None):
        entries = [
            {"name": name} | ({"stateFrom": {"expression": "false"}} if name == nowhere else {}) for name in NAMES
        ]
        rollout = {"maxInProgress": IN_PROGRESS, "maxFailures": 1, "stages": self.stages}
        document = over_secrets(self.w, *entries, "users", rollout=rollout)
        document["spec"]["clusters"]["paused"] = '"paused" in cluster.metadata.labels'
        return put(self.w, document)

    def publish(self, name, bad=False):
        """A new revision. While the addon's source is broken, it is one that does not render."""
        w, self.revisions[name] = self.w, self.revisions[name] + 1
        revision = self.revisions[name]
        objects = [shape(w, slot, revision) for slot, owner in self.owners.items() if owner == name]
        objects += [with_meta(w.account(name), annotations={"revision": str(revision)})]
        objects += [simulated(w.job(f"bad-{name}-{revision}"), "fail")] * bad
        source = {"path": f"missing-{revision}"} if name in self.broken else {"objects": objects}
        put(w, w.document({"manifests": source}, name, maxPrunePercent=100))

    def set_state(self, cluster, name, state):
        oracle = self.oracles[cluster]
        if state != "enabled":
            for slot in (slot for slot, owner in self.owners.items() if owner == name):
                oracle.no_longer_wanted(slot)
        if state == "disabled":
            oracle.may_remove_databases()
        self.states[cluster][name] = state
        toggle(self.w, cluster.member, state, name)

    # The steps.

    def move_an_object(self):
        """To another addon, into one, or out of all. The two documents arrive in either order."""
        slot, owner = self.chance.choice(SLOTS), self.chance.choice([*NAMES, *NAMES, None])
        for cluster, oracle in self.oracles.items():
            if self.states[cluster].get(owner) != "enabled":
                oracle.no_longer_wanted(slot)
        changed = sorted({self.owners[slot], owner} - {None})
        self.owners[slot] = owner
        for name in self.chance.sample(changed, len(changed)):
            self.publish(name)
            time.sleep(self.chance.choice([0, 0, 0.4]))

    def publish_a_bad_revision(self):
        self.publish(self.chance.choice(NAMES), bad=True)

    def break_or_mend_a_source(self):
        name = self.chance.choice(NAMES)
        self.broken ^= {name}
        self.publish(name)

    def change_a_toggle(self):
        state = self.chance.choice(["enabled", "enabled", "disabled", None])
        self.set_state(self.cluster(), self.chance.choice(NAMES), state)

    def flap_a_toggle(self):
        cluster, name = self.cluster(), self.chance.choice(NAMES)
        if self.states[cluster][name] == "enabled":
            toggle(self.w, cluster.member, "disabled", name)
            time.sleep(0.4)
            toggle(self.w, cluster.member, "enabled", name)

    def pause_or_resume(self):
        cluster = self.chance.choice(sorted(self.paused, key=self.clusters.index) or self.clusters)
        self.paused ^= {cluster}
        self.w.api.label(cluster.member, {"paused": "" if cluster in self.paused else None})

    def kill_or_revive(self):
        if dead := [each for each in self.clusters if each.dead]:
            dead[0].dead = False
        else:
            self.troubled.add(cluster := self.cluster())
            cluster.die()

    def restart(self):
        self.process.close()
        self.process.enter_context(controller(self.w, f"--removal-delay={DELAY}", "--resync=10", show_log=False))

    def lose_a_rollout_record(self):
        self.w.api.delete(self.w.rollout_record(self.chance.choice(NAMES)), wait=False)

    def user_switches_a_generated_key(self):
        """By command, on the first cluster."""
        there, on = self.clusters[0], self.chance.random() < 0.6
        if not there.dead:
            self.w.enable(self.users_addon(values={"on": on}), via=there.kubeconfig)
            assert there.data(there.secret("keys")).get("key") == (self.oracles[there].key if on else None)

    def outsider_stores_data(self):
        """Only in what no delete is due for: a delete that is already on its way lies outside the promises."""
        cluster, slot = self.cluster(), self.chance.choice(SLOTS[2:])
        oracle, api = self.oracles[cluster], cluster.api
        if (live := oracle.wanted.get(slot)) is None or slot in oracle.relied_on:
            return
        oracle.check()
        self.totals[f"data in {slot}"] += 1
        if slot == "marked":
            api.patch(live, {"metadata": {"annotations": self.chance.choice(GITOPS_MARKS)}})
        elif slot == "secret":
            api.patch(live, {"stringData": {"mine": "precious"}})
        elif slot in CLASSES:
            _, user = cluster.class_and_user(slot)
            oracle.theirs.append(api.apply(user))
        elif slot == "set":
            oracle.theirs += [api.apply(cluster.claim(f"data-set-{number}")) for number in range(3)]
            oracle.scaled = api.patch(live, {"spec": {"replicas": 3}})
            return
        elif slot == "owner":
            data = self.chance.choice([cluster.deployment("owned", kind="StatefulSet"), cluster.claim("owned")])
            made = api.apply(owned_by(data, live), "operator")
            oracle.owners_of_data.add(live["metadata"]["uid"])
            if made["kind"] == "PersistentVolumeClaim":
                oracle.theirs.append(made)
            if "disabled" in self.states[cluster].values():
                return
        else:
            made = with_meta(
                owned_by(cluster.secret("operators"), live), annotations={"helm.sh/resource-policy": "keep"}
            )
            oracle.theirs.append(api.apply(made, "operator"))
            if "disabled" in self.states[cluster].values():
                return
            api.patch(live, {"metadata": {"finalizers": ["example.com/wipe"]}})
        oracle.relied_on[slot] = live

    def outsider_edits(self):
        cluster, slot = self.cluster(), self.chance.choice(SLOTS)
        if live := self.oracles[cluster].wanted.get(slot):
            self.oracles[cluster].check()
            cluster.api.patch(live, {"metadata": {"annotations": {"revision": "edited"}}})

    def step(self):
        weights = {
            self.move_an_object: 8,
            self.outsider_stores_data: 8,
            self.change_a_toggle: 4,
            self.flap_a_toggle: 2,
            self.publish_a_bad_revision: 2,
            self.break_or_mend_a_source: 2,
            self.pause_or_resume: 2,
            self.kill_or_revive: 2,
            self.outsider_edits: 2,
            self.lose_a_rollout_record: 0.5,
            self.user_switches_a_generated_key: 0.5,
            self.restart: 0.5,
            self.train.publish_a_release: 2,
            self.train.approve_a_stage: 3,
            self.train.rotate_a_secret: 1,
            self.train.roll_back: 0.7,
            self.train.close_the_window: 0.5,
        }
        (act,) = self.chance.choices(list(weights), list(weights.values()))
        self.totals.update([act.__name__, "steps"])
        act()
        time.sleep(self.chance.expovariate(1 / 0.15))

    # The beginning, and the moments at which the faults stop.

    def users_addon(self, **spec):
        return self.w.chart(GENERATING, self.w.config_map("users"), name="users", **spec)

    def begin(self, stack):
        w, (by_command, by_host, *_) = self.w, self.clusters
        for each in self.clusters:
            each.api.create(each.namespace(), each.crd("Database"))
        w.enable(self.users_addon(values={"on": True}), via=by_command.kubeconfig)
        self.oracles[by_command].key = by_command.data(by_command.secret("keys"))["key"]
        host = stack.enter_context(embedded(w, w.addon(w.config_map("users"), name="users"), identity="other"))
        host.shows(ManagedCluster("theirs", by_host.kubeconfig, states={"users": True}))
        host.reaches("theirs", "ready", "users")
        for each in (by_command, by_host):
            self.oracles[each].theirs.append(each.api.get(each.config_map("users")))
            toggle(w, each.member, "disabled", "users")
        put(w, w.addon(w.config_map("users"), name="users"))
        self.train.begin()
        self.fleet = self.put_fleet()
        stack.enter_context(self.process)
        self.restart()

    def converge(self):
        self.check()
        everywhere = self.chance.choice(NAMES)
        for cluster in self.clusters:
            cluster.dead = False
            self.w.api.label(cluster.member, {"paused": None})
            for name, state in self.states[cluster].items():
                if state is None or name == everywhere:
                    self.set_state(cluster, name, "enabled")
            if "disabled" in self.states[cluster].values():
                self.oracles[cluster].disown_claim()
        self.paused.clear()
        self.broken.clear()
        for name in NAMES:
            self.publish(name)
        self.train.open_the_window()
        # The first release has to be installed everywhere, since a first install waits for no stage.
        if self.totals["steps"]:
            self.train.publish()
        self.await_convergence()
        self.check()
        self.troubled.clear()
        for cluster, oracle in self.oracles.items():
            enabled = (slot for slot, owner in self.owners.items() if self.states[cluster].get(owner) == "enabled")
            oracle.wanted = {slot: oracle.live(slot) for slot in enabled}
        if self.chance.random() < 0.3 or not self.totals["steps"]:
            self.disable_everywhere_by_mistake(everywhere)

    def await_convergence(self):
        """A halt that lasts is approved, as its message asks: two addons can each wait for the other's rollout."""
        began = approved = time.monotonic()
        while difference := self.difference():
            assert time.monotonic() - began < 120, f"{difference}\n{self.statuses()}"
            if time.monotonic() - approved > 10:
                for each in self.w.api.get(self.fleet)["status"]["addons"]:
                    if each.get("rollout") == "halted":
                        self.totals["approvals"] += 1
                        self.w.cli("approve", "--fleet", "fleet", each["name"], "--yes")
                    elif self.waits_for_a_disabled_cluster(each["name"]):
                        self.totals["revisions that ended a wait"] += 1
                        self.publish(each["name"])
                approved = time.monotonic()
            time.sleep(0.8)

    def waits_for_a_disabled_cluster(self, name):
        """Toggles and Addons have separate watches, so a revision can be given to a cluster that was just disabled.

        By promise 16, that cluster keeps its place until `progressDeadline`, or until there is a new revision.
        """
        if name not in NAMES or not (stored := self.w.api.get(self.w.rollout_record(name))):
            return False
        in_progress = decoded(stored["data"]["rollout"])["since"]
        disabled = (each for each in self.clusters if self.states[each][name] == "disabled")
        return any(report_of(each.member)["metadata"]["name"] in in_progress for each in disabled)

    def difference(self):
        for oracle in self.oracles.values():
            oracle.finalize()
        of_the_train = self.train.unconverged()
        for number, (cluster, oracle) in enumerate(self.oracles.items()):
            if found := oracle.unconverged(self.owners, self.revisions, self.states[cluster]):
                return f"on c{number}, {found}"
        rollouts = {each.get("rollout") for each in self.w.api.get(self.fleet)["status"].get("addons", [{}])}
        return of_the_train if rollouts == {"complete"} else "a rollout is not complete"

    def statuses(self):
        """What is not ready, and why."""
        found = (self.fleet, self.train.fleet, *(report_of(each.member) for each in self.clusters))
        statuses = {each["metadata"]["name"]: self.w.api.get(each)["status"] for each in found}
        rows = ((name, each) for name, status in statuses.items() for each in status.get("addons", ()))
        return "\n".join(
            f"{name}: {each}"
            for name, each in rows
            if each["name"] != "users" and each.get("phase", each.get("rollout")) not in ("ready", "complete")
        )

    def disable_everywhere_by_mistake(self, name):
        anchors = [each.api.get(each.account(name)) for each in self.clusters]
        self.totals["mass edits"] += 1
        self.put_fleet(nowhere=name)
        eventually(lambda: self.holds_a_removal() or self.cascades(name) or not all(map(self.w.api.alive, anchors)))
        # Time for a delete that ignores the hold.
        time.sleep(1)
        self.put_fleet()
        assert all(map(self.w.api.alive, anchors)), "an edit of the Fleet removed an addon without an approval"
        eventually(lambda: not self.holds_a_removal())

    def cascades(self, name):
        """Where a claim blocks the removal on every cluster, none asks for it, so there is nothing to hold."""
        reports = (self.w.api.get(report_of(each.member))["status"]["addons"] for each in self.clusters)
        blocking = (each.get("blocking", ()) for addons in reports for each in addons if each["name"] == name)
        return all(any(each["reason"] == "cascade" for each in rows) for rows in blocking)

    def holds_a_removal(self):
        return any(each.get("held") for each in self.w.api.get(self.fleet)["status"]["addons"])

    def check(self):
        for oracle in self.oracles.values():
            oracle.check()
        reached, writes = {}, [each for each in self.w.requests() if each.write and each.code < 300]
        self.train.check(writes)
        for each in writes:
            self.totals[each.verb] += 1
            if each.resource == "jobs" and each.verb != "delete":
                reached.setdefault(each.name, set()).add(each.namespace)
        for job, namespaces in reached.items():
            # A cluster that was failing before its turn is no failure of the revision, so it lets one more go.
            allowed = IN_PROGRESS + len(self.troubled)
            assert len(namespaces) <= allowed, f"{job} reached {len(namespaces)} clusters"
            self.totals["bad revisions that reached a cluster"] += 1


@pytest.mark.timeout(900)
@pytest.mark.parametrize("number", range(HISTORIES))
def test_a_fleet_loses_nothing_and_converges(home, number):
    seed = int(os.environ.get("TEST_SEED") or (random.getrandbits(32) if LONG else 1))
    print(f"TEST_SEED={seed}")
    with virtual_fleet(home, CLUSTERS, a="enabled", b="enabled") as clusters, ExitStack() as stack:
        history = History(home, clusters, seed)
        history.begin(stack)
        history.converge()
        for step in range(1, STEPS + 1):
            history.step()
            if step % BETWEEN_CHECKS == 0:
                history.converge()
    for each in clusters:
        # The API server deletes five CRDs at a time, and one whose resource has a finalizer would keep its turn.
        if finalized := history.oracles[each].live("finalized"):
            each.api.patch(finalized, {"metadata": {"finalizers": None}})
        each.api.delete(each.crd("Database"), wait=False)
        each.api.delete(each.crd("Train"), wait=False)
        each.api.delete(each.namespace(), wait=False)
    print(f"totals: {dict(history.totals)}")
    assert history.totals["patch"] and history.totals["move_an_object"]
