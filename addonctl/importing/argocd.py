"""An Argo CD Application as addons: one for each of its sources that renders objects."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass

from addonctl.importing import kustomize, parameters
from addonctl.importing.draft import Draft, ValuesFile, fields, parse_values, present, required, secret_ref
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref, dig, labels
from addonctl.model.redaction import decoded
from addonctl.peers.argocd import is_remote

# The label of the Secrets in which Argo CD keeps logins.
LOGINS = "argocd.argoproj.io/secret-type"

_TYPES = {"helm": "helm", "kustomize": "kustomize", "directory": "manifests", "plugin": "plugin"}
_OF_A_SOURCE = (
    fields("repoURL targetRevision chart path ref name directory.recurse")
    | fields("values valuesObject parameters valueFiles releaseName skipCrds skipTests version", under="helm")
    | fields("images namespace patches.patch patches.target", under="kustomize")
)
# Beside what is carried over, this has what only says when Argo CD works, and what it shows.
_HANDLED = (
    fields("project info revisionHistoryLimit destination")
    | fields("automated retry syncOptions", under="syncPolicy")
    | fields("group kind name namespace jsonPointers", under="ignoreDifferences")
    | {f"{key}.{each}" for key in ("source", "sources") for each in _OF_A_SOURCE}
)
# The sync options that ask for what addonctl always does.
_OPTIONS = fields("CreateNamespace=true ServerSideApply=true ApplyOutOfSyncOnly=true RespectIgnoreDifferences=true")
_COMMIT = re.compile(r"[0-9a-fA-F]{40}")
_RANGE = re.compile(r"[*^~<>=|, ]|\.[xX](\.|$)")
_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([$*#@!?\d-]|\w+))", re.ASCII)


@dataclass(frozen=True, slots=True)
class _Application:
    ref: Ref
    obj: Obj
    sources: list[Obj]
    logins: Mapping[Ref, Obj]

    def status(self, source: Obj, one: str, *under: str) -> str:
        """A field of the status that has a list beside it for several sources."""
        status, index = dig(self.obj, "status", *under) or {}, self.sources.index(source)
        listed = (status.get(f"{one}s") or []) if self.obj["spec"].get("sources") else [status.get(one)]
        return str(listed[index] or "") if index < len(listed) else ""

    def synced(self, source: Obj) -> str:
        """`status.sync` has what the source resolves to now, which may not be deployed yet."""
        deployed = self.status(source, "revision", "operationState", "syncResult")
        return deployed or self.status(source, "revision", "sync")


def convert(ref: Ref, obj: Obj, logins: Mapping[Ref, Obj]) -> list[Draft]:
    if dig(obj, "spec", "sourceHydrator"):
        raise InvalidInput("it has a sourceHydrator. Write an Addon for the branch and path of its syncSource.")
    app = _Application(ref, obj, dig(obj, "spec", "sources") or [required(obj, "spec.source")], logins)
    rendering = [each for each in app.sources if each.get("chart") or each.get("path") or not each.get("ref")]
    if not rendering:
        raise InvalidInput("none of its sources has a chart or a path.")
    drafts = [_convert(app, each) for each in rendering]
    for number, draft in enumerate(drafts if len(drafts) > 1 else (), 1):
        draft.part = str(number)
        draft.notes.append(
            f"This is source {number} of {len(drafts)}. Each is an addon, and no two can share an object."
        )
    return drafts


def _convert(app: _Application, source: Obj) -> Draft:
    spec, overlay = app.obj["spec"], source.get("kustomize") or {}
    namespace = overlay.get("namespace") or dig(spec, "destination", "namespace") or "default"
    draft = Draft(app.ref, {"namespace": namespace}, forces_namespace=bool(overlay.get("namespace")))
    own = {"sources": [source], "source": None} if spec.get("sources") else {}
    draft.lose_others({"spec": spec | own}, _HANDLED)
    _policy(draft, spec)
    draft.spec["patches"] = kustomize.patches(overlay.get("patches"))
    draft.images = [kustomize.parse_image(each) for each in overlay.get("images") or ()]
    draft.reads_subfolders = bool(dig(source, "directory", "recurse"))
    release = dig(source, "helm", "releaseName") or app.ref.name
    draft.sources = _sources(app, draft, source, release)
    if source.get("helm"):
        _values(app, draft, source)
    return draft


def _policy(draft: Draft, spec: Obj) -> None:
    server, name = (dig(spec, "destination", key) for key in ("server", "name"))
    if (server or name) and is_remote({"spec": spec}):
        place = draft.address(server or name)
        draft.lose(f"the destination {place}. Use the document, and create its Secrets, on that cluster.")
    if options := [each for each in dig(spec, "syncPolicy", "syncOptions") or () if each not in _OPTIONS]:
        draft.lose(f"the sync options {', '.join(options)}.")
    if not dig(spec, "syncPolicy", "automated", "prune"):
        draft.lose("that it is not pruned automatically. addonctl prunes what leaves the source.")
    draft.spec["ignoreFields"] = []
    for each in (each for each in spec.get("ignoreDifferences") or () if each.get("jsonPointers")):
        if "*" in each["kind"] + each.get("group", ""):
            draft.lose("an entry of spec.ignoreDifferences with a wildcard.")
            continue
        named = present(namespace=each.get("namespace"), name=each.get("name"), paths=each["jsonPointers"])
        draft.spec["ignoreFields"].append({"kind": each["kind"], "group": each.get("group", "")} | named)


def _sources(app: _Application, draft: Draft, source: Obj, release: str) -> list[Obj]:
    stated = [key for key in _TYPES if source.get(key) is not None] or [app.status(source, "sourceType").lower()]
    kinds = [_TYPES[stated[0]]] if stated[0] in _TYPES else ["helm", "kustomize", "manifests"]
    is_oci = required(source, "repoURL").startswith("oci://")
    if kinds == ["plugin"] or (is_oci and not source.get("chart") and "helm" not in kinds):
        draft.lose("the source, since addonctl runs no plugin, and takes only charts from a registry. Add source.")
        return []
    if source.get("chart") or is_oci:
        return [{"helm": _remote_chart(app, draft, source) | {"releaseName": release}}]
    path, repositories = posixpath.normpath(source.get("path") or "."), _git(app, draft, source)
    inner = {kind: {"chart": path, "releaseName": release} if kind == "helm" else {"path": path} for kind in kinds}
    return [{"git": git, kind: each} for git in repositories for kind, each in inner.items()]


def _remote_chart(app: _Application, draft: Draft, source: Obj) -> Obj:
    url, version = draft.address(source["repoURL"]), source.get("targetRevision") or "*"
    login = _login(app, draft, url)
    if url.startswith("oci://"):
        pinned = version.startswith("sha256:")
        return present(chart=f"{url}@{version}" if pinned else url, version=not pinned and version, secretRef=login)
    if _RANGE.search(version) and (synced := app.synced(source)):
        draft.lose(f'the version "{version}". The source stays on {synced}, which was synced last.')
        version = synced
    # A registry is given without a scheme.
    repository = url if "://" in url else draft.address(f"oci://{url}")
    return present(chart=source["chart"], repository=repository, version=version, secretRef=login)


def _git(app: _Application, draft: Draft, source: Obj) -> list[Obj]:
    """Argo CD does not say whether a name is a branch, a tag or the start of a commit."""
    url, name = draft.address(source["repoURL"]), source.get("targetRevision") or "HEAD"
    synced = app.synced(source)
    if name == "HEAD":
        refs: list[Obj] = [{}]
    elif _COMMIT.fullmatch(name) or (len(name) > 6 and synced.startswith(name)):
        refs = [{"commit": synced if synced.startswith(name) else name}]
    elif name.startswith(("refs/heads/", "refs/tags/")):
        refs = [{"branch" if name.startswith("refs/heads/") else "tag": name.split("/", 2)[2]}]
    elif _RANGE.search(name) or name.startswith("refs/"):
        if not synced:
            raise InvalidInput(f'it has not resolved "{name}" yet.')
        draft.lose(f'following "{name}" in Git. The source stays on the commit that was synced last.')
        refs = [{"commit": synced}]
    else:
        refs = [{"branch": name}, {"tag": name}][:: -1 if re.match(r"v?\d+\.\d", name) else 1]
    login = present(secretRef=_login(app, draft, url))
    return [{"url": url} | each | login for each in refs]


def _same(url: str) -> str:
    return url.lower().rstrip("/").removesuffix(".git")


def _login(app: _Application, draft: Draft, url: str) -> Obj | None:
    """The repository's own Secret, or else the template with the longest matching start."""
    matching = []
    for ref, secret in app.logins.items():
        start, kind = _same(decoded(dig(secret, "data", "url") or "")), labels(secret).get(LOGINS)
        fits = _same(url) == start if kind == "repository" else kind == "repo-creds" and _same(url).startswith(start)
        keys = {key for key, text in (secret.get("data") or {}).items() if text}
        if start and fits and any(re.search("password|Token|Key", key) for key in keys):
            matching.append((kind == "repository", len(start), ref, bool(keys & {"password", "bearerToken"})))
    if not matching:
        return None
    *_, ref, usable = max(matching)
    if not usable:
        draft.lose(f"the login in {ref}, whose keys addonctl does not read. Make a Secret for it, and add secretRef.")
    return secret_ref(ref.namespace, ref.name) if usable else None


def _values(app: _Application, draft: Draft, source: Obj) -> None:
    helm = source["helm"]
    if helm.get("skipCrds"):
        draft.spec["crds"] = "external"
    given = helm.get("valuesObject")
    draft.values = parse_values((helm.get("values") or "").encode(), "helm.values") if given is None else given
    # Helm takes every --set before any --set-string.
    for each in sorted(helm.get("parameters") or (), key=lambda each: bool(each.get("forceString"))):
        text = _expanded(app, draft, each.get("value") or "")
        draft.parameters.append((each["name"], parameters.value_of(text, as_text=bool(each.get("forceString")))))
    draft.lacks_values = bool(helm.get("fileParameters"))
    found = [_file(app, draft, source, _expanded(app, draft, name)) for name in _protected(helm)]
    draft.files = [each for each in found if each]
    own = _repositories(draft)
    # An index changes one item of a list that a file may hold, so then the files are copied.
    if own and all(each.git[0] in own for each in draft.files) and not any("[" in path for path, _ in draft.parameters):
        draft.spec["valuesFiles"], draft.files = [each.path for each in draft.files], []


def _protected(helm: Obj) -> list[str]:
    """The names in `valueFiles`, with a leading reference to another source kept from being read as a variable."""
    return [re.sub(r"^\$(?!ARGOCD_|\{)", "$$", name) for name in helm.get("valueFiles") or ()]


def _file(app: _Application, draft: Draft, source: Obj, name: str) -> ValuesFile | None:
    head, _, rest = name.partition("/")
    holder = next((each for each in app.sources if f"${each.get('ref')}" == head), None)
    if "://" in name or (head.startswith("$") and not holder):
        draft.lacks_values = True
        draft.lose(f"the values file {draft.address(name)}, which is in none of its sources.")
        return None
    if holder:
        return ValuesFile(posixpath.normpath(rest), _git(app, draft, holder))
    path = posixpath.normpath(posixpath.join(source.get("path") or "", name)).lstrip("/")
    return ValuesFile(path, _repositories(draft))


def _repositories(draft: Draft) -> list[Obj]:
    return [each["git"] for each in draft.sources if "git" in each]


def _expanded(app: _Application, draft: Draft, text: str) -> str:
    """As Argo CD fills in its build environment, where an unknown variable is empty."""
    known = {
        "$": "$",
        "ARGOCD_APP_NAME": app.ref.name,
        "ARGOCD_APP_NAMESPACE": dig(app.obj, "spec", "destination", "namespace") or "",
        "ARGOCD_APP_PROJECT_NAME": dig(app.obj, "spec", "project") or "",
    }

    def value(match: re.Match[str]) -> str:
        if (name := match[1] or match[2] or "") not in known and name.startswith(("ARGOCD_", "KUBE_")):
            draft.lose("a variable of Argo CD's build environment in helm.parameters or valueFiles. It is left empty.")
        return str(known.get(name, ""))

    return _VARIABLE.sub(value, text)
