"""Switch each safety guard off, in a copy of the source, and see its test against a real API server fail."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parent.parent
# The guard's file, its text, what replaces that, and words in the name of its test.
GUARDS = [
    ("model/state.py", "return cls.UNMANAGED", "return cls.DISABLED", "toggle_of_none"),
    ("planner/ownership.py", "found.get(marks.ADDON_LABEL) != signed.addon", "False", "foreign_object_blocks"),
    (
        "planner/ownership.py",
        "found.get(marks.OWNER_LABEL, signed.owner) != signed.owner",
        "False",
        "two_installations",
    ),
    ("planner/ownership.py", "return entry.uid == uid(live)", "return True", "another_uid"),
    ("planner/ownership.py", "return bool(entry.token) and", "return False and", "after_its_sender_gave_up"),
    ("planner/ownership.py", " and not _is_copy(live, signed)", "", "uid_was_never_stored"),
    ("planner/record.py", "origin=step.entry.origin,", "", "between_two_crashes"),
    ("planner/ownership.py", "Standing.FOREIGN if written else", "Standing.FOREIGN if False else", "turns_foreign"),
    ("planner/enable.py", "blocking=not at.installed", "blocking=False", "foreign_object_blocks"),
    ("planner/enable.py", "needs.conflicts(at, desired)", "()", "conflicts_with_finds"),
    ("planner/enable.py", "needed.blockers |", "{} |", "nobody_supplies"),
    (
        "planner/enable.py",
        "if keep.reason(at, step.entry, live) or (old and old.keep):",
        "if False:",
        "recreate_never_takes",
    ),
    ("planner/keep.py", "else Reason.CRD", "else None", "crds_from_templates and not corpus"),
    ("planner/keep.py", "return Reason.NAMESPACE", "return None", "shared_namespace"),
    ("planner/keep.py", "return Reason.VOLUME", "return None", "data_is_kept"),
    ("planner/keep.py", "if entry.keep or asks_to_stay(annotations(live)):", "if entry.keep:", "data_is_kept"),
    ("planner/keep.py", "if entry.keep or asks_to_stay", "if asks_to_stay", "data_is_kept"),
    ("planner/keep.py", "if ref.custom and", "if False and", "data_is_kept"),
    ("planner/keep.py", "return Reason.GENERATED", "return None", "generated_key_never_changes"),
    ("planner/keep.py", "return Reason.BESIDE_CLAIM", "return None", "data_is_kept"),
    ("planner/keep.py", "if entry.origin is not Origin.CREATED:", "if False:", "delete_unused_takes_only"),
    ("planner/keep.py", "return Reason.IN_USE if", "return None if", "delete_unused_takes_only"),
    ("planner/keep.py", "or _kept_by_another(live, at.marks.manager)", "", "delete_unused_takes_only"),
    ("planner/desired.py", 'spec.crds == "external"', "False", "external_crds_are_never and not corpus"),
    ("planner/desired.py", "if events and not events & set(addon.spec.hooks):", "if False:", "hooks_are_skipped"),
    (
        "planner/cascade.py",
        "if hanging := endangered.get(step.ref):",
        "if hanging := None:",
        "would_cascade_to_a_claim",
    ),
    ("planner/cascade.py", 'propagation="Orphan"', 'propagation="Background"', "not_left_to_the_garbage_collector"),
    ("planner/cascade.py", "_DISCOVERY_SECONDS = 45", "_DISCOVERY_SECONDS = 0", "outlives_its_owner"),
    ("planner/crds.py", "if version not in new]:", "if False]:", "dropping_a_stored_version"),
    ("planner/crds.py", "if not losses:", "if True:", "dropping_a_field_in_use"),
    ("planner/crds.py", "if needs:", "if False:", "outdated_foreign_crd"),
    ("planner/removal.py", "if len(pruned) <= _SMALL_PRUNE or", "if True or", "large_prune_blocks"),
    ("planner/removal.py", "elif ref in takers:", "elif False:", "moves_between_addons_with_its_uid"),
    ("planner/removal.py", "if lookups and", "if False and", "lookup_misses_it"),
    ("planner/services.py", "if address else", "if False else", "calls_the_addons_service"),
    ("planner/services.py", ", *at.observed.list(CRD, reduce=_may_convert)", "", "any_crd_that_converts"),
    ("planner/others.py", "if ref.group_kind == SECRET:", "if False:", "into_an_empty_secret"),
    ("model/redaction.py", "in list(self._patterns(text)):", "in ():", "quotes_with_escapes"),
    ("planner/services.py", "if not needed or ref in doomed:", "if True:", "run_time_extension_blocks"),
    ("planner/services.py", "and _needs_converting(at, live)", "and False", "need_converting_blocks"),
    (
        "planner/plan.py",
        "return Stage.REMOVE_CUSTOM_RESOURCES if ref.custom",
        "return Stage.REMOVE_REST if ref.custom",
        "operator_stays_until",
    ),
    ("planner/frozen.py", 'if value not in (ABSENT, "") and', "if False and", "generated_key_never_changes"),
    ("planner/writes.py", "for path in left:", "for path in ():", "injected_ca_bundle"),
    ("planner/compare.py", "HIDDEN if hide or redactor.finds(value) else", "HIDDEN if False else", "no_diff_shows_it"),
    ("sources/renderer.py", "if not objects:", "if False:", "failed_or_empty_render"),
    ("sources/renderer.py", "Redactor(given - {addon.name, addon.namespace})", "Redactor()", "no_error_of_the_cli"),
    ("sources/local.py", "if not path.resolve().is_relative_to", "if not path.is_relative_to", "bad_addons_show"),
    ("kube/client.py", "if live else CREATE_ONLY", "if live else {}", "outsider_takes and install"),
    ("kube/client.py", "(_exactly(live) if live else", "({} if live else", "outsider_takes and upgrade"),
    ("kube/client.py", ', "preconditions": _exactly(live)', "", "outsider_takes and removal"),
    (
        "kube/client.py",
        'changes.get("metadata", {}) | _exactly(live)',
        'changes.get("metadata", {})',
        "adopt_and_release_do_not",
    ),
    ("kube/client.py", "if error.status == 404 and error.name == ref.name:", "if True:", "read_that_fails"),
    (
        "kube/kubeconfig.py",
        "if refused := sections[name].keys() - (_HARMLESS[name] & plain):",
        "if refused := ():",
        "bad_cluster_is_reported",
    ),
    ("kube/oidc.py", '["idp-issuer-url"], trust', '["idp-issuer-url"], None', "verified_issuer and unknown"),
    ("engine/execute.py", "self._inventory.with_entries(self._intents)", "self._inventory", "after_its_sender_gave_up"),
    ("engine/execute.py", "if outcome.again or outcome.rejected or", "if outcome.again or", "rejected_update_keeps"),
    ("engine/execute.py", "return error.status == 409", "return True", "invalid_anyway"),
    ("engine/passes.py", "and not batch.force:", "and False:", "cli_yields"),
    ("engine/passes.py", "not early.suffices_for(planned.plan)", "False", "while_helm_runs"),
    ("controller/orders.py", "if message else None", "if False else None", "two_claims"),
    ("controller/leader.py", "self._duration * 2 / 3", "self._duration * 2", "cut_off_from_its_lease"),
]


def pattern(text):
    """However the formatter has broken it into lines."""
    return r"\s*".join(map(re.escape, text.split()))


def fails_without(guard):
    file, text, replacement, test = guard
    with tempfile.TemporaryDirectory() as folder:
        for part in ("addonctl", "tests", "config", "examples"):
            shutil.copytree(ROOT / part, Path(folder, part))
        shutil.copy(ROOT / "pyproject.toml", folder)
        source = Path(folder, "addonctl", file)
        changed, found = re.subn(pattern(text), lambda _: replacement, source.read_text(), count=1)
        source.write_text(changed)
        command = [sys.executable, "-m", "pytest", "-x", "-q", "tests/e2e", "-k", test]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True
        )
    # An error in setting up is not the test noticing.
    noticed = found and re.search(r"^FAILED .*", done.stdout, re.MULTILINE)
    print("noticed" if noticed else "NOT NOTICED" if found else "NOT FOUND", file, repr(text), flush=True)
    return bool(noticed)


if __name__ == "__main__":
    chosen = [each for each in GUARDS if all(word in " ".join(each) for word in sys.argv[1:])]
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(fails_without, chosen))
    print(f"{sum(outcomes)} of {len(outcomes)} guards' tests fail without them")
    sys.exit(not all(outcomes))
