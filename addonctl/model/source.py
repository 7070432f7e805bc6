"""The part of an `Addon` that says where its objects and values come from."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, model_validator

from addonctl.model.schema import Model, Name, Subdomain, Text, matching

Url = Annotated[str, matching(r"^(https?|oci)://[^\s/@]+(/\S*)?$", "a URL without credentials; those go in secretRef")]


class SecretRef(Model):
    """A Secret in the cluster that holds the documents. [Sources](sources.md#credentials) lists its keys."""

    namespace: Name = Field(description="The Secret's namespace.")
    name: Subdomain = Field(description="The Secret's name.")


class HelmSource(Model):
    """A Helm chart. Helm only renders it: there is no Helm release."""

    chart: Text = Field(description="A folder, a `.tgz`, an `oci://` address, or a chart's name in `repository`.")
    repository: Url | None = Field(default=None, description="The chart repository or OCI registry.")
    version: Text | None = Field(
        default=None,
        description="The version of a remote chart. An exact one is downloaded once; a range is resolved on each run.",
    )
    release_name: Subdomain | None = Field(
        default=None, description="`.Release.Name` in templates. Default: the addon's name."
    )
    plain_http: StrictBool | None = Field(
        default=None, description="Reach an OCI registry without TLS. Default: only on loopback, when no CA is given."
    )
    secret_ref: SecretRef | None = Field(
        default=None, description="Credentials and a CA. Without it, Helm's own credentials are used."
    )

    @property
    def remote(self) -> bool:
        return self.repository is not None or self.chart.startswith("oci://")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "://" in self.chart and (self.repository or not self.remote):
            raise ValueError("chart must be a path, an oci:// address, or a name beside repository")
        if "://" in self.chart and "@" in self.chart.split("/")[2]:
            raise ValueError("chart must not hold credentials; those go in secretRef")
        if not self.remote and (self.version or self.secret_ref or self.plain_http is not None):
            raise ValueError("version, secretRef and plainHttp are for a remote chart; add repository")
        return self


class ManifestsSource(Model):
    """Plain YAML or JSON. Give one of `path`, `url` and `objects`."""

    path: Text | None = Field(
        default=None, description="A file, or a folder whose `.yaml`, `.yml` and `.json` files are read recursively."
    )
    url: Url | None = Field(default=None, description="An HTTP or HTTPS address. Needs `sha256`.")
    sha256: Annotated[str, matching(r"^[0-9a-fA-F]{64}$", "64 hexadecimal digits")] | None = Field(
        default=None, description="The checksum of what `url` serves."
    )
    objects: list[dict[str, Any]] | None = Field(default=None, repr=False, description="The objects themselves.")
    secret_ref: SecretRef | None = Field(default=None, description="Credentials and a CA for `url`.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._exactly_one("path", "url", "objects")
        if (self.url is None) != (self.sha256 is None):
            raise ValueError("url and sha256 go together")
        if self.secret_ref and not self.url:
            raise ValueError("secretRef is for a url")
        return self


class KustomizeSource(Model):
    """A Kustomize overlay."""

    path: Text = Field(description="The folder that holds `kustomization.yaml`.")


# A subset of what Git allows. It leaves out all that Git would read as an option, a range or a pattern.
GitName = Annotated[str, matching(r"^[^-+/\x00-\x20~^:?*\[\\][^\x00-\x20~^:?*\[\\]*$", "a name that Git allows")]


class GitSource(Model):
    """A Git repository. Give at most one of `branch`, `tag` and `commit`. Default: the repository's default branch."""

    url: Text = Field(
        description="As Git takes it. The controller takes only `https://`, `ssh://` and `user@host:path`."
    )
    branch: GitName | None = Field(default=None, description="A branch, which is followed.")
    tag: GitName | None = Field(default=None, description="A tag. If it moves, that is reported and not followed.")
    commit: Annotated[str, matching(r"^[0-9a-fA-F]{40}$", "a whole commit hash of 40 digits")] | None = Field(
        default=None, description="A commit."
    )
    secret_ref: SecretRef | None = Field(default=None, description="Credentials, a CA or `known_hosts`.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(each is not None for each in (self.branch, self.tag, self.commit)) > 1:
            raise ValueError("give at most one of branch, tag and commit")
        if re.match(r"[a-zA-Z+]+://[^/]*:[^/]*@", self.url):
            raise ValueError("url must not hold a password; that goes in secretRef")
        if self.url.startswith("-"):
            raise ValueError("url must not start with a hyphen")
        return self


class Verify(Model):
    """A chart is used only if one of these keys has signed it."""

    secret_ref: SecretRef = Field(
        description="PGP keyrings for its provenance, or for an OCI chart cosign public keys."
    )


class Source(Model):
    """Give one of `helm`, `manifests` and `kustomize`. A relative path starts at the document's file, or in `git`."""

    git: GitSource | None = Field(default=None, description="The repository in which the path lies.")
    verify: Verify | None = Field(default=None, description="For a remote chart or a `.tgz`.")
    helm: HelmSource | None = Field(default=None, description="A Helm chart.")
    manifests: ManifestsSource | None = Field(default=None, description="Plain YAML or JSON.")
    kustomize: KustomizeSource | None = Field(default=None, description="A Kustomize overlay.")
    secret_ref: SecretRef | None = Field(
        default=None, description="The same as `secretRef` inside `git`, `helm` or `manifests`."
    )

    @property
    def credentials(self) -> SecretRef | None:
        inner = self.git or self.helm or self.manifests
        return self.secret_ref or (inner.secret_ref if inner else None)

    @property
    def path(self) -> str | None:
        """For a source that is files, on disk or in Git."""
        if self.helm:
            return None if self.helm.remote else self.helm.chart
        files = self.manifests or self.kustomize
        return files.path if files else None

    @property
    def keeps_last_good(self) -> bool:
        """Whether a controller stays on the revision that it has while this cannot be fetched."""
        return bool(self.git or self.verify)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._exactly_one("helm", "manifests", "kustomize")
        remote = (self.helm and self.helm.remote) or (self.manifests and self.manifests.url)
        if self.secret_ref and not (remote or self.git):
            raise ValueError("secretRef is for a remote source")
        if self.git and self.path is None:
            raise ValueError("with git, give a path inside the repository")
        if self.verify and (self.git or not self.helm or not (remote or self.helm.chart.endswith(".tgz"))):
            raise ValueError("verify is for a remote chart, or a local .tgz with its .prov beside it")
        return self


class KeyRef(Model):
    """One key of a Secret or ConfigMap."""

    namespace: Name = Field(description="The object's namespace.")
    name: Subdomain = Field(description="The object's name.")
    key: Text = Field(default="values.yaml", description="The key to read.")


ValuePath = Annotated[str, matching(r"^([^.\\]|\\.)+(\.([^.\\]|\\.)+)*$", "keys joined by dots")]


def keys_of(path: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", key) for key in re.findall(r"(?:[^.\\]|\\.)+", path)]


class ValuesFrom(Model):
    """Values from the cluster. Later entries win over earlier ones, and `values` over whole documents."""

    secret: KeyRef | None = Field(default=None, description="Read from a Secret.")
    config_map: KeyRef | None = Field(default=None, description="Read from a ConfigMap.")
    target_path: ValuePath | None = Field(
        default=None,
        description="Set this one value to the key's text, over `values` too. `\\.` is a dot inside a key.",
    )
    optional: StrictBool = Field(default=False, description="Go on when the object or key is absent.")

    @property
    def key_ref(self) -> KeyRef:
        found = self.secret or self.config_map
        assert found
        return found

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._exactly_one("secret", "config_map")
        return self


# A registry's host has a dot or a port, or is localhost. No tag or digest follows the path.
ImagePrefix = Annotated[
    str,
    matching(
        r"^(localhost|[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+|[a-zA-Z0-9.-]+:[0-9]+)(/[a-z0-9][-a-z0-9._]*)*/?$",
        "a registry with an optional path and no tag, such as docker.io/library",
    ),
]


class ImageRule(Model):
    """Where to pull images from instead. Tags and digests stay."""

    from_: ImagePrefix = Field(alias="from", description="The start of an image's full name. The longest match wins.")
    to: ImagePrefix = Field(description="What takes its place.")


class PatchTarget(Model):
    """The objects to patch, as Kustomize selects them."""

    group: str | None = Field(default=None, description="The API group.")
    version: str | None = Field(default=None, description="The API version.")
    kind: str | None = Field(default=None, description="The kind.")
    name: str | None = Field(default=None, description="A regular expression for the name.")
    namespace: str | None = Field(default=None, description="A regular expression for the namespace.")
    label_selector: str | None = Field(default=None, description="A label selector.")
    annotation_selector: str | None = Field(default=None, description="An annotation selector.")


class Patch(Model):
    """A patch in Kustomize's form. Needs the `kustomize` program."""

    patch: str = Field(repr=False, description="A strategic merge patch or a JSON patch, as text.")
    target: PatchTarget | None = Field(
        default=None, description="Default: the object that a strategic merge patch names."
    )
