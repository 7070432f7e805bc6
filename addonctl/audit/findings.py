"""From what was read to findings: each tool's deletes, with their cascades, told as the data that they destroy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from addonctl.audit.cascade import IMMORTAL, Cascades, Loss
from addonctl.audit.read import Reading
from addonctl.model import wellknown
from addonctl.model.audit import Audit, AuditedObject, Finding, Verdict, ref_of, severity
from addonctl.model.objects import CONFIG_MAP, CRD, NAMESPACE, SECRET, SERVICE_ACCOUNT, Obj, Ref
from addonctl.peers import argocd, flux, helm, helm_records, kkp, olm
from addonctl.peers.objects import ClusterObjects, Live
from addonctl.peers.removal import HOOK_DOUBT, UNNAMED, Fate, Removal, kept, name_of, unknown
from addonctl.planner.plan import listed

_MADE_BY_KUBERNETES = ((*SERVICE_ACCOUNT, "default"), (*CONFIG_MAP, "kube-root-ca.crt"))
_GRANT = "Run it as a user who may list every kind and read Secrets, and mend any API that fails."


def audit_of(reading: Reading, kkp_cluster: Obj | None = None) -> Audit:
    cluster, removals = reading.cluster, _removals(reading, kkp_cluster)
    cascades, blind_spot = Cascades(cluster, removals), _blind_spot(cluster)
    findings = [_Judgement(cluster, cascades, each).finding(blind_spot) for each in removals]
    if cluster.unread:
        rows = (
            AuditedObject(*kind, "", "", Verdict.UNKNOWN, _sentence(why))
            for kind, why in sorted(cluster.unread.items())
        )
        findings.append(Finding("", "", "", "", _GRANT, tuple(rows)))
    return worst_first(findings)


def worst_first(findings: list[Finding]) -> Audit:
    by_name = sorted(findings, key=lambda each: (each.cluster, each.tool, each.name, each.trigger))
    return Audit(tuple(sorted(by_name, key=severity, reverse=True)))


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}." if text.startswith("you ") else f"{text}."


def _removals(reading: Reading, kkp_cluster: Obj | None) -> list[Removal]:
    cluster = reading.cluster
    uninstalls = {key: helm.uninstall(cluster, key, release) for key, release in reading.releases.items()}
    of_others = [*flux.removals(cluster, uninstalls), *kkp.removals(cluster, uninstalls, kkp_cluster)]
    # Flux would undo an upgrade by hand.
    for key in {flux.release_of(*each)[0] for each in cluster.bodies_of(flux.HELM_RELEASE)} & uninstalls.keys():
        uninstalls[key] = replace(uninstalls[key], fix=flux.RELEASE_FIX)
    known = {(release.namespace, name) for (_, name), release in reading.releases.items()} | _retired(cluster)
    of_helm = [*uninstalls.values(), *helm.without_records(cluster, known)]
    return [*of_helm, *of_others, *argocd.removals(cluster), *olm.removals(cluster)]


def _retired(cluster: ClusterObjects) -> set[tuple[str, str]]:
    """The releases that `adopt` has hidden from Helm."""
    return {
        (each.labels.get(wellknown.RELEASE_NAMESPACE_LABEL, each.ref.namespace), each.labels.get("name", ""))
        for each in (*cluster.by_kind[SECRET], *cluster.by_kind[CONFIG_MAP])
        if each.labels.get("owner") == helm_records.RETIRED
    }


def _blind_spot(cluster: ClusterObjects) -> str:
    """Why any delete could cascade further than the audit sees."""
    owners = {
        owner.ref.group_kind
        for each in cluster.objects.values()
        if cluster.holds_data(each.ref.group_kind)
        for owner in each.owners
    }
    kinds = [kind[1] for kind in cluster.unread if cluster.holds_data(kind) or kind in owners]
    return f"What it deletes may own more, since these kinds cannot be listed: {listed(kinds)}." if kinds else ""


class _Judgement:
    """What one removal destroys, may destroy and spares."""

    def __init__(self, cluster: ClusterObjects, cascades: Cascades, removal: Removal) -> None:
        self._cluster, self._cascades, self._removal = cluster, cascades, removal
        self._sure = cascades.loss(removal, {Verdict.DESTROYED})
        fates = (fate for each in self._sure.removals for fate in each.fates.values())
        unsure = cluster.unread or any(each.verdict is Verdict.UNKNOWN for each in fates)
        self._possible = cascades.loss(removal, {Verdict.DESTROYED, Verdict.UNKNOWN}) if unsure else self._sure
        self._named = {ref: fate for each in reversed(self._possible.removals) for ref, fate in each.fates.items()}
        self._its_own = cascades.with_descendants(self._named)

    def finding(self, blind_spot: str) -> Finding:
        removal = self._removal
        doubts = {ref: why for each in self._possible.removals for ref, why in each.doubts.items()}
        lost = dict(self._lost())
        rows = [self._row(ref, fate) for ref, fate in (lost | dict(self._spared(doubts))).items()]
        rows += (AuditedObject(*ref, Verdict.UNKNOWN, why) for ref, why in doubts.items())
        if blind_spot and self._possible.causes:
            rows.append(AuditedObject(*UNNAMED, Verdict.UNKNOWN, blind_spot))
        order = list(Verdict)
        rows.sort(
            key=lambda e: (order.index(e.verdict), e.others is not None, -(e.others or 0), -(e.resources or 0), str(e))
        )
        return Finding(removal.tool, removal.kind, removal.name, removal.trigger, self._fix(lost, rows), tuple(rows))

    def _fix(self, lost: Mapping[Ref, Fate], rows: Sequence[AuditedObject]) -> str:
        """It names the deletes that lead to the worst rows first."""
        refs = [ref for each in rows if (ref := ref_of(each)) in lost]
        roots = [
            *dict.fromkeys((self._sure if e in self._sure.causes else self._possible).causes[e].root for e in refs)
        ]
        named = ", ".join(map(str, roots[:2])) + f" and {len(roots) - 2} more" * (len(roots) > 2)
        fixes = [self._removal.fix.replace("{}", "them" if roots == refs and roots[1:] else named)] if roots else []
        fixes += (each.doubts_fix for each in self._possible.removals if each.doubts)
        return " ".join(filter(None, dict.fromkeys(fixes)))

    def _lost(self) -> Iterator[tuple[Ref, Fate]]:
        for ref, cause in self._possible.causes.items():
            sure = self._sure.causes.get(ref)
            if self._has_a_row(ref, self._sure if sure else self._possible):
                yield (
                    ref,
                    Fate(Verdict.DESTROYED, sure.why) if sure else unknown(self._with_its_doubt(cause.why, cause.root)),
                )

    def _with_its_doubt(self, why: str, root: Ref) -> str:
        first = self._removal.fates[root]
        return why if first.why == why or first.verdict is not Verdict.UNKNOWN else f"{why} Of {root}: {first.why}"

    def _has_a_row(self, ref: Ref, loss: Loss) -> bool:
        """A CRD's row counts its resources, so they have none of their own unless a record names them."""
        if (ref.kind, name_of(ref)) == (self._removal.kind, self._removal.name):
            return False
        if self._cluster.addon_of(ref):
            return True
        crd = self._cluster.crd_of.get(ref.group_kind)
        return self._cluster.holds_data(ref.group_kind) and (ref in self._named or crd not in loss.causes)

    def _spared(self, doubts: Mapping[Ref, str]) -> Iterator[tuple[Ref, Fate]]:
        hooks = HOOK_DOUBT in doubts.values()
        but = "But a delete hook may delete it." if hooks else "But not all that decides is known."
        for ref, fate in self._named.items():
            if ref not in self._possible.causes and self._has_a_row(ref, self._possible):
                fate = kept("The API server refuses to delete it.") if ref in IMMORTAL else fate
                yield ref, unknown(f"{fate.why} {but}") if doubts else fate

    def _row(self, ref: Ref, fate: Fate) -> AuditedObject:
        held, addon = self._held(ref), self._cluster.addon_of(ref)
        if held is None:
            return AuditedObject(*ref, *fate, addon=addon)
        return AuditedObject(*ref, *fate, len(held), sum(each not in self._its_own for each in held), addon)

    def _held(self, ref: Ref) -> list[Ref] | None:
        """The object itself, or what a CRD or Namespace holds. None if any of that could not be read."""
        cluster = self._cluster
        if ref.group_kind == CRD:
            kind = cluster.crds.get(ref.name)
            return [each.ref for each in self._cascades.contents(ref)] if kind and kind not in cluster.unread else None
        if ref.group_kind != NAMESPACE:
            return [ref] if ref in cluster.objects else None
        if any(cluster.apis.resources[kind].namespaced for kind in cluster.unread):
            return None
        return [each.ref for each in self._cascades.contents(ref) if not self._is_incidental(each)]

    def _is_incidental(self, live: Live) -> bool:
        """What nobody would miss in a Namespace: pods, Endpoints, Helm's records and the like."""
        ref = live.ref
        if self._cluster.holds_data(ref.group_kind):
            return False
        automatic = ref.kind == "Endpoints" or (*ref.group_kind, ref.name) in _MADE_BY_KUBERNETES
        return automatic or bool(live.owners) or ref.name.startswith("sh.helm.release.")
