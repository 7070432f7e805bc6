"""The files that `import kkp` reads and writes."""

import pytest

from addonctl.importing import kkp_applications
from addonctl.importing.kkp_addons import data, folder, templates
from addonctl.model.errors import InvalidInput

DEFINITION = "{kind: ApplicationDefinition, metadata: {name: shop}, spec: {method: helm}}"


def addons(root, **texts):
    for name, text in texts.items():
        (root / "addons" / name).mkdir(parents=True)
        (root / "addons" / name / "a.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder.convert(root / "addons", [], None)


def test_only_calls_are_rewritten():
    text = 'join Image {{/* join }} */}} {{ print "join }}" `Image` .join $join -}}'
    assert templates.convert(text).endswith(text)
    nested = templates.convert('{{- if eq (join (list "a" ")") "|" | upper) "A" -}}')
    assert nested.endswith('{{- if eq (list (list "a" ")") "|" | include "kkp.join" | upper) "A" -}}')


def test_an_entry_feeds_only_what_is_read_and_credentials_by_reference():
    entry = data.feed(templates.chains("{{ .Cluster.Name }} {{ with .Credentials.GCP }}{{ .ServiceAccount }}{{ end }}"))
    assert list(entry["valuesFromCluster"]) == ["Cluster.Name"]
    (credential,) = entry["valuesFrom"]
    assert (credential["targetPath"], credential["secret"]["key"]) == (
        "Credentials.GCP.ServiceAccount",
        "serviceAccount",
    )
    whole = data.feed(templates.chains("{{ $c := .Cluster }}"))
    assert "Cluster.Address.URL" in whole["valuesFromCluster"]
    assert "valuesFrom" not in whole and "Cluster.Address.AdminToken" not in whole["valuesFromCluster"]


def test_what_a_chart_cannot_do_is_named_and_a_bad_addon_stops_no_other(tmp_path):
    odd = '{{ env "A" }} {{ .Cluster.Future }} {{ .Cluster.Features.HasAny "a" }}'
    found = addons(
        tmp_path, odd=odd, open="a: 1\nb: {{ .Cluster.Name", binary=b"a: \xff", marked="a: é".encode("utf-16")
    )
    marked, odd = found.addons
    assert marked.files["templates/a.yaml"].endswith("}}a: é")
    for text in ("function env", "Cluster.Future", "Cluster.Features.HasAny"):
        assert text in "\n".join(odd.notes)
    assert "not UTF-8" in found.problems[0] and "a.yaml:2: an action has no end" in found.problems[1]


@pytest.mark.parametrize("there", ["fleet.yaml", "charts/shop/mine", "charts"])
def test_no_file_is_overwritten_and_a_failure_leaves_nothing(tmp_path, there):
    (mine := tmp_path / "out" / there).parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InvalidInput, match="another --out"):
        folder.write(addons(tmp_path, shop="a: 1"), tmp_path / "out")
    assert [each for each in (tmp_path / "out").rglob("*") if each.is_file()] == [mine]
    assert mine.read_text() == "mine"


def test_definitions_are_found_in_lists_and_among_other_objects(tmp_path):
    (tmp_path / "a.yaml").write_text(f"kind: List\nitems: [{DEFINITION}, {{kind: ConfigMap}}]")
    assert [str(each) for each in kkp_applications.read([tmp_path])] == ["ApplicationDefinition/shop"]
    (tmp_path / "b.yaml").write_text(DEFINITION.replace("helm", "other"))
    with pytest.raises(InvalidInput, match=r"b\.yaml:1: ApplicationDefinition/shop is given twice"):
        kkp_applications.read([tmp_path])
