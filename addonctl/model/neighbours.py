"""What lies beside the documents in a folder. What might be a misspelt document is never passed over."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from addonctl.model import files
from addonctl.model.addon import Addon
from addonctl.model.guard import guard
from addonctl.model.objects import dig

_OF_A_CHART = ("templates", "crds", "charts", "ci", "tests", "files")


def _folders(file: Path, root: Path) -> Iterator[Path]:
    return (folder for folder in file.parents if folder.is_relative_to(root))


def is_of_a_chart(file: Path, root: Path) -> bool:
    """Templates are not YAML. A document may lie right beside the Chart.yaml."""
    charts = (folder for folder in _folders(file, root) if (folder / "Chart.yaml").is_file())
    return any(file == each / "Chart.yaml" or file.relative_to(each).parts[0] in _OF_A_CHART for each in charts)


@guard
def may_be_ours(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    keys = {key.lower(): each.lower() for key, each in value.items() if isinstance(each, str)}
    group, kind = keys.get("apiversion", ""), keys.get("kind", "")
    if difflib.get_close_matches(group.partition("/")[0], ["addonctl.dev"], cutoff=0.8):
        return True
    shaped = dig(value, "metadata", "name") is not None and "spec" in value
    return kind in ("addon", "fleet") if group else shaped or kind in ("addon", "fleet")


def is_passed_over(value: Any, file: Path, root: Path) -> bool:
    """Values, and what belongs to a kustomization."""
    if may_be_ours(value):
        return False
    overlays = (folder / name for folder in _folders(file, root) for name in files.KUSTOMIZATIONS)
    return not (dig(value, "apiVersion") and dig(value, "kind")) or any(each.is_file() for each in overlays)


def sources_of(addons: Iterable[Addon]) -> list[Path]:
    local = (each for each in addons if each.spec.source and not each.spec.source.git)
    named = ((each, (each.spec.source and each.spec.source.path, *each.spec.values_files)) for each in local)
    return [addon._resolve(path).resolve() for addon, paths in named for path in paths if path]


def is_within(file: Path, sources: Iterable[Path], root: Path) -> bool:
    """A source that is the whole folder would excuse every broken file in it."""
    return any(file.resolve().is_relative_to(each) and not root.resolve().is_relative_to(each) for each in sources)
