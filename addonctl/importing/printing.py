"""Imported addons as YAML."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import yaml

from addonctl.model import yamlio
from addonctl.model.objects import Obj, Ref, digest
from addonctl.model.schema import API_VERSION


@dataclass(frozen=True, slots=True)
class Imported:
    name: str
    origin: Ref
    spec: Obj
    notes: tuple[str, ...]
    # The Secret that `spec` reads the values from that are kept back, if there are any.
    secret: Ref
    kept_back: Obj = field(repr=False)

    @property
    def checksum(self) -> str:
        """Of what is printed. With another split of the values, the Secret would not complete this document."""
        return digest([self.secret, self.spec.get("values")])[:12]

    def secret_manifest(self) -> Obj:
        metadata = {"namespace": self.secret.namespace, "name": self.secret.name}
        data = {"values.yaml": base64.b64encode(yamlio.to_json(self.kept_back)).decode()}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Kubernetes reads "y" as true and "1e3" as a number, which this library would leave unquoted.
        quoted = re.fullmatch(r"[yYnN]|[-+.\d][-+.\w]*", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if quoted else "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(value: Obj) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=2**31 - 1)


def comments(lines: Iterable[str]) -> str:
    """Each stays one comment, whatever it quotes."""
    return "".join(f"# {''.join(c if c.isprintable() else ascii(c)[1:-1] for c in line)}\n" for line in lines)


def document(kind: str, name: str, spec: Obj, notes: Iterable[str]) -> str:
    body = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
    return f"---\n{comments(notes)}{as_yaml(body)}"
