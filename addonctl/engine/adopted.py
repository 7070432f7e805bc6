"""The last step of an adoption: an audit of what was taken."""

from collections import defaultdict
from dataclasses import replace

from addonctl import crashes
from addonctl.engine.connection import ClusterConnection
from addonctl.model import audit
from addonctl.model.objects import Obj, Ref
from addonctl.model.results import AddonResult, Phase, ref_of
from addonctl.planner.plan import listed

_ALL_CLEAR = "an audit finds that no other tool would now delete any of its objects."


async def with_audit(connection: ClusterConnection, result: AddonResult, kkp_cluster: Obj | None = None) -> AddonResult:
    """`kkp_cluster` is this cluster's object in a KKP seed."""
    ours = {ref_of(each) for each in result.resources if each.origin}
    if result.phase in (Phase.BLOCKED, Phase.FAILED) or not ours:
        return result
    try:
        warnings = [f'{each}. See "addonctl audit".' for each in await _risks(connection, ours, kkp_cluster)]
    except Exception as error:
        warnings = [f"the audit afterwards failed: {crashes.explain(error, addon=result.name)}"]
    if warnings:
        return replace(result, warnings=(*result.warnings, *warnings))
    return replace(result, message=f"{result.message} {_ALL_CLEAR}".strip())


async def _risks(connection: ClusterConnection, ours: set[Ref], kkp_cluster: Obj | None) -> list[str]:
    from addonctl.audit import findings, read

    reading = await read.read(connection.client, lambda _: None, only={ref.group_kind for ref in ours})
    at_risk = defaultdict[str, set[Ref]](set)
    for finding in findings.audit_of(reading, kkp_cluster):
        refs = (audit.ref_of(each) for each in finding.objects if each.verdict is not audit.Verdict.KEPT)
        at_risk[finding.title] |= ours.intersection(refs)
    risks = [f"{title} could still delete {listed(refs, 3)}" for title, refs in at_risk.items() if refs]
    unread = [kind for _, kind in reading.cluster.unread]
    unread += (f"the Helm release {'/'.join(key)}" for key, each in reading.releases.items() if each.problem)
    return risks + [f"the audit could not read {listed(unread)}, so it may miss a tool"] * bool(unread)
