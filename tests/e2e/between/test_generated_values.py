"""Promise 15: a generated value outlives its field and its object, and those made together change together."""

import base64

import pytest
from cryptography import x509

from tests.support.api import eventually
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import over_secrets, report_of, reported
from tests.support.records import decoded, encoded
from tests.support.templates import REMEMBERING, SECRET
from tests.support.virtual import virtual_fleet

SWITCHED = """
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData:
  user: admin
  {{ if .Values.backup }}key: {{ randAlphaNum 24 | quote }}{{ end }}
"""
SIGNED = """
{{- $ca := genCA "ca" 30 }}{{ $cert := genSignedCert "server" nil nil 30 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {tls.crt: {{ b64enc $cert.Cert }}, tls.key: {{ b64enc $cert.Key }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }}-hook}
webhooks:
  - name: hook.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {caBundle: {{ b64enc $ca.Cert }}, service: {namespace: {{ .Release.Namespace }}, name: server}}
"""


def assert_signed_by_the_bundle(w):
    bundle = base64.b64decode(w.api.get(w.webhook())["webhooks"][0]["clientConfig"]["caBundle"])
    certificate = x509.load_pem_x509_certificate(w.data(w.secret("tls"))["tls.crt"].encode())
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(bundle))


def forget_generated_values(w):
    """As an inventory is that an earlier release has written."""
    stored = decoded(w.api.get(w.inventory())["data"]["inventory"])
    del stored["generated"]
    data = encoded(stored)
    w.api.patch(w.inventory(), {"data": {"inventory": data}})


def test_a_generated_key_comes_back_with_its_field(w, private_home):
    w.enable(w.chart(SWITCHED, values={"backup": True}))
    key = w.data(w.secret("keys"))["key"]
    w.enable(w.chart(SWITCHED))
    assert "key" not in w.data(w.secret("keys"))
    shown = w.cli("plan", "-f", w.save(w.chart(SWITCHED, values={"backup": True}, state="enabled")), "--full-diff")
    w.enable(w.chart(SWITCHED, values={"backup": True}))
    assert w.data(w.secret("keys"))["key"] == key
    texts = [shown.stdout.encode(), *(each.read_bytes() for each in private_home.rglob("*") if each.is_file())]
    assert not [text for text in texts if key.encode() in text or base64.b64encode(key.encode()) in text]


def test_a_certificate_and_its_ca_bundle_match_after_disabling_and_enabling(w):
    addon = w.chart(SIGNED)
    w.enable(addon)
    before = w.data(w.secret("tls"))
    w.disable(addon)
    assert not w.enable(addon).warnings
    assert w.data(w.secret("tls")) == before
    assert_signed_by_the_bundle(w)


def test_a_certificate_whose_authority_was_never_stored_is_renewed_with_it(w):
    addon = w.chart(SIGNED)
    w.enable(addon)
    w.disable(addon)
    forget_generated_values(w)
    w.enable(addon)
    assert_signed_by_the_bundle(w)
    assert not w.settles(addon).warnings


def test_a_certificate_that_a_user_put_in_is_never_renewed_unasked(w):
    w.enable(w.chart(SIGNED.replace('"server" nil', '"the-users" nil')))
    addon, theirs = w.chart(SIGNED), w.data(w.secret("tls"))
    w.disable(addon)
    forget_generated_values(w)
    w.enable(addon)
    assert w.data(w.secret("tls")) == theirs
    assert "do not match each other" in w.settles(addon).warnings[0]


def test_renewing_a_certificate_renews_its_ca_bundle(w):
    addon = w.chart(SIGNED)
    w.enable(addon)
    before = w.data(w.secret("tls"))
    w.enable(addon, regenerate=["Secret/tls"])
    assert w.data(w.secret("tls")) != before
    assert_signed_by_the_bundle(w)


@pytest.mark.parametrize(
    "template", [pytest.param(SECRET, id="random"), pytest.param(REMEMBERING, id="lookup", marks=pytest.mark.long)]
)
def test_an_annotation_renews_a_value_once(home, template):
    w = home
    addon = put(w, w.chart(template), state="enabled")

    def key():
        return w.data(w.secret("keys"))["key"]

    with controller(w):
        reaches(w, addon, "ready")
        for request in ("Secret/keys@1", f"Secret/{w.name}/keys@2"):
            before = key()
            w.api.patch(addon, {"metadata": {"annotations": {"addonctl.dev/regenerate": request}}})
            eventually(lambda before=before: key() != before)
    renewed = key()
    with controller(w, "--resync=0.3") as running:
        eventually(lambda: running.metric("addonctl_reconcile_total", result="ready") > 1)
    assert key() == renewed


@pytest.mark.long
def test_an_annotation_on_a_report_renews_that_clusters_value_alone(home):
    w = home
    put(w, w.chart(SECRET))
    put(w, over_secrets(w))
    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w):

        def keys():
            return [each.data(each.secret("keys"))["key"] for each in clusters]

        for each in clusters:
            reported(w, each.member, "ready")
        before, notes = keys(), {"regenerate.addonctl.dev/app": "Secret/keys"}
        w.api.patch(report_of(clusters[0].member), {"metadata": {"annotations": notes}})
        eventually(lambda: keys()[0] != before[0])
        assert keys()[1] == before[1]
