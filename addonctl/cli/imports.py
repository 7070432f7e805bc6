"""What the `import` commands do. Documents go to stdout, and all else to stderr."""

import asyncio
import shlex
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from addonctl.cli.results import Exit, complain
from addonctl.cli.settings import Settings
from addonctl.importing import helm, kkp_applications, names, printing, tools
from addonctl.importing.cluster import Reader
from addonctl.importing.completion import Completer
from addonctl.importing.kkp_addons import folder
from addonctl.importing.names import Pick
from addonctl.importing.printing import Imported
from addonctl.importing.tools import Failure
from addonctl.kube import kubeconfig
from addonctl.kube.client import Client
from addonctl.model.errors import AddonctlError, InvalidInput
from addonctl.model.schema import check_name
from addonctl.model.text import counted


@dataclass(frozen=True, slots=True)
class Request:
    tool: str
    picks: list[str] | None = None
    release: str | None = None
    chart: str | None = None
    repository: str | None = None
    files: list[Path] | None = None
    addons: Path | None = None
    out: Path | None = None
    registry: str | None = None
    secret_namespace: str | None = None
    print_secret: str | None = None

    @classmethod
    def of(cls, tool: str, flags: Mapping[str, Any]) -> "Request":
        return cls(tool, **{each.name: flags[each.name] for each in fields(cls) if each.name in flags})


async def run(settings: Settings, request: Request) -> Exit:
    if request.addons or request.out or request.registry:
        return _convert_addons(request)
    if request.secret_namespace is not None:
        check_name(request.secret_namespace, "--secret-namespace")
    if request.print_secret and sys.stdout.isatty():
        raise InvalidInput('--print-secret does not print to a terminal. Pipe it into "kubectl create -f -".')
    async with _reader(settings, request) as reader:
        results = _results(request, Completer(reader, request.secret_namespace))
        if request.print_secret:
            return _print_secret(request.print_secret, [each async for each in results])
        return max([_show(settings, request, each) async for each in results])


@asynccontextmanager
async def _reader(settings: Settings, request: Request) -> AsyncIterator[Reader]:
    if request.files:
        yield Reader()
        return
    access = await asyncio.to_thread(kubeconfig.resolve, settings.kubeconfig, settings.context)
    async with aclosing(Client(access, settings.request_timeout)) as client:
        await client.discovery()
        yield Reader(client)


async def _results(request: Request, completer: Completer) -> AsyncIterator[Imported | Failure]:
    if request.release is not None:
        ref, record = await completer.reader.release(Pick.parse(request.release, ()))
        draft = helm.convert(ref, record, request.chart, request.repository)
        yield await completer.complete(names.assign(await completer.reader.namesakes(ref))[ref], draft)
        return
    tool = tools.TOOLS[request.tool]
    picks = [Pick.parse(each, tool.kinds) for each in request.picks or ()]
    found = kkp_applications.read(request.files) if request.files else await completer.reader.objects(tool.kinds, picks)
    if not found:
        message = f"found no {' or '.join(kind for _, kind in tool.kinds)}"
        raise InvalidInput(f"{message} in the files.") if request.files else AddonctlError(f"{message} in the cluster.")
    async for each in tools.import_all(tool, completer, found, picks):
        yield each


def _show(settings: Settings, request: Request, result: Imported | Failure) -> Exit:
    if isinstance(result, Failure):
        complain(line := str(result))
        print(printing.comments([line]), end="")
        return Exit.FAILED
    notes = [*result.notes, *_how_to_create_the_secret(settings, request, result)]
    print(printing.document("Addon", result.name, result.spec, [f"From {result.origin}.", *notes]), end="", flush=True)
    complain(*(each if each.startswith(" ") else f"{result.name}: {each}" for each in notes))
    return Exit.DONE


def _how_to_create_the_secret(settings: Settings, request: Request, result: Imported) -> Iterator[str]:
    if not result.kept_back:
        return
    # Only the top keys are named, since a deeper one may itself be a secret.
    yield (
        f"Values under {', '.join(result.kept_back)} may be secret, so they are read from {result.secret}. "
        "Create it before you plan or adopt:"
    )
    cluster = _options(kubeconfig=settings.kubeconfig and settings.kubeconfig.absolute(), context=settings.context)
    picked = f"{result.origin.namespace}/{result.origin.name}" if request.release else str(result.origin)
    own = _options(
        **_location(request, result), secret_namespace=request.secret_namespace, print_secret=result.checksum
    )
    read = [f"--file={each.absolute()}" for each in request.files or ()] or cluster
    command = shlex.join(["addonctl", "import", request.tool, picked, *own, *read])
    yield f"  {command} | {shlex.join(['kubectl', 'create', '-f', '-', *cluster])}"


def _location(request: Request, result: Imported) -> dict[str, str]:
    """--chart and --repository as the document has them: absolute, and without a login."""
    source = result.spec.get("source", {}).get("helm", {})
    return {key: source[key] for key in ("chart", "repository") if getattr(request, key)}


def _options(**given: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value]


def _print_secret(checksum: str, results: list[Imported | Failure]) -> Exit:
    for each in results:
        if isinstance(each, Failure):
            complain(str(each))
        elif each.checksum == checksum and each.kept_back:
            print(printing.as_yaml(each.secret_manifest()), end="")
            return Exit.DONE
    raise AddonctlError(
        "the values have changed since that document was printed, or are now divided in another way. "
        "Import it again, and run the command that the new document has."
    )


def _convert_addons(request: Request) -> Exit:
    if not (request.addons and request.out) or request.files or request.print_secret or request.secret_namespace:
        raise InvalidInput("give --addons and --out together, and beside them only --registry and the addons' names.")
    converted = folder.convert(request.addons, request.picks or [], request.registry)
    complain(*converted.problems)
    if not converted.addons:
        raise InvalidInput(f"{request.addons} has no addon to convert. Each is a folder in it, with .yaml files.")
    folder.write(converted, request.out)
    complain(*(f"{each.name}: {note}" for each in converted.addons for note in each.notes), *folder.NOTES)
    check = shlex.join(["addonctl", "validate", "-f", str(request.out), "--cluster", "CLUSTER.yaml"])
    complain(f"Wrote {counted(len(converted.addons), 'chart')}, addons.yaml and fleet.yaml. Check them with: {check}")
    return Exit.FAILED if converted.problems else Exit.DONE
