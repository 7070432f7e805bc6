"""Promise 16: a bad revision stays on the clusters that it has reached."""

import time

import pytest

from tests.support.api import eventually
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import join, over_secrets, report_of, reported, toggle
from tests.support.marks import long
from tests.support.shapes import simulated

pytestmark = pytest.mark.xdist_group("far")


def has_note(name):
    return f'has(cluster.metadata.annotations) && "{name}" in cluster.metadata.annotations'


def two_clusters(w, first, second):
    clusters = [join(w, name, each, app="enabled") for name, each in (("c0", first), ("c1", second))]
    put(w, w.addon(w.config_map(key="good")))
    document = over_secrets(w, rollout={"maxInProgress": 1, "maxFailures": 1})
    document["spec"]["clusters"] |= {"paused": has_note("paused"), "ready": f"!({has_note('unready')})"}
    return clusters[0], put(w, document)


def stays_halted(w, document, spared):
    time.sleep(1)
    assert reaches(w, document, "halted")["addons"][0]["failed"] == [f"{w.name}.c0"]
    assert spared.api.get(w.config_map())["data"] == {"key": "good"}


@pytest.mark.parametrize("how", ["paused", *long("unmanaged", "unready", "deselected")])
def test_a_halt_outlasts_the_failed_clusters_leaving(home, far, how):
    w = home
    failing, document = two_clusters(w, far[0].kubeconfig, far[1].kubeconfig)
    with controller(w):
        eventually(lambda: reaches(w, document, "ready")["ready"] == 2)
        put(w, w.addon(w.config_map(key="bad"), simulated(w.job(), "fail")))
        reaches(w, document, "halted")
        if how == "deselected":
            w.api.label(failing, {"addonctl.dev/cluster": None})
            eventually(lambda: w.api.get(report_of(failing)) is None)
        else:
            toggle(w, failing, None) if how == "unmanaged" else w.api.patch(
                failing, {"metadata": {"annotations": {how: ""}}}
            )
            reported(w, failing, how)
        stays_halted(w, document, far[1])
    with controller(w):
        stays_halted(w, document, far[1])


def test_a_revision_that_cuts_its_cluster_off_reaches_no_other(home, far, proxy):
    w, cut = home, []

    async def dies_of_it(call):
        if b"cuts-off" in call.body and "configmaps" in call.path:
            cut.append(call)
        return call.cut() if cut else None

    proxy.rule = dies_of_it
    failing, document = two_clusters(w, proxy.kubeconfig, far[1].kubeconfig)
    with controller(w):
        eventually(lambda: reaches(w, document, "ready")["ready"] == 2)
        put(w, w.addon(w.config_map(key="cuts-off")))
        reported(w, failing, "unreachable")
        stays_halted(w, document, far[1])
