"""Promise 17: whatever goes wrong in one addon is that addon's result, and the others are done."""

import json

import pytest
from aiohttp import web

from tests.support.bystanders import logged, repairs
from tests.support.controllers import controller, put, reaches
from tests.support.marks import long

NO_SUCH_HOME = "~charts/x"
ODDITIES = {
    "spec is text": {"spec": "text"},
    "a count is text": {"status": {"observedGeneration": 1, "updatedReplicas": "many"}},
}


def good(w):
    return w.addon(w.config_map(), name="good", state="enabled")


def at(w, path, kind="manifests"):
    return w.document({kind: {"chart" if kind == "helm" else "path": path}}, state="enabled")


def phases(result):
    return {each.name: each.phase for each in result}


def odd_deployments(w, proxy, oddity):
    """Installs an addon, whose Deployment then reads as well-formed JSON that no API server would give."""

    async def rule(call):
        if call.method != "GET" or not call.path.endswith("/deployments/server"):
            return None
        return web.json_response(json.loads((await call.forward()).body) | ODDITIES[oddity])

    addon = w.addon(w.deployment(), state="enabled")
    w.enable(addon)
    proxy.rule = rule
    return addon


@pytest.mark.parametrize("kind", ["manifests", "helm", "kustomize"])
def test_a_path_in_nobodys_home_fails_its_addon_alone(w, kind):
    addons = [at(w, NO_SUCH_HOME, kind), good(w)]
    for result in (w.call(lambda cluster: cluster.plan(addons)), w.reconcile(*addons)):
        assert (result["app"].phase, result["good"].changed) == ("failed", True)
        assert NO_SUCH_HOME in result["app"].message
    assert w.api.alive(w.config_map())


@pytest.mark.parametrize("name", ["loop", "x" * 300], ids=["a link to itself", "too long"])
def test_a_path_that_cannot_be_opened_fails_its_addon_alone(w, name):
    (w.folder / "loop").symlink_to("loop")
    result = w.reconcile(at(w, str(w.folder / name)), good(w))
    assert phases(result) == {"app": "failed", "good": "ready"}
    assert name[:100] in result["app"].message


def test_the_command_names_a_path_in_nobodys_home(w):
    done = w.cli("apply", "-f", w.save(at(w, NO_SUCH_HOME), good(w)))
    assert "Traceback" not in done.stderr
    assert (done.returncode, NO_SUCH_HOME in done.stdout) == (1, True)
    assert w.api.alive(w.config_map())


@pytest.mark.long
def test_the_controller_names_a_path_in_nobodys_home(home):
    w = home
    leaving = put(w, w.addon(w.account(), name="leaving", state="enabled"))
    with controller(w):
        reaches(w, leaving, "ready")
        assert NO_SUCH_HOME in reaches(w, put(w, at(w, NO_SUCH_HOME)), "failed")["message"]
        reaches(w, put(w, good(w)), "ready")
        repairs(w, w.account())


@pytest.mark.parametrize("status", [403, *long(401)])
def test_values_that_a_sibling_cannot_read_do_not_hold_up_a_removal(w, proxy, status):
    w.api.create(w.namespace(), w.secret("given", **{"values.yaml": "a: 1"}))
    sibling = w.chart(w.account(), name="sibling", valuesFrom=[{"secret": {"namespace": w.name, "name": "given"}}])
    addons = [sibling, w.addon(w.config_map())]
    assert w.reconcile(*addons, states={"sibling": True, "app": True}).ok

    async def refuse(call):
        return call.refuse(status) if call.path.endswith("/secrets/given") else None

    proxy.rule = refuse
    result = w.reconcile(*addons, states={"sibling": True, "app": False}, via=proxy.kubeconfig)
    assert phases(result) == {"sibling": "failed", "app": "removed"}
    assert str(status) in result["sibling"].message
    assert w.api.get(w.config_map()) is None and w.api.alive(w.account())


def test_a_passing_outage_of_a_siblings_values_deletes_nothing_that_it_would_take(w, proxy):
    w.api.create(w.namespace(), w.secret("given", **{"values.yaml": "a: 1"}))
    given = [{"secret": {"namespace": w.name, "name": "given"}}]
    addons = [w.chart(w.config_map(), name="sibling", valuesFrom=given), w.addon(w.config_map())]
    w.enable(addons[1])
    moving = w.api.get(w.config_map())

    async def refuse(call):
        return call.refuse(503) if call.path.endswith("/secrets/given") else None

    proxy.rule = refuse
    assert not w.reconcile(*addons, states={"sibling": True, "app": False}, via=proxy.kubeconfig).ok
    assert w.reconcile(*addons, states={"sibling": True, "app": False}).ok
    assert w.api.alive(moving)


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_unforeseen_error_is_one_addons_result(w, proxy, oddity):
    addons = [odd_deployments(w, proxy, oddity), good(w)]
    planned = w.call(lambda cluster: cluster.plan(addons), proxy.kubeconfig)
    assert phases(planned) == {"app": "failed", "good": "progressing"}
    assert phases(w.reconcile(*addons, via=proxy.kubeconfig)) == {"app": "failed", "good": "ready"}
    assert phases(w.call(lambda cluster: cluster.status(), proxy.kubeconfig)) == {"app": "failed", "good": "ready"}


def test_the_command_shows_no_traceback_for_an_unforeseen_error(w, proxy):
    file = w.save(odd_deployments(w, proxy, "spec is text"), good(w))
    w.kubeconfig = proxy.kubeconfig
    done = w.cli("apply", "-f", file, "-o", "json")
    assert "Traceback" not in done.stdout + done.stderr and 'File "' not in done.stdout + done.stderr
    assert done.returncode == 1
    assert [each["phase"] for each in json.loads(done.stdout)["addons"]] == ["failed", "ready"]


@pytest.mark.long
def test_the_controller_logs_an_unforeseen_error_and_goes_on(home, proxy):
    w = home
    addon = put(w, odd_deployments(w, proxy, "spec is text"))
    with controller(w, kubeconfig=proxy.kubeconfig, allow_errors=True) as running:
        reaches(w, addon, "failed")
        reaches(w, put(w, good(w)), "ready")
        assert any('"app"' in line for line in logged(running, "error"))
        proxy.rule = None
        reaches(w, addon, "ready", 60)
