"""kubectl's rules for finding a cluster, and expressions over data that is odd."""

import json
import os

import pytest

from addonctl import AddonctlError, InvalidInput
from addonctl.kube import kubeconfig
from addonctl.model import expressions


def config(name, current=True, **user):
    return {
        "current-context": name if current else "",
        "contexts": [{"name": name, "context": {"cluster": name, "user": "shared"}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"}}],
        "users": [{"name": "shared", "user": user or {"token": name}}],
    }


def test_among_several_files_the_first_to_set_a_name_wins(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name).write_text(json.dumps(config(name, current=name != "a", tokenFile=f"{name}.token")))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("absent", *"abc")))
    access = kubeconfig.resolve(None, None)
    assert (access.host, access.user) == ("b.invalid", {"tokenFile": str(tmp_path / "a.token")})
    assert kubeconfig.resolve(None, "c").host == kubeconfig.resolve(tmp_path / "c", None).host == "c.invalid"


def test_with_no_kubeconfig_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    monkeypatch.setattr(kubeconfig, "_SERVICE_ACCOUNT", tmp_path)
    with pytest.raises(AddonctlError, match="no kubeconfig"):
        kubeconfig.resolve(None, None)
    (tmp_path / "token").touch()
    access = kubeconfig.resolve(None, None)
    assert (access.server, access.in_cluster) == ("https://[::1]:6443", True)


@pytest.mark.parametrize(
    "user", [{"client-key": "/a"}, {"token": {"a": "b"}}, {"exec": {"command": "a"}}, {"exec": "a"}, {"new": "a"}]
)
def test_an_untrusted_kubeconfig_holds_only_what_is_listed(user):
    assert kubeconfig.untrusted(config("a"), "it").user == {"token": "a"}
    with pytest.raises(InvalidInput):
        kubeconfig.untrusted(config("a", **user), "it")


@pytest.mark.parametrize("value", [2**70, -(2**63) - 1, "\ud800", {"\ud800": 1}, [None], 1e308])
@pytest.mark.parametrize("expression", ["cluster.value", "cluster.value + 1", "cluster", "string(cluster.value)"])
def test_odd_data_gives_a_value_or_an_error_of_ours(value, expression):
    try:
        assert expressions.evaluate(expression, {"cluster": {"value": value}}) is not None
    except InvalidInput as error:
        assert expression in str(error)


def test_a_quoted_false_does_not_turn_verification_off():
    given = config("a")
    given["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = "false"
    with pytest.raises(InvalidInput, match="without quotes"):
        kubeconfig.untrusted(given, "it")
