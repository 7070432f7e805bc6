"""planner/objects/images.py."""

import pytest

from addonctl.model.source import ImageRule
from addonctl.planner.objects import images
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
