"""The commands and their options."""

import gc
import io
import json
import os
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from addonctl import __version__
from addonctl.cli import importing
from addonctl.cli import options as o
from addonctl.cli.commands import Commands

app = typer.Typer(
    name="addonctl",
    cls=Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables would show secrets.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.add_typer(importing.app, name="import")


def _version(asked: bool) -> None:
    if asked:
        print(f"addonctl {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Install, repair and remove Kubernetes addons, and never destroy what is not addonctl's own.

    Exit codes: 0 done, 1 failed, 2 bad usage or document, 3 blocked, 4 --check found something.
    """


@app.command()
def audit(
    check: Annotated[
        bool, Option("--check", help="Exit with 4 if anything would be destroyed, or is unknown.")
    ] = False,
    fleet: Annotated[
        str | None, Option(metavar="NAME", help="On each cluster of this Fleet, or of kkp, cluster-api or secrets.")
    ] = None,
    files: o.Files = [],  # noqa: B006
    cluster: o.Clusters = None,
    everything: Annotated[bool, Option("--all", "-a", help="Show every finding whole, and what is kept.")] = False,
    output: o.Output = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    # An audit covers every installation. It takes these so that scripts can give all commands the same flags.
    owner: Annotated[str | None, Option(hidden=True)] = None,
    inventory_namespace: Annotated[str | None, Option(hidden=True)] = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Show what Helm, Flux, Argo CD, OLM or KKP would destroy. Only reads."""
    from addonctl.cli import audit as auditing
    from addonctl.cli import inputs, running
    from addonctl.cli.settings import read
    from addonctl.model.errors import InvalidInput

    with running.reporting():
        settings, fleets, only = read(locals()), inputs.read(files)[1], inputs.names(cluster)
        if fleet is None:
            inputs.refuse_without_a_fleet(cluster)
            if files:
                raise InvalidInput("audit needs no document. -f only supplies the Fleet that --fleet names.")
        running.run(settings, auditing.run(settings, fleet, fleets, only, check=check, everything=everything))


@app.command()
def plan(
    files: o.Files,
    state: o.States = None,
    check: Annotated[bool, Option("--check", help="Exit with 4 if there are changes.")] = False,
    full_diff: Annotated[bool, Option("--full-diff", help="Show CRDs' diffs and long values whole.")] = False,
    cluster: o.Clusters = None,
    regenerate: o.Regenerate = None,
    force: o.Force = False,
    everything: o.Everything = False,
    output: o.Output = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Show what apply would do, and why. Writes nothing."""
    from addonctl.cli import actions, inputs, running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        (addons, fleets), states = inputs.read(files), inputs.states(state)
        if fleets:
            from addonctl.cli import fleets as across
            from addonctl.cli.results import complain
            from addonctl.cli.tables import View

            if states or regenerate:
                complain("addonctl: --state does not reach a Fleet's clusters, and --regenerate is ignored beside one.")
            view = View(preview=True, everything=everything, full_diff=full_diff)
            running.run(
                settings, across.plan(settings, addons, fleets, states, view, inputs.names(cluster), check=check)
            )
        inputs.refuse_without_a_fleet(cluster)
        flags = {"force": force, "check": check, "everything": everything, "full_diff": full_diff}
        running.run(settings, actions.plan(settings, addons, states, inputs.names(regenerate), **flags))


@app.command()
def apply(
    files: o.Files,
    state: o.States = None,
    wait: Annotated[bool, Option("--wait", help="Also wait until the addons are healthy.")] = False,
    timeout: o.Timeout = None,
    regenerate: o.Regenerate = None,
    force: o.Force = False,
    output: o.Output = None,
    everything: o.Everything = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Bring each addon to its state."""
    from addonctl.cli import actions, inputs, running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        addons, states, names = inputs.addons(files), inputs.states(state), inputs.names(regenerate)
        running.run(
            settings, actions.apply(settings, addons, states, names, force=force, wait=wait, everything=everything)
        )


@app.command()
def validate(
    files: o.Files,
    cluster: o.Samples = None,
    kube_version: o.KubeVersion = None,
    output: o.Output = None,
    log_level: o.LogLevel = None,
) -> None:
    """Find all that is wrong with the documents and their sources, with no cluster."""
    from addonctl.cli import offline, running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        running.run(settings, offline.validate(settings, offline.Given(files, cluster or (), kube_version)))


@app.command()
def render(
    files: o.Files,
    images: Annotated[bool, Option("--images", help="List the images instead, each with its mirror.")] = False,
    cluster: o.Samples = None,
    kube_version: o.KubeVersion = None,
    output: o.Output = None,
    owner: o.Owner = None,
    log_level: o.LogLevel = None,
) -> None:
    """Print the objects with Secrets' values hidden, with no cluster."""
    from addonctl.cli import offline, running
    from addonctl.cli.settings import read

    with running.reporting():
        settings, given = read(locals()), offline.Given(files, cluster or (), kube_version)
        running.run(settings, offline.render(settings, given, images=images))


@app.command()
def status(
    addon: Annotated[list[str] | None, Argument(help="Default: every addon on the cluster.")] = None,
    fleet: Annotated[str | None, Option(metavar="NAME", help="Show what this Fleet's clusters run.")] = None,
    cluster: o.Clusters = None,
    output: o.Output = None,
    everything: o.Everything = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Show health, drift, and what is kept or stuck, from the cluster alone."""
    from addonctl.cli import actions, inputs, running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        if fleet is not None:
            from addonctl.cli import fleet_status

            clusters = inputs.names(cluster)
            running.run(settings, fleet_status.run(settings, fleet, addon or (), clusters, everything=everything))
        inputs.refuse_without_a_fleet(cluster)
        running.run(settings, actions.status(settings, addon or (), everything=everything))


@app.command()
def adopt(
    addon: Annotated[str | None, Argument(help="The addon that takes the objects.")] = None,
    files: o.Files = [],  # noqa: B006
    fleet: Annotated[
        str | None, Option(metavar="NAME", help="On each of this Fleet's clusters where it is enabled.")
    ] = None,
    from_helm: Annotated[
        str | None,
        Option(metavar="[NS/]RELEASE", help='Also retire this release, so that "helm uninstall" cannot delete them.'),
    ] = None,
    from_flux: Annotated[
        bool, Option("--from-flux", help="Refuse until Flux is stopped, and retire a HelmRelease's release.")
    ] = False,
    from_argocd: Annotated[bool, Option("--from-argocd", help="Refuse until Argo CD is stopped.")] = False,
    yes: o.Yes = False,
    force: o.Force = False,
    output: o.Output = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Take over the existing objects that an addon renders."""
    from addonctl.cli import actions, inputs, running
    from addonctl.cli.settings import read
    from addonctl.engine.request import Adopt
    from addonctl.planner.owners.predecessor import Predecessor

    with running.reporting():
        settings, asked = read(locals()), Adopt(Predecessor(from_helm, from_flux, from_argocd))
        addons, fleets = inputs.read(files)
        if fleet is not None:
            from addonctl.cli import fleets as across

            running.run(settings, across.adopt(settings, fleet, addons, fleets, addon, asked, yes=yes))
        running.run(settings, actions.adopt(settings, actions.pick(addons, addon), asked, yes=yes, force=force))


@app.command()
def release(
    addon: Annotated[str, Argument(help="The addon to give up.")],
    to_helm: Annotated[bool, Option("--to-helm", help='Give it to Helm, so that "helm upgrade" works.')] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask. It asks only on a terminal.")] = False,
    force: o.Force = False,
    output: o.Output = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Hand an addon back: remove its labels and inventory, and nothing else."""
    from addonctl.cli import actions, running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        running.run(settings, actions.release(settings, addon, yes=yes, force=force, to_helm=to_helm))


@app.command()
def approve(
    addon: Annotated[str, Argument(help="The addon whose rollout or removals wait.")],
    fleet: Annotated[str, Option(metavar="NAME", help="The Fleet.")],
    revision: Annotated[
        str | None, Option("--revision", metavar="REVISION", help="Refuse unless the rollout is of this revision.")
    ] = None,
    yes: o.Yes = False,
    output: o.Output = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Let a stage, a halted rollout, or removals that are held, go on."""
    from addonctl.cli import approve as approval
    from addonctl.cli import running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        running.run(settings, approval.run(settings, fleet, addon, revision, yes=yes))


@app.command()
def history(
    addon: Annotated[str, Argument(help="The addon.")],
    fleet: Annotated[str | None, Option(metavar="NAME", help="This Fleet's history. Default: the cluster's.")] = None,
    everything: Annotated[bool, Option("--all", "-a", help="List every change.")] = False,
    output: o.Output = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Show an addon's last ten revisions: when, by whom, what changed and how each ended."""
    from addonctl.cli import history as showing
    from addonctl.cli import running
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        running.run(settings, showing.run(settings, addon, fleet, everything=everything))


@app.command()
def rollback(
    addon: Annotated[str, Argument(help="The addon.")],
    to: Annotated[
        str | None, Option("--to", metavar="N", help="A number or a revision from its history. Default: the last good.")
    ] = None,
    fleet: Annotated[str | None, Option(metavar="NAME", help="On all of this Fleet's clusters.")] = None,
    yes: o.Yes = False,
    wait: Annotated[bool, Option("--wait", help="Also wait until it is healthy. Not with --fleet.")] = False,
    timeout: o.Timeout = None,
    force: Annotated[bool, Option("--force", help="Write the objects, where that is a controller's job.")] = False,
    output: o.Output = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
) -> None:
    """Go back to an earlier revision. The newer CRDs stay, and no hook runs."""
    from addonctl.cli import rollback as back
    from addonctl.cli import running
    from addonctl.cli.settings import read
    from addonctl.model.errors import InvalidInput

    with running.reporting():
        settings = read(locals())
        if fleet is None:
            command = back.one_cluster(settings, addon, to, yes=yes, force=force, wait=wait)
        elif wait or force:
            raise InvalidInput('--wait and --force are for one cluster. Follow a Fleet with "status --fleet".')
        else:
            command = back.fleet(settings, fleet, addon, to, yes=yes)
        running.run(settings, back.reporting(addon, command))


@app.command()
def run(
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve /metrics, /healthz and /readyz.")] = None,
    source_root: Annotated[
        Path | None, Option(metavar="DIR", help="The only place that local sources may be read from.")
    ] = None,
    leader_elect: Annotated[bool | None, Option("--leader-elect", help="Work only while holding a Lease.")] = None,
    lease_duration: Annotated[str | None, Option(metavar="DURATION", help="Default: 15s.")] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="This replica's share of Fleets' clusters. Default: 0/1.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Passes at a time. Default: 8.")] = None,
    resync: Annotated[str | None, Option(metavar="DURATION", help="Between passes at rest. Default: 10m.")] = None,
    removal_delay: Annotated[
        str | None, Option(metavar="DURATION", help="A delete waits until it has been due this long. Default: 5s.")
    ] = None,
    watch_timeout: Annotated[
        str | None,
        Option(metavar="DURATION", help="Each watch is renewed after this. Default: 60s, or 30m for addons' objects."),
    ] = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    owner: o.Owner = None,
    inventory_namespace: o.InventoryNamespace = None,
    request_timeout: o.RequestTimeout = None,
    log_level: o.LogLevel = None,
    log_format: Annotated[str | None, Option(metavar="text|json", help="Default: text.")] = None,
) -> None:
    """Run the controller, for the Addons and Fleets of the cluster that it talks to."""
    from addonctl.cli import running, serve
    from addonctl.cli.settings import read

    with running.reporting():
        settings = read(locals())
        running.run(settings, serve.run(settings), server=True)


@app.command()
def crds() -> None:
    """Print the CRDs that the controller needs."""
    import yaml

    from addonctl.model import schemas

    print(yaml.safe_dump_all(json.loads(json.dumps(schemas.crds())), sort_keys=False, width=110), end="")


def _catalog_names() -> list[str]:
    from addonctl import catalog as entries

    return entries.names()


@app.command()
def catalog(
    name: Annotated[list[str] | None, Argument(help="Default: list them.", autocompletion=_catalog_names)] = None,
) -> None:
    """List or print ready-made Addon documents."""
    from addonctl import catalog as entries

    for unknown in sorted(set(name or ()) - set(entries.names())):
        raise typer.BadParameter(f"{unknown!r} is not in the catalog, which has: {', '.join(entries.names())}.")
    if name:
        print("---\n".join(map(entries.document, name)), end="")
    else:
        for each in entries.names():
            start = f"{each:<23}{entries.version(each):<10}"
            width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
            print(textwrap.fill(entries.summary(each), width, initial_indent=start, subsequent_indent=" " * len(start)))


@app.command()
def schema() -> None:
    """Print the documents' JSON Schema, for editors."""
    from addonctl.model import schemas

    print(json.dumps(schemas.for_editors(), indent=2))


@app.command()
def sandbox(
    kubernetes: Annotated[str, Option(metavar="VERSION", help="The minor version to install.")] = "1.34",
    node: Annotated[bool, Option(help="A simulated node marks workloads ready and Jobs complete.")] = True,
) -> None:
    """Run a real local control plane until Ctrl-C."""
    from addonctl.cli import playground, running
    from addonctl.cli.settings import read

    with running.reporting():
        running.run(read({}), playground.sandbox(kubernetes, node=node), server=True)


@app.command()
def demo(
    serve: Annotated[bool, Option("--serve", help="Then leave the sandbox and a controller running.")] = False,
) -> None:
    """Play the Velero story on a sandbox of its own."""
    from addonctl.cli import demo as story
    from addonctl.cli import running
    from addonctl.cli.settings import read

    with running.reporting():
        running.run(read({}), story.play(serve=serve), server=serve)


def main() -> None:
    # Imports and parsing make millions of objects and no cycles. By default, Python would scan them again and again.
    gc.set_threshold(200_000, 20, 20)
    # Else pydantic would go through every installed package for plugins, and show them the documents' values.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # A chart may hold any character, whatever the locale can print.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="addonctl")
    finally:
        # Python would also scan all objects as it exits.
        gc.freeze()
