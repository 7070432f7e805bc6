"""sources/render/traits.py: what a chart's files tell."""

import shutil

import pytest

from addonctl.sources.fetch import chart
from addonctl.sources.render import traits


@pytest.mark.parametrize(
    ("uses", "values", "counts"),
    [
        ("{name: inner, condition: 'a.enabled,b'}", {"a": {"enabled": False}}, False),
        ("{name: inner, condition: a.enabled}", {"a": {"enabled": "false"}}, True),
        ("{name: inner, condition: a.enabled}", {}, True),
        ("{name: inner, condition: a}, {name: inner, condition: b}", {"a": False}, True),
        ("{name: inner, alias: again, condition: a}", {"a": False}, True),
        ("{name: another, condition: a}", {"a": False}, True),
        ("{name: inner, condition: a}", {"a": False, "note": "{{ .Capabilities.APIVersions.Has .name }}"}, True),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_subcharts_test_of_an_api_counts_unless_values_switch_it_off(tmp_path, uses, values, counts, packed):
    inner = tmp_path / "charts" / "folder"
    (inner / "templates").mkdir(parents=True)
    (inner / "Chart.yaml").write_text("name: inner\n")
    (inner / "templates" / "a.yaml").write_text("{{ .Capabilities.APIVersions.Has .name }}")
    (tmp_path / "Chart.yaml").write_text(f"name: outer\ndependencies: [{uses}]\n")
    if packed:
        shutil.move(shutil.make_archive(inner, "gztar", inner.parent, "folder"), inner.with_suffix(".tgz"))
        shutil.rmtree(inner)
    assert (traits.of(chart.read(tmp_path, chart.files_of(tmp_path, None)), values).probes is None) is counts
