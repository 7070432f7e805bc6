"""Which values `import` keeps back, with charts that Helm renders."""

import pytest

from addonctl.engine.values import merged
from addonctl.importing import kustomize, repeatable, secret_values
from addonctl.importing.secret_values import Verdict
from addonctl.model.redaction import Redactor
from addonctl.sources.programs import Programs
from addonctl.sources.render.helm import Release

PLAIN = {"replicas": 3, "on": True, "image": {"tag": "v1.2.3"}}
SETTINGS = '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "{{ semver .Values.image.tag }}"}}'


async def split(expression, given, known=(), installed=()):
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: {{ " + expression + " | quote }} } }"
    files = {
        "Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
        "values.schema.json": '{"properties": {"replicas": {"enum": [3]}}}',
        "templates/secret.yaml": secret,
        "templates/settings.yaml": SETTINGS,
    }
    chart = repeatable.archive({name: text.encode() for name, text in files.items()})
    render, values = repeatable.Renderer(Programs(), chart, Release("a", "a", {}, "1.34")).render, PLAIN | given
    found = secret_values.split(
        values, await secret_values.judge(values, await render(values), render, known, installed)
    )
    assert merged(*found) == values
    return found


@pytest.mark.parametrize(
    ("expression", "given"),
    [
        ('print (htpasswd "me" .Values.a) (randAlphaNum 8) (genCA "a" 1).Key (now | date "2006")', {"a": "hunter2"}),
        *(
            pytest.param(*each, marks=pytest.mark.long)
            for each in [
                ('index (splitList ":" .Values.a) 1 | sha1sum', {"a": "me:hunter2:host"}),
                ("toJson .Values.a | b32enc", {"a": {"word-as-a-key": True, "pin": 7}}),
                ("(last .Values.a).b | upper", {"a": [{"b": "first"}, {"b": "hunter2"}]}),
                ("tpl .Values.a . | sha1sum", {"a": '{{ "hunter2" }}'}),
            ]
        ),
    ],
)
async def test_a_value_that_reaches_a_secret_in_any_form_is_kept_back_and_no_other(programs, expression, given):
    assert await split(expression, given) == (PLAIN, given)


async def test_a_secret_is_kept_back_in_other_values_too(programs):
    given = {
        "a": "hunter2",
        "args": ["--login=me:hunter2"],
        "adminPassword": "not-in-a-secret",
        "url": "https://me:word@example.com",
        "copy": "is from-a-secret",
        "once": "as-installed",
    }
    installed = [{"kind": "Secret", "stringData": {"a": "word=as-installed"}}]
    assert await split(".Values.a", given, ["from-a-secret"], installed) == (PLAIN, given)


@pytest.mark.parametrize("expression", ['fail "no"', 'tpl "{{ randAlpha 20 }}" .'])
async def test_nothing_is_printed_if_renders_cannot_be_compared(programs, expression):
    assert await split(expression, {"a": "hunter2"}) == ({}, PLAIN | {"a": "hunter2"})


async def test_what_the_last_render_has_not_cleared_is_kept_back(programs, monkeypatch):
    monkeypatch.setattr(secret_values, "MOST_RENDERS", 2)
    public, _ = await split(".Values.a | sha1sum", {"b": "harmless", "a": "hunter2"})
    assert public == {"replicas": 3, "on": True}


def test_a_list_goes_whole_and_empty_values_survive():
    values = {"list": [1, 2], "a": {"empty": {}, "none": None, "b": 1}}
    verdict = Verdict(frozenset({("list", 0), ("a", "empty"), ("a", "none")}))
    assert secret_values.split(values, verdict) == ({"a": {"empty": {}, "none": None}}, {"list": [1, 2], "a": {"b": 1}})


@pytest.mark.long
async def test_a_token_that_is_the_key_of_a_map_of_settings_is_kept_back(programs):
    given = {"a": {"sk-live-123": {"role": "admin"}}}
    assert await split("keys .Values.a | first", given) == (PLAIN, given)


def test_a_patch_with_a_password_in_a_url_is_kept_back():
    def patch(url):
        return {"patch": f"- {{op: add, path: /spec/url, value: '{url}'}}", "target": {"kind": "Deployment"}}

    assert kustomize.may_hold_a_secret(patch("postgres://app:hunter2@db"), Redactor())
    assert not kustomize.may_hold_a_secret(patch("postgres://db:5432"), Redactor())
