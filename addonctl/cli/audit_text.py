"""An audit as text for 80 columns: the worst first, each with its rule and its fix."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from addonctl.cli.terminal import plain
from addonctl.model.audit import Audit, AuditedObject, Finding, Verdict
from addonctl.model.objects import CRD, NAMESPACE
from addonctl.model.text import counted

_WIDTH, _INDENT = 80, 12
_MOST_FINDINGS, _MOST_RULES, _MOST_ROWS, _MOST_TITLES = 15, 4, 4, 3
_WORDS = {
    Verdict.DESTROYED: ("destroys", "bold red"),
    Verdict.UNKNOWN: ("unknown", "yellow"),
    Verdict.KEPT: ("keeps", "green"),
}


def lines(audit: Audit, *, everything: bool = False) -> Iterator[str]:
    alike = defaultdict[object, list[Finding]](list)
    for each in (each for each in audit if everything or each.verdict is not Verdict.KEPT):
        # Rows with no name have only their reason to tell them apart.
        rows = tuple(replace(row, why="") if row.name else row for row in _shown(each, everything))
        alike[each.cluster, rows].append(each)
    shown = list(islice(alike.values(), None if everything else _MOST_FINDINGS))
    for group in shown:
        yield from _group(group, everything)
        yield ""
    if len(shown) < len(alike):
        yield plain(f"{counted(len(alike) - len(shown), 'lesser finding')} left out. --all shows everything.", "dim")
    yield from _totals(audit)


def _shown(finding: Finding, everything: bool) -> Iterable[AuditedObject]:
    return (each for each in finding.objects if everything or each.verdict is not Verdict.KEPT)


def _group(findings: Sequence[Finding], everything: bool) -> Iterator[str]:
    """Findings that come to the same, such as a HelmRelease and its release."""
    triggers = defaultdict[str, list[str]](list)
    for each in findings:
        triggers[each.title].append(each.trigger)
    where = f"{findings[0].cluster}: " * bool(findings[0].cluster)
    titles = [where + ": ".join(filter(None, (name, " or ".join(each)))) for name, each in triggers.items()]
    for title in _first(titles, None if everything else _MOST_TITLES):
        yield from (plain(each, "bold") for each in _wrap(title, 0))
    by_rule = defaultdict[tuple[Verdict, str], list[AuditedObject]](list)
    for row in _shown(findings[0], everything):
        by_rule[row.verdict, row.why].append(row)
    for verdict in Verdict:
        yield from _verdict(
            verdict, {why: rows for (each, why), rows in by_rule.items() if each is verdict}, everything
        )
    others = (row.why for each in findings[1:] for row in _shown(each, everything))
    for why in list(dict.fromkeys(e for e in others if e not in {why for _, why in by_rule}))[:_MOST_RULES]:
        yield from _labelled("", "", [plain(each, "dim") for each in _wrap(_short(why))])
    for fix in dict.fromkeys(each.fix for each in findings if each.fix):
        yield from _labelled("fix", "cyan", _wrap(_short(fix)))


def _verdict(verdict: Verdict, by_rule: dict[str, list[AuditedObject]], everything: bool) -> Iterator[str]:
    rules = list(by_rule.items())
    shown = rules if everything else rules[:_MOST_RULES]
    for why, rows in shown:
        named = [each for each in rows if each.name]
        most = len(named) if everything or len(named) == _MOST_ROWS + 1 else _MOST_ROWS
        texts = [line for each in named[:most] for line in _row(each)] + _more(named[most:])
        reason = _wrap(_short(why))
        yield from _labelled(*_WORDS[verdict], [*texts, *(plain(each, "dim" * bool(texts)) for each in reason)])
    if rest := [row for _, rows in rules[len(shown) :] for row in rows]:
        yield from _labelled(*_WORDS[verdict], _more(rest))


def _short(text: str) -> str:
    return text.replace(f"{CRD[1]}/", "CRD/")


def _row(row: AuditedObject) -> list[str]:
    name, notes = plain(_short(str(row))), []
    if (row.group, row.kind) in (CRD, NAMESPACE):
        notes.append(_holdings(row.resources, row.others))
    elif row.others and not row.addon:
        notes.append("someone else's")
    if row.addon:
        notes.append(f"of addonctl's {row.addon}")
    note = plain(", ".join(notes))
    if _INDENT + len(line := f"{name}: {note}" if note else name) <= _WIDTH:
        return [line]
    # A name that is too long for a line breaks after its namespace.
    head, slash, last = name.rpartition("/")
    names = [name] if _INDENT + len(name) < _WIDTH else [head + slash, f"  {last}"]
    return [*names[:-1], f"{names[-1]}:", f"  {note}"] if note else names


def _holdings(resources: int | None, others: int | None) -> str:
    if resources is None:
        return "resources unknown"
    if not resources:
        return "empty"
    share = "none" if not others else "all" if others == resources else f"{others:,}"
    return f"{counted(resources, 'resource')}, " + ("" if resources == others == 1 else f"{share} ") + "someone else's"


def _more(rows: Sequence[AuditedObject]) -> list[str]:
    if not rows:
        return []
    holders = [each for each in rows if (each.group, each.kind) in (CRD, NAMESPACE)]
    kinds = Counter("CRD" if each.kind == CRD[1] else each.kind or "other" for each in rows)
    text = "and " + ", ".join(f"{count:,} x {kind}" for kind, count in kinds.most_common())
    if holders:
        counts = [each.resources for each in holders]
        total = None if None in counts else sum(filter(None, counts))
        text += f": {_holdings(total, sum(each.others or 0 for each in holders))}"
    return _wrap(text)


def _totals(audit: Audit) -> Iterator[str]:
    """A Kustomization that both prunes and deletes counts once, by the worse."""
    worst = dict[tuple[str, ...], Verdict]()
    for each in sorted((each for each in audit if each.tool), key=lambda each: list(Verdict).index(each.verdict)):
        worst.setdefault((each.cluster, each.tool, each.kind, each.name), each.verdict)
    counts = Counter(worst.values())
    lost, unsure, safe = (counts[each] for each in Verdict)
    text = f"Of {counted(len(worst), 'removal')}, {lost} would destroy data, {unsure} may, and {safe} would not."
    text = text if worst else "No Helm release, and nothing of Flux, Argo CD, OLM or KKP, was found."
    yield from (
        plain(each, "bold") for each in _wrap(text + " Not all could be read." * any(not e.tool for e in audit), 0)
    )
    rows = (row for each in audit for row in each.objects if row.verdict is not Verdict.KEPT)
    if addons := sorted({row.addon for row in rows} - {""}):
        yield from _wrap(f"Another tool could delete objects of addonctl's {', '.join(addons)}.", 0)
    if lost:
        yield plain('To move one to addonctl, start with "addonctl import".', "dim")


def _first(texts: list[str], most: int | None) -> list[str]:
    return texts if most is None or len(texts) <= most + 1 else [*texts[:most], f"and {len(texts) - most} more"]


def _wrap(text: str, indent: int = _INDENT) -> list[str]:
    return textwrap.wrap(plain(text), _WIDTH - indent, break_long_words=False, break_on_hyphens=False)


def _labelled(word: str, style: str, texts: Sequence[str]) -> Iterator[str]:
    for number, text in enumerate(texts):
        yield (" " * _INDENT if number else plain(f"  {word:<{_INDENT - 2}}", style)) + text
