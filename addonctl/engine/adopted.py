"""The last step of an adoption: an audit of what was taken."""

from collections import defaultdict
from dataclasses import replace

from addonctl.engine.connection import ClusterConnection
from addonctl.model import audit
from addonctl.model.errors import ClusterError
from addonctl.model.objects import Ref
from addonctl.model.results import AddonResult, Phase, ref_of
from addonctl.planner.plan import listed

_SEE = 'See "addonctl audit".'


async def with_audit(connection: ClusterConnection, result: AddonResult) -> AddonResult:
    from addonctl.audit import findings, read

    ours = {ref_of(each) for each in result.resources if each.origin}
    if result.phase in (Phase.BLOCKED, Phase.FAILED) or not ours:
        return result
    try:
        reading = await read.read(connection.client, lambda _: None, only={ref.group_kind for ref in ours})
    except ClusterError as error:
        return replace(result, warnings=(*result.warnings, f"the audit afterwards failed: {error}"))
    at_risk = defaultdict[str, set[Ref]](set)
    for finding in findings.audit_of(reading):
        refs = (audit.ref_of(each) for each in finding.objects if each.verdict is not audit.Verdict.KEPT)
        at_risk[finding.title] |= ours.intersection(refs)
    warnings = [f"{title} could still delete {listed(refs, 3)}. {_SEE}" for title, refs in at_risk.items() if refs]
    if unread := reading.cluster.unread:
        warnings.append(f"the audit could not list {listed(kind for _, kind in unread)}, so it may miss a tool. {_SEE}")
    if warnings:
        return replace(result, warnings=(*result.warnings, *warnings))
    word = "an audit finds that no other tool would now delete any of its objects."
    return replace(result, message=f"{result.message} {word}".strip())
