"""Rendering a chart so that the same values always give the same Secrets, which makes two renders comparable."""

import io
import re
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from addonctl.importing import go_templates, secret_values
from addonctl.importing.go_templates import Call
from addonctl.model.errors import AddonctlError
from addonctl.model.objects import Obj
from addonctl.sources.fetch import chart
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.programs import Programs
from addonctl.sources.render import helm, output

_AS_CERTIFICATE = ' | dict "Key" "key" "Cert"'
# A stand-in passes on its arguments, except for a certificate's names, which are public.
_STAND_INS = {
    name: call
    for names, call in (
        ("htpasswd bcrypt encryptAES shuffle genPrivateKey", Call("print")),
        ("randAlphaNum randAlpha randNumeric randAscii randBytes", Call("print")),
        ("randInt", Call("add")),
        ("uuidv4", Call('"uuid"')),
        ("now", Call('(toDate "2006" "2000")')),
        ("genCA genSelfSignedCert genSignedCert", Call("list", f" | len | toString{_AS_CERTIFICATE}")),
        ("genCAWithKey genSelfSignedCertWithKey genSignedCertWithKey", Call("list", f" | toJson{_AS_CERTIFICATE}")),
    )
    for name in names.split()
}
_MENTIONED = re.compile(rf"\b({'|'.join(_STAND_INS)})\b".encode())


def files_of(artifact: Artifact) -> dict[str, bytes]:
    """A chart's files, with each packed subchart as a folder."""
    found = {name.replace(".tgz/", "/"): data for name, data in chart.contents(artifact)}
    for link, target in artifact.links.items():
        inside = [name for name in found if name.startswith(f"{target}/")]
        found |= {link + name.removeprefix(target): found[name] for name in inside}
    return found


def archive(files: Mapping[str, bytes]) -> Artifact:
    """Without chance and time, and without the schemas, which would refuse changed values."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        for name, data in files.items():
            if not name.endswith("values.schema.json"):
                member, content = tarfile.TarInfo(f"chart/{name}"), _without_chance(name, data)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return chart.of_archive(packed.getvalue(), "the chart")


def _without_chance(name: str, data: bytes) -> bytes:
    if "templates/" not in name or not _MENTIONED.search(data):
        return data
    return go_templates.rewrite(data.decode(errors="replace"), _STAND_INS.get).encode()


@dataclass(slots=True)
class Renderer:
    programs: Programs
    chart: Artifact
    release: helm.Release
    _crds: output.ParsedCrds | None = None

    async def render(self, values: Obj) -> Sequence[Obj] | None:
        """Why a render failed is not passed on, since Helm's message may quote a value in any form."""
        try:
            runs = await helm.render(self.programs, self.chart, replace(self.release, values=values), apart=False)
            first, twin, self._crds = output.collect(*runs, self._crds or {})
        except AddonctlError:
            return None
        differs = twin and secret_values.in_secrets(twin.objects) != secret_values.in_secrets(first.objects)
        return None if differs else first.objects
