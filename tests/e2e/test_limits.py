"""Limits that need a cluster, inventories that cannot be trusted, and text that looks like something else."""

import base64
import gzip
import json
import secrets

import psutil
import pytest

from addonctl.model import limits
from tests.support.world import row


def test_a_render_that_takes_too_long_is_stopped(w, monkeypatch):
    monkeypatch.setattr(limits, "RENDER_SECONDS", 1)
    result = w.attempt(w.chart('{{ range until 9999 }}{{ $_ := genPrivateKey "rsa" }}{{ end }}'))
    assert "past the limit of 1s" in result.message
    assert not [each for each in psutil.Process().children() if each.name() == "helm"]


def test_a_chart_past_a_limit_is_refused_without_waiting_for_helm(w, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_BYTES", 10)
    w.wrap(monkeypatch, "helm", "sleep 300")
    assert "over the limits for a chart" in w.attempt(w.chart(w.config_map())).message
    assert not [each for each in psutil.Process().children() if each.name() == "helm"]
    assert w.writes() == []


def test_an_inventory_near_a_secrets_size_is_refused_before_the_first_write(w):
    result = w.plan(addon := w.addon(*(w.config_map(secrets.token_hex(120)) for _ in range(6000))))
    assert "Split the addon" in result.message
    assert "Split the addon" in w.attempt(addon).message
    assert w.writes() == []


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda data: data[:-20], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: gzip.compress(b"[]"), "damaged"),
        (lambda data: gzip.compress(gzip.decompress(data).replace(b'"origin":"created"', b'"origin":7')), "damaged"),
        (lambda data: gzip.compress(gzip.decompress(data).replace(b'"addon":"app"', b'"addon":"b"')), "another addon"),
        (lambda data: gzip.compress(gzip.decompress(data).replace(b'"format":1', b'"format":2')), "newer"),
    ],
)
def test_a_damaged_or_newer_inventory_is_refused(w, spoil, said):
    addon = w.addon(w.config_map())
    w.enable(addon)
    data = base64.b64decode(w.api.get(w.inventory())["data"]["inventory"])
    w.api.patch(w.inventory(), {"data": {"inventory": base64.b64encode(spoil(data)).decode()}})
    w.writes()
    for result in (
        w.attempt(addon),
        w.attempt(addon, "disabled"),
        w.status(),
        w.call(lambda cluster: cluster.release("app"))["app"],
    ):
        assert result.phase == "failed"
        assert said in result.message
    assert w.writes() == []


def test_names_and_values_that_look_like_flags_paths_or_selectors_stay_text(w, monkeypatch):
    odd = ["--set=a=b", "$(touch x)", "a,b!=c", "?watch=true#x", "[red]", "{{ . }}"]
    roles = [w.cluster_role(name) for name in odd[:-1]]
    echo = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {all: {{ toJson .Values | quote }}}\n"
    w.chart_folder(echo, *roles, folder="--help; x")
    monkeypatch.chdir(w.folder)
    addon = w.document({"helm": {"chart": "--help; x"}}, values=dict(zip(odd, odd, strict=True)))
    w.enable(addon)
    assert json.loads(w.api.get(w.config_map())["data"]["all"]) == addon["spec"]["values"]
    w.settles(addon)
    w.disable(addon)
    assert {name for _, what, name in w.writes() if what == "clusterroles"} == {
        each["metadata"]["name"] for each in roles
    }
    assert row(w.plan(addon), roles[3]) == "create"
