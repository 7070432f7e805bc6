"""The options that several commands share. A setting that is left out comes from its ADDONCTL_* variable."""

from pathlib import Path
from typing import Annotated

from typer import Option

Files = Annotated[
    list[Path],
    Option(
        "--file",
        "-f",
        metavar="FILE",
        allow_dash=True,
        help="Documents: a file, a folder, or - for stdin. Repeats.",
    ),
]
States = Annotated[
    list[str] | None,
    Option(
        "--state",
        metavar="NAME=STATE",
        help="Override an addon's state: enabled, disabled or unmanaged. Repeats.",
    ),
]
Regenerate = Annotated[
    list[str] | None,
    Option(
        metavar="KIND/[NAMESPACE/]NAME",
        help="Renew this object's generated values. Repeats, and takes commas.",
    ),
]
Clusters = Annotated[
    list[str] | None, Option("--cluster", metavar="NAME", help="Only this cluster of the Fleet. Repeats.")
]
Samples = Annotated[
    list[Path] | None,
    Option("--cluster", metavar="FILE", help="Sample cluster objects to resolve Fleets for. Repeats."),
]
KubeVersion = Annotated[str | None, Option(metavar="VERSION", help="The version that charts are told. Default: 1.34.")]
Force = Annotated[bool, Option("--force", help="Also act on an addon that a controller applied last.")]
Output = Annotated[str | None, Option("--output", "-o", metavar="text|json", help="The result's format.")]
Everything = Annotated[bool, Option("--all", "-a", help="Show every object, unchanged ones too, and fold no rows.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Kubeconfig = Annotated[Path | None, Option(metavar="FILE", help="Default: as kubectl finds it.")]
Context = Annotated[str | None, Option(metavar="NAME", help="The kubeconfig's context.")]
Owner = Annotated[str | None, Option(metavar="NAME", help="This installation of addonctl. Default: default.")]
InventoryNamespace = Annotated[
    str | None, Option(metavar="NAME", help="Default: addonctl-system. It holds the inventories.")
]
Timeout = Annotated[str | None, Option(metavar="DURATION", help="How long to wait. Default: 5m.")]
RequestTimeout = Annotated[str | None, Option(metavar="DURATION", help="For each request. Default: 30s.")]
LogLevel = Annotated[str | None, Option(metavar="LEVEL", help="debug, info, warning or error.")]
