"""Promise 12: a canary is planted everywhere, every kind of error is provoked, and nothing shows it."""

import base64
import json

import pytest

from addonctl.sandbox.process import free_port
from tests.support.api import eventually
from tests.support.controllers import VERSION, controller, put
from tests.support.fleets import join, over_secrets, reported
from tests.support.shapes import with_meta

CANARY = "Canary!7f3a-Zq9x"
# In base64 the text differs with its offset, so each of the three is looked for, without its ends.
FORMS = [CANARY, *(base64.b64encode(b"." * offset + CANARY.encode()).decode()[4:-4] for offset in range(3))]


LOOKED_UP = '(b64dec (lookup "v1" "Secret" .Release.Namespace "values").data.one)'


def shows(text):
    return [form for form in FORMS if form in text]


@pytest.fixture
def argv(w, monkeypatch):
    """A file with the command line of every run of Helm and Kustomize."""
    for name in ("helm", "kustomize"):
        w.wrap(monkeypatch, name, f'echo "$@" >> {w.folder}/argv')
    return w.folder / "argv"


def failing(w):
    """Addons that each fail in another way."""
    w.api.create(
        w.namespace(),
        w.secret("values", one=CANARY, doc=f"token: {CANARY}", bad=f"a: [{CANARY}", username="u", password=CANARY),
    )

    def taking(key, **more):
        return [{"secret": {"namespace": w.name, "name": "values", "key": key}, **more}]

    one, login = taking("one", targetPath="token"), {"namespace": w.name, "name": "values"}
    nowhere = f"127.0.0.1:{free_port()}"
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\n"
    for folder, text in {
        "yaml": f"kind: Secret\ndata: {{a: [{CANARY}\n",
        "plain": f"{CANARY}\n",
        "alias": f"a: *{CANARY}\n",
    }.items():
        (w.folder / f"{folder}.yaml").write_text(text)
    (w.folder / "overlay").mkdir()
    (w.folder / "overlay" / "kustomization.yaml").write_text("resources: [secret.yaml]\n")
    w.save(w.secret(password=CANARY) | {"metadata": {}}, name="overlay/secret.yaml")
    schema = w.chart(w.config_map(), name="schema", values={"token": CANARY})
    (w.folder / "schema" / "values.schema.json").write_text('{"properties": {"token": {"pattern": "^x$"}}}')
    return [
        schema,
        w.chart("{{ fail .Values.token }}", name="fails", values={"token": CANARY}),
        w.chart("{{ fail (b64enc .Values.token) }}", name="encoded", valuesFrom=one),
        w.chart('{{ fail (b64enc (print "u:" .Values.token)) }}', name="shifted", valuesFrom=one),
        w.chart(f"{{{{ fail {LOOKED_UP} }}}}", name="looked-up"),
        w.chart("{{ .Values.token.deeper }}", name="deeper", valuesFrom=taking("doc")),
        w.chart(head + "data: [{{ .Values.token }}\n", name="syntax", valuesFrom=one),
        w.chart("{{ .Values.token }}", name="bare", valuesFrom=one),
        w.chart(head + "  labels: {a: {{ quote .Values.token }}}\n", name="label", valuesFrom=one),
        w.chart(head + "binaryData: {a: {{ quote .Values.token }}}\n", name="binary", valuesFrom=one),
        w.chart(head + "immutable: {{ quote .Values.token }}\n", name="typed", valuesFrom=one),
        w.chart(head, name="unparsed", valuesFrom=taking("bad")),
        w.chart(head, name="scalar", valuesFrom=taking("one")),
        w.addon(w.make("v1", "Secret", "a", data={"a": CANARY}), name="base64"),
        w.addon(w.make("v1", "Secret", "b", stringData={"a": [CANARY]}), name="listed"),
        w.addon(
            w.secret("c", **{".dockerconfigjson": CANARY}) | {"type": "kubernetes.io/dockerconfigjson"}, name="docker"
        ),
        w.addon(with_meta(w.secret("d", password=CANARY), labels={"a b": "c"}) | {"immutable": CANARY}, name="quoted"),
        w.addon(
            w.secret("e", password=CANARY),
            name="patched",
            patches=[{"patch": f"kind: Secret\nstringData: {{a: {CANARY}}}"}],
        ),
        w.addon(
            w.secret("f", password=CANARY),
            name="tested",
            patches=[{"patch": "- {op: test, path: /stringData/password, value: x}", "target": {"kind": "Secret"}}],
        ),
        *(w.document({"manifests": {"path": f"{name}.yaml"}}, name) for name in ("yaml", "plain", "alias")),
        w.document({"kustomize": {"path": "overlay"}}, "overlay"),
        w.document({"helm": {"chart": "a", "repository": f"http://{nowhere}", "secretRef": login}}, "repository"),
        w.document({"helm": {"chart": f"oci://{nowhere}/a", "version": "1.0.0", "secretRef": login}}, "registry"),
        w.document(
            {"manifests": {"url": f"http://{nowhere}/a?key={CANARY}", "sha256": "0" * 64, "secretRef": login}}, "url"
        ),
    ]


def nothing_stored_shows_it(argv, private_home):
    assert not shows(argv.read_text())
    assert not [file for file in private_home.rglob("*") if file.is_file() and shows(file.read_text(errors="replace"))]


def test_no_error_of_the_cli_shows_it(w, argv, private_home):
    file = w.save(*(each | {"spec": each["spec"] | {"state": "enabled"}} for each in failing(w)))
    for command in ("plan", "apply"):
        done = w.cli(command, "-f", file, "--log-level=debug", "-o", "json")
        assert "DEBUG" in done.stderr and "Traceback" not in done.stderr
        assert not [each for each in json.loads(done.stdout)["addons"] if shows(json.dumps(each))]
        assert not shows(done.stderr)
    assert [each["name"] for each in json.loads(done.stdout)["addons"] if each["phase"] != "failed"] == []
    nothing_stored_shows_it(argv, private_home)


def test_no_diff_shows_it_not_even_as_an_old_value(w, argv, private_home):
    template = """
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {inline: {{ quote .Values.inline }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  url: {{ print "https://user:" .Values.token "@host" | quote }}
  auth: {{ print "u:" .Values.token | b64enc }}
  {{ .Values.key }}: {{ quote .Values.token }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: copy}
data: {inline: {{ quote .Values.inline }}}
"""
    source = [{"secret": {"namespace": w.name, "name": "credentials", "key": "password"}, "targetPath": "token"}]
    w.api.create(w.namespace())
    for number, value in enumerate(("harmless", CANARY, "rotated")):
        w.api.apply(w.secret(password=value))
        addon = w.chart(
            template, valuesFrom=source, values={"inline": f"{value}-inline", "key": f"k{number}"}, state="enabled"
        )
        planned = w.plan(addon)
        assert not number or sum(len(each.diff) for each in planned.resources) == 6
        assert not shows(json.dumps(planned.to_dict()) + repr(w.enable(addon)) + repr(w.status()))
    nothing_stored_shows_it(argv, private_home)


@pytest.mark.parametrize(
    "text",
    [
        f"users: [{{name: u, user: {{token: {CANARY}\n",
        json.dumps(
            {
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c"}}],
                "clusters": [{"name": "c", "cluster": {"server": f"https://u:{CANARY}@127.0.0.1:1"}}],
            }
        ),
        {"token": CANARY},
        {"token": f"{CANARY}\nmore"},
        {"token": [CANARY]},
        {"client-certificate-data": CANARY, "client-key-data": CANARY},
        {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "echo", "args": [CANARY]}},
    ],
)
def test_no_broken_kubeconfig_shows_it(w, text):
    config = json.loads(w.kubeconfig.read_text())
    config["users"][0]["user"] = text
    w.kubeconfig = w.folder / "kubeconfig"
    w.kubeconfig.write_text(text if isinstance(text, str) else json.dumps(config))
    done = w.cli("status", "--log-level=debug")
    assert done.returncode in (1, 2)
    assert "Traceback" not in done.stderr
    assert not shows(done.stdout + done.stderr)


def test_no_status_event_metric_or_log_of_the_controller_shows_it(home, argv, private_home):
    w = home
    addons = [put(w, each, state="enabled") for each in failing(w)]
    config = json.loads(w.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = CANARY
    cluster = join(w, "one", config, app="enabled")
    put(w, w.addon(w.config_map()))
    put(w, over_secrets(w, {"name": "app", "valuesFromCluster": {"all": "cluster"}}))
    with controller(w, "--log-level=debug") as running:
        eventually(lambda: all(w.api.get(each)["status"].get("phase") == "failed" for each in addons), 60)
        reported(w, cluster, "unreachable")
        assert not shows(running.get("/metrics").data.decode())
    statuses = [each["status"] for kind in ("Addon", "Fleet", "ClusterReport") for each in w.api.list(VERSION, kind)]
    assert not shows(json.dumps([statuses, w.api.list("v1", "Event", "default")]) + running.log.read_text())
    nothing_stored_shows_it(argv, private_home)


def test_no_diff_shows_what_a_chart_has_looked_up(w):
    w.api.create(w.namespace(), w.secret("values", one=CANARY))
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n"
    w.enable(w.chart(head + "data: {a: b}"))
    planned = w.plan(w.chart(head + f"data: {{a: {{{{ quote {LOOKED_UP} }}}} }}"))
    assert any(each.diff for each in planned.resources) and not shows(json.dumps(planned.to_dict()))


def test_no_result_shows_it_when_an_objects_status_quotes_it(w):
    w.api.create(w.namespace(), w.secret("values", one=CANARY))
    source = [{"secret": {"namespace": w.name, "name": "values", "key": "one"}, "targetPath": "token"}]
    addon = w.chart(w.custom(dsn="{{ .Values.token }}"), crds=[w.crd()], valuesFrom=source)
    w.enable(addon)
    stalled = {"type": "Stalled", "status": "True", "message": f"cannot connect to {CANARY}"}
    w.api.patch(w.custom(), {"status": {"conditions": [stalled]}})
    result = w.attempt(addon)
    assert "cannot connect to" in result.message and not shows(json.dumps(result.to_dict()))


def test_no_diff_of_a_hand_over_shows_what_the_sibling_wrote(w):
    w.api.create(w.namespace(), w.secret("values", one=CANARY))
    source = [{"secret": {"namespace": w.name, "name": "values", "key": "one"}, "targetPath": "token"}]
    w.enable(w.chart(w.config_map(key="{{ .Values.token }}"), name="giver", valuesFrom=source))
    addons = [
        w.addon(name="giver", state="disabled"),
        w.addon(w.config_map(key="plain"), name="taker", state="enabled"),
    ]
    planned = w.call(lambda cluster: cluster.plan(addons))["taker"]
    assert any(each.reason == "handover" and each.diff for each in planned.resources)
    assert not shows(json.dumps(planned.to_dict()))
