"""Only what is random is frozen."""

import bcrypt
import pytest

from tests.support.templates import SECRET

UNORDERED = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      containers:
        - name: main
          image: server
          env:
            {{- range keys .Values.env }}
            - {name: {{ . }}, value: {{ get $.Values.env . | quote }}}
            {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {names: {{ keys .Values.env | join "," | quote }}}
"""
HASHED = """
{{- $password := .Values.password | default (randAlphaNum 16) }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ quote $password }}}
---
apiVersion: v1
kind: Secret
metadata: {name: hashes}
stringData: {htpasswd: {{ htpasswd (.Values.user | default "admin") $password | quote }}}
"""
SIGNED = """
{{- $cert := genSelfSignedCert "server" nil .Values.hosts 30 }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {tls.crt: {{ b64enc $cert.Cert }}}
"""


@pytest.mark.parametrize("count", [2, 12])
def test_values_arrive_in_a_list_of_random_order_and_order_alone_is_no_change(w, count):
    def addon(value):
        return w.chart(UNORDERED, w.account(), values={"env": {f"V{number}": value for number in range(count)}})

    w.enable(addon("old"))
    result = w.enable(addon("new"))
    assert not result.warnings and not any(each.frozen for each in result.resources)
    (container,) = w.api.get(w.deployment())["spec"]["template"]["spec"]["containers"]
    assert [each["value"] for each in container["env"]] == ["new"] * count
    for _ in range(3):
        # The drift brings a new render.
        w.api.delete(w.account())
        w.writes()
        w.enable(addon("new"))
        assert [name for _, _, name in w.object_writes()] == ["runner"]


def login(w):
    user, _, hashed = w.data(w.secret("hashes"))["htpasswd"].partition(":")
    password = w.data(w.secret("login"))["password"]
    assert bcrypt.checkpw(password.encode(), hashed.encode())
    return user, password, hashed


def test_a_salted_hash_follows_its_password_and_nothing_else(w):
    w.enable(w.chart(HASHED, values={"password": "first"}))
    first = login(w)
    assert not w.enable(w.chart(HASHED, values={"password": "first", "user": "root"})).warnings
    assert login(w) == ("root", *first[1:])
    addon = w.chart(HASHED, values={"password": "second"})
    assert not w.enable(addon).warnings
    assert login(w)[:2] == ("admin", "second")
    w.settles(addon)


def test_the_hash_of_a_generated_password_stays_and_is_renewed_with_it(w):
    w.enable(w.chart(HASHED))
    first, addon = login(w), w.chart(HASHED, values={"other": 1})
    w.enable(addon)
    assert login(w) == first
    w.enable(addon, regenerate=["Secret/login"])
    assert login(w)[1] != first[1]


def test_a_change_beside_a_generated_value_gets_no_warning(w):
    w.enable(w.chart(SECRET))
    assert not w.enable(w.chart(SECRET, values={"user": "other"})).warnings


def test_a_kept_certificate_that_lacks_a_new_host_gets_a_lasting_warning(w):
    w.enable(w.chart(SIGNED, values={"hosts": ["a.example"]}))
    addon = w.chart(SIGNED, values={"hosts": ["a.example", "b.example"]})
    for result in (w.enable(addon), w.settles(addon)):
        assert "lacks b.example" in result.warnings[0]
    w.enable(addon, regenerate=["Secret/tls"])
    assert not w.settles(addon).warnings
