"""planner/objects/images.py."""

import pytest

from addonctl.model.source import ImageRule
from addonctl.planner.objects import images
from tests.support.scenes import Scene, body, s
from tests.support.shapes import Shapes

DIGEST = f"@sha256:{'a' * 64}"
PAIRS = {"docker.io": "m.example/hub", "docker.io/bitnami/": "m.example/old", "ghcr.io/a/app": "m.example/app"}
RULES = [ImageRule.model_validate({"from": a, "to": b}) for a, b in (PAIRS | {"r.example": "r.example/cache"}).items()]


@pytest.mark.parametrize(
    ("image", "mirrored"),
    [
        ("nginx", "m.example/hub/library/nginx"),
        (f"nginx:1{DIGEST}", f"m.example/hub/library/nginx:1{DIGEST}"),
        ("index.docker.io/nginx:1", "m.example/hub/library/nginx:1"),
        ("bitnami/redis:7", "m.example/old/redis:7"),
        ("bitnamilegacy/redis:7", "m.example/hub/bitnamilegacy/redis:7"),
        ("ghcr.io/a/app:1", "m.example/app:1"),
        ("r.example/a", "r.example/cache/a"),
        *((each, each) for each in ("ghcr.io/a/apple:1", "docker.io.evil/a", "localhost:5000/a", "r.example:5000/a")),
        ("r.example/cache/a", "r.example/cache/a"),
    ],
)
def test_the_longest_prefix_of_whole_parts_wins(image, mirrored):
    assert images.mirrored(image, RULES) == mirrored


def test_pod_templates_of_every_kind_are_rewritten():
    pod = {key: [{"image": "a"}] for key in ("containers", "initContainers", "ephemeralContainers")}
    pod["volumes"] = [{"image": {"reference": "a"}}, {"emptyDir": {}}]
    resource = Shapes("shop").custom("Workflow", "w", steps=[{"jobTemplate": {"template": {"spec": pod}}}])
    found = [image for _, image in images.in_pod_templates(images.rewritten(resource, RULES))]
    assert found == ["m.example/hub/library/a"] * 4 and pod["containers"] == [{"image": "a"}]


@pytest.mark.parametrize(
    ("container", "found"),
    [
        ({"args": ["--reloader=quay.io/a/b:v1", "--image", "busybox:1"]}, ["quay.io/a/b:v1", "busybox:1"]),
        ({"env": [{"name": "AGENT_IMAGE", "value": "agent:2"}, {"name": "DB", "value": "postgres:5432"}]}, ["agent:2"]),
        ({"args": ["https://docker.io/a/b:1", "--group=system:masters", "example.com/label", "/var/a:ro"]}, []),
    ],
)
def test_images_are_found_in_arguments_and_variables(container, found):
    pod = Shapes("shop").make("v1", "Pod", "p", spec={"containers": [{"image": "main:1"} | container]})
    assert [image for _, image in images.elsewhere(pod)] == found


@pytest.mark.parametrize(
    ("content", "found"),
    [
        ({"image": "localhost/a"}, ["localhost/a"]),
        ({"any": "team/a:1", "other": "team/a", "host": "a.example/b:1"}, ["team/a:1", "a.example/b:1"]),
        ({"args": ["a:1", "x", "--image=b:1", "c:1", "image", "d:1", "--image"]}, ["b:1"]),
        ({"args": ["x", "y", "--image", "e:1"]}, ["e:1"]),
        ({"name": "IMAGE", "other": "a:1", "port": 1}, []),
        ({"image": f"a.example/{'a' * 390}", "images": f"a.example/{'b' * 391}"}, [f"a.example/{'a' * 390}"]),
        ({"metadata": {"annotations": {"image": "a:1"}}}, []),
        ({"kind": "Secret", "image": "a:1"}, []),
        ({"containers": 7, "other": [{"image": {"reference": "a.example/a:1"}}]}, ["a.example/a:1"]),
    ],
)
def test_what_looks_like_an_image(content, found):
    assert [image for _, image in images.elsewhere(s.account() | content)] == found


def test_a_blank_image_and_a_crds_example_are_not_rewritten():
    for obj in (s.deployment(image=" "), s.crd(example=s.pod_template("a"))):
        assert images.rewritten(obj, RULES) == obj


@pytest.mark.parametrize(
    ("secrets", "shown"),
    [([], True), (["unrelated"], True), (["unrelated", "x team/agent:1 y"], False), (["team/agent"], False)],
)
def test_an_image_that_cannot_be_rewritten_warns_and_is_named_unless_it_is_secret(secrets, shown):
    settings = s.config_map(image="team/agent:1", other="quay.io/a/b:1")
    plan = Scene().enable(s.deployment(), settings, images=[{"from": "docker.io", "to": "m.example"}], secrets=secrets)
    (warning,) = plan.warnings
    assert ("team/agent:1" in warning, "data.image of ConfigMap/ns/settings" in warning) == (shown, True)
    assert "m.example/library/server:1" in str(body(plan, s.deployment()))
