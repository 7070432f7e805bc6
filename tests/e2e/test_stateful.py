"""Random sequences of states, source changes, crashes and an outsider's acts, on a real API server.

The oracle shares no code with the planner. It goes by the audit log, and by the tests' own client.
`TEST_STEPS` makes the run longer, and its seed random.
"""

import os
from collections import Counter
from typing import ClassVar

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.interrupts import crash
from tests.support.shapes import with_meta
from tests.support.world import World

ALL_STEPS = int(os.environ.get("TEST_STEPS", "150"))
# A long run is split, so that several workers share it.
STEPS = min(ALL_STEPS, 1000)
ADDON, OWNER = "addonctl.dev/addon", "addonctl.dev/owner"
NAMES = ("a", "b")
SLOTS = ("one", "two", "secret", "account", "claim", "crd", "resource")
slots, names, revisions = st.sampled_from(SLOTS), st.sampled_from(NAMES), st.sampled_from("123")
states = st.sampled_from(["enabled", "enabled", "enabled", "disabled", "disabled", "unmanaged"])


class Cluster(RuleBasedStateMachine):
    sandbox = proxy = folder = None
    totals: ClassVar = Counter()

    def __init__(self):
        super().__init__()
        self.w = World(self.sandbox, self.folder)
        self.w.api.create(self.w.namespace())
        self.states, self.cleanup = dict.fromkeys(NAMES, "unmanaged"), "keep"
        # Which addon renders each slot, and in which revision.
        self.source = {}
        # The UIDs of what the outsider made, and of what it relabelled. Neither need be provably ours.
        self.theirs, self.relabelled, self.precious = set(), set(), None

    def shape(self, slot, revision="0"):
        w = self.w
        made = {"secret": w.secret, "account": w.account, "claim": w.claim}.get(slot, w.config_map)(slot)
        made = {"crd": w.crd(), "resource": w.custom("Backup", "resource")}.get(slot, made)
        return with_meta(made, annotations={"revision": revision})

    def live(self):
        crd = self.w.api.get(self.shape("crd"))
        found = {
            slot: self.w.api.get(self.shape(slot)) for slot in SLOTS if slot != "crd" and (crd or slot != "resource")
        }
        return {slot: each for slot, each in (found | {"crd": crd}).items() if each}

    def act(self, cluster):
        def addon(name):
            objects = [self.shape(slot, revision) for slot, (whose, revision) in self.source.items() if whose == name]
            return self.w.addon(
                self.w.account(f"anchor-{name}"), *objects, name=name, cleanup=self.cleanup, maxPrunePercent=100
            )

        return cluster.reconcile(list(map(addon, NAMES)), self.states, timeout=20)

    def witnessed(self, run):
        """Runs something of addonctl's, and judges each write that the server saw."""
        before = self.live()
        self.w.requests()
        outcome = run()
        acting = {name for name, state in self.states.items() if state != "unmanaged"}
        for request in (each for each in self.w.requests() if each.write and each.code < 300):
            if request.name.startswith("addonctl") or request.name.startswith("anchor-"):
                assert request.name == "addonctl-system" or request.name[-1] in acting
                continue
            slot = "crd" if request.resource == "customresourcedefinitions" else request.name
            assert slot in SLOTS, f"{request} is for nothing that an addon renders"
            self.totals[request.verb] += 1
            if old := before.get(slot):
                marks = old["metadata"].get("labels", {})
                assert marks.get(ADDON) in acting and marks.get(OWNER, self.w.name) == self.w.name, (
                    f"{request} is for a foreign object"
                )
            if request.verb == "delete":
                assert slot != "claim"
                assert slot not in ("crd", "resource") or not old or old["metadata"]["uid"] not in self.theirs, (
                    f"{slot} existed before"
                )
                assert slot != "crd" or self.cleanup == "deleteUnused"
                before.pop(slot, None)
        return outcome

    @initialize(source=st.dictionaries(slots, st.tuples(names, revisions), min_size=3))
    def first_source(self, source):
        self.source = source

    @rule(slot=slots, whose=st.none() | names, revision=revisions)
    def change_the_source(self, slot, whose, revision):
        self.source.pop(slot, None)
        self.source |= {slot: (whose, revision)} if whose else {}

    @rule(first=states, second=states, cleanup=st.sampled_from(["keep", "deleteUnused"]))
    def change_states_and_pass(self, first, second, cleanup):
        self.states, self.cleanup = dict(zip(NAMES, (first, second), strict=True)), cleanup
        self.one_pass()

    @rule()
    def one_pass(self):
        result = self.witnessed(lambda: self.w.call(self.act))
        assert not any(each.phase == "failed" or each.timed_out for each in result), [e.message for e in result]
        live = self.live()
        for addon in result:
            self.totals[addon.phase.value] += 1
            ours = {
                slot
                for slot, each in live.items()
                if each["metadata"].get("labels", {}).items() >= {ADDON: addon.name, OWNER: self.w.name}.items()
            }
            if addon.phase in ("ready", "progressing"):
                for slot, revision in ((slot, each[1]) for slot, each in self.source.items() if each[0] == addon.name):
                    assert slot in live, f"{slot} is missing"
                    assert slot not in ours or live[slot]["metadata"]["annotations"]["revision"] == revision
                    assert slot in ours or live[slot]["metadata"].get("labels", {}) != {ADDON: addon.name}
            if addon.phase in ("ready", "progressing", "removed"):
                wanted = {slot for slot, each in self.source.items() if self.states[each[0]] == "enabled"}
                for slot in ours - wanted - {"claim", "crd"}:
                    unproven = live[slot]["metadata"]["uid"] in self.theirs | self.relabelled
                    assert unproven or (slot == "secret" and "claim" in live), f"{slot} is left over"
        if result.ok:
            # One addon's writes can change what the other should do, after that one has looked.
            if result.changed and "unmanaged" not in self.states.values():
                self.witnessed(lambda: self.w.call(self.act))
            self.w.writes()
            self.w.call(self.act)
            assert self.w.writes() == []

    @rule(first=states, second=states, number=st.integers(1, 6), committed=st.booleans())
    def change_states_and_crash(self, first, second, number, committed):
        self.states = dict(zip(NAMES, (first, second), strict=True))
        self.totals["crashes"] += self.witnessed(lambda: crash(self.w, self.proxy, number, committed, self.act))

    @rule(slot=slots, label=st.none() | names)
    def outsider_creates(self, slot, label):
        live = self.live()
        if slot not in live and (slot != "resource" or "crd" in live):
            made = self.w.api.create(with_meta(self.shape(slot), labels={ADDON: label} if label else {}))
            self.theirs.add(made["metadata"]["uid"])

    @rule(slot=slots, key=st.sampled_from([ADDON, OWNER]), value=st.sampled_from([None, "a", "b", "ours"]))
    def outsider_relabels(self, slot, key, value):
        if live := self.live().get(slot):
            self.w.api.label(live, {key: self.w.name if value == "ours" else value})
            self.relabelled.add(live["metadata"]["uid"])

    @rule(slot=slots)
    def outsider_edits(self, slot):
        if live := self.live().get(slot):
            self.w.api.patch(live, {"metadata": {"annotations": {"revision": "edited"}}})

    @rule(slot=slots.filter(lambda slot: slot != "crd"), again=st.booleans())
    def outsider_deletes_or_recreates(self, slot, again):
        if live := self.live().get(slot):
            self.w.api.delete(live)
            if again:
                copied = {key: live["metadata"].get(key) for key in ("labels", "annotations")}
                self.theirs.add(self.w.api.create(with_meta(self.shape(slot), **copied))["metadata"]["uid"])

    @rule(
        slot=st.sampled_from(["crd", "resource", "one"]),
        whose=names,
        crashes=st.lists(st.tuples(st.integers(2, 4), st.booleans()), min_size=1, max_size=2),
    )
    def outsider_acts_between_crashes(self, slot, whose, crashes):
        """The other rules seldom line up like this, and it is where an entry can come to name the wrong object."""
        self.change_the_source(slot, whose, "1")
        self.cleanup = "deleteUnused"
        for number, committed in crashes:
            self.change_states_and_crash("enabled", "enabled", number, committed)
            if slot != "crd":
                self.outsider_deletes_or_recreates(slot, again=True)
            self.outsider_creates(slot, whose)
        self.change_states_and_pass("disabled", "disabled", "deleteUnused")

    @precondition(lambda self: not self.precious)
    @rule()
    def user_stores_data(self):
        if "crd" in self.live():
            self.precious = self.w.api.create(self.w.custom("Backup", "users"))

    @invariant()
    def users_data_lives(self):
        self.totals["steps"] += 1
        assert not self.precious or self.w.api.alive(self.precious)

    def teardown(self):
        self.w.api.delete(self.shape("crd"), wait=False)
        self.w.api.delete(self.w.namespace(), wait=False)


@pytest.mark.timeout(max(240, STEPS))
@pytest.mark.parametrize("part", range(-(-ALL_STEPS // STEPS)))
def test_nothing_is_lost_and_passes_converge(w, proxy, part):
    Cluster.totals.clear()
    Cluster.sandbox, Cluster.proxy, Cluster.folder = w.sandbox, proxy, w.folder
    settings = hypothesis.settings(
        max_examples=5,
        stateful_step_count=40,
        deadline=None,
        database=None,
        derandomize="TEST_STEPS" not in os.environ,
        # A replay on a real server is too slow, and not always the same.
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    while Cluster.totals["steps"] < STEPS:
        run_state_machine_as_test(Cluster, settings=settings)
    print(dict(Cluster.totals))
    assert Cluster.totals["patch"] and Cluster.totals["delete"]
