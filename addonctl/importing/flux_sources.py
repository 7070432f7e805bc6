"""Flux's GitRepository, HelmRepository and OCIRepository as an `Addon`'s source."""

import re
from collections.abc import Mapping

from addonctl.importing.draft import Draft, fields, present, required, secret_ref
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref, dig

GROUP = "source.toolkit.fluxcd.io"
_COMMON = "url interval timeout suspend secretRef provider"
_HANDLED = {
    "GitRepository": fields(_COMMON, "ref sparseCheckout"),
    "HelmRepository": fields(_COMMON, "type insecure certSecretRef accessFrom"),
    "OCIRepository": fields(_COMMON, "ref insecure certSecretRef layerSelector verify"),
}


def ref_to(reference: Obj, namespace: str) -> Ref:
    return Ref(GROUP, reference["kind"], reference.get("namespace") or namespace, reference["name"])


def find(draft: Draft, ref: Ref, related: Mapping[Ref, Obj], *kinds: str) -> Obj | None:
    """The source object, if it is of one of these kinds. What it has that an `Addon` has not is named."""
    if ref.kind not in kinds:
        draft.lose(f"the source, since addonctl cannot read this from {ref}. Publish it elsewhere, and add source.")
        return None
    if (found := related.get(ref)) is None:
        raise InvalidInput(f"its source {ref} does not exist, or may not be read.")
    if ref.kind in _HANDLED:
        draft.lose_others(found, _HANDLED[ref.kind], ref)
    if dig(found, "spec", "provider") not in (None, "generic"):
        draft.lose(f"spec.provider of {ref}. addonctl logs in only with a secretRef.")
    return found


def _credentials(draft: Draft, source: Obj) -> Obj | None:
    login, authority = (dig(source, "spec", key, "name") for key in ("secretRef", "certSecretRef"))
    if authority:
        both = f" Copy its ca.crt into the Secret {login}." * (login not in (None, authority))
        draft.lose(f"a client certificate in spec.certSecretRef, if the Secret {authority} has one.{both}")
    return secret_ref(source["metadata"]["namespace"], login or authority)


def _revision(source: Obj) -> tuple[str, str]:
    """The name and the digest of what Flux fetched last."""
    name, _, content = (dig(source, "status", "artifact", "revision") or "").rpartition("@")
    return name, content


def git(draft: Draft, source: Obj) -> Obj:
    url = draft.address(required(source, "spec.url"))
    return present(url=url, **_git_ref(draft, source), secretRef=_credentials(draft, source))


def _git_ref(draft: Draft, source: Obj) -> Obj:
    """In Flux's order of precedence, and with its default branch."""
    ref, (fetched, content) = dig(source, "spec", "ref") or {}, _revision(source)
    if ref.get("commit"):
        return {"commit": ref["commit"]}
    for prefix, key in (("refs/heads/", "branch"), ("refs/tags/", "tag")):
        if ref.get("name", "").startswith(prefix):
            return {key: ref["name"].removeprefix(prefix)}
    if not (moving := ref.get("name") or ref.get("semver")):
        return {"tag": ref["tag"]} if ref.get("tag") else {"branch": ref.get("branch") or "master"}
    if not content:
        raise InvalidInput(f'its GitRepository has not resolved "{moving}" yet.')
    draft.lose(f'following "{moving}" in Git. The source stays on what Flux fetched last.')
    return {"commit": content.rpartition(":")[2]} if ref.get("name") else {"tag": fetched}


def chart_in_repository(draft: Draft, source: Obj, chart: str, version: str) -> Obj:
    url, plain = draft.address(required(source, "spec.url")), dig(source, "spec", "insecure")
    return present(chart=chart, repository=url, version=version, plainHttp=plain, secretRef=_credentials(draft, source))


def chart_in_registry(draft: Draft, source: Obj) -> Obj:
    place = _artifact(draft, source, draft.address(required(source, "spec.url")))
    return place | present(plainHttp=dig(source, "spec", "insecure"), secretRef=_credentials(draft, source))


def _artifact(draft: Draft, source: Obj, url: str) -> Obj:
    """A tag has an underscore where a version has a plus sign."""
    ref, (fetched, content) = dig(source, "spec", "ref") or {}, _revision(source)
    asked = ref.get("semver") or ref.get("tag") or "latest"
    if ref.get("digest"):
        return {"chart": f"{url}@{ref['digest']}"}
    if not ref.get("semver") and re.match(r"v?\d+\.\d+\.\d", asked):
        return {"chart": url, "version": asked.replace("_", "+")}
    if content:
        draft.lose(f'following "{asked}". The source stays on what Flux fetched last.')
    if ref.get("semver"):
        return {"chart": url, "version": (fetched or asked).replace("_", "+")}
    return {"chart": f"{url}@{content}" if content else f"{url}:{asked}"}


def verify(draft: Draft, given: Obj | None, namespace: str) -> Obj | None:
    if not given:
        return None
    if given.get("provider", "cosign") == "cosign" and (name := dig(given, "secretRef", "name")):
        return {"secretRef": secret_ref(namespace, name)}
    draft.lose("verify, since addonctl checks a chart only against cosign or PGP keys in a Secret.")
    return None
