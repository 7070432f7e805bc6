"""`addonctl import`: Addon documents for what another tool manages."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from addonctl.cli import options as o

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Print Addon documents for what another tool manages."
)

Picks = Annotated[
    list[str] | None, Argument(metavar="[[KIND/][NAMESPACE/]NAME]...", help="Only these objects. Default: all.")
]
SecretNamespace = Annotated[
    str | None, Option(metavar="NAME", help="Where the Secret for secret values goes. Default: beside the object.")
]
PrintSecret = Annotated[
    str | None,
    Option(metavar="CHECKSUM", help="Print only the Secret for the document with this checksum, to pipe to kubectl."),
]


def _run(tool: str, flags: dict[str, Any]) -> None:
    from addonctl.cli import imports, running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(flags)
        running.run(settings, imports.run(settings, imports.Request.of(tool, flags)))


@app.command()
def helm(
    release: Annotated[str, Argument(metavar="NAMESPACE/RELEASE", help="The release.")],
    chart: Annotated[
        str | None, Option(metavar="PATH", help="Its chart: a folder, a .tgz, an oci:// address, or a name.")
    ] = None,
    repository: Annotated[str | None, Option(metavar="URL", help="The repository that has its chart.")] = None,
    secret_namespace: SecretNamespace = None,
    print_secret: PrintSecret = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """From a Helm release. Writes nothing."""
    _run("helm", locals())


def _from_a_cluster(
    invoked: typer.Context,
    picks: Picks = None,
    secret_namespace: SecretNamespace = None,
    print_secret: PrintSecret = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    _run(str(invoked.info_name), locals())


app.command("flux", help="From Flux's HelmReleases and Kustomizations. Writes nothing.")(_from_a_cluster)
app.command("argocd", help="From Argo CD's Applications. Writes nothing.")(_from_a_cluster)


@app.command()
def kkp(
    picks: Picks = None,
    files: Annotated[
        list[Path] | None, Option("--file", "-f", metavar="FILE", help="Read this file or folder, and no cluster.")
    ] = None,
    addons: Annotated[Path | None, Option(metavar="FOLDER", help="Convert this folder of templated addons.")] = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Where their charts and documents go.")] = None,
    registry: Annotated[str | None, Option(metavar="HOST", help="KKP's overwriteRegistry for those addons.")] = None,
    secret_namespace: SecretNamespace = None,
    print_secret: PrintSecret = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """From KKP's applications, or from a folder of its addons."""
    _run("kkp", locals())
