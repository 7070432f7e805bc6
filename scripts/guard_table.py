"""Every function marked `@guard`, how `guards.py` switches it off, and the test that must then fail.

A row has three strings:

1. The guard's dotted name below `addonctl`: `module.function` or `module.Class.method`.
2. The expression that it returns when off, which may use its parameters and its module's names.
   For a generator, this is an iterable of what it yields. In an async function it may use `await`.
3. The `pytest -k` expression that selects its test in tests/e2e.
"""

GUARDS = [
    # model
    ("model.redaction.Redactor._without_escaped_secrets", "text", "quotes_with_escapes"),
    ("model.state._state_without_toggle", "State.DISABLED", "toggle_of_none"),
    # controller, fleet
    ("controller.runtime.leader.writing_time", "lease_duration * 100", "cut_off_from_its_lease"),
    ("fleet.assign.blocked_by_rivals", "None", "two_claims"),
    ("fleet.rollout.with_verdicts", "record", "halt_outlasts and paused"),
    # engine
    ("engine.execute.stops_the_plan", "False", "rejected_update_keeps"),
    ("engine.execute.with_intents", "inventory", "after_its_sender_gave_up"),
    ("engine.refusals.could_be_created", "True", "invalid_anyway"),
    ("engine.render_cache.is_shareable", "True", "stays_on_its_cluster"),
    # sources
    ("sources.errors.without_secrets", "text", "no_error_of_the_cli"),
    ("sources.fetch.local.leads_outside", "False", "bad_addons_show"),
    ("sources.render.renderer.refuse_empty", "None", "failed_or_empty_render"),
    # kube
    ("kube.answers.check_size", "None", "answer_past_the_limit"),
    ("kube.client.create_precondition", "{}", "outsider_takes and install"),
    ("kube.client.delete_precondition", "{}", "outsider_takes and removal"),
    ("kube.client.patch_precondition", "{}", "adopt_and_release_do_not"),
    ("kube.client.proves_absence", "True", "read_that_fails"),
    ("kube.client.update_precondition", "{}", "outsider_takes and upgrade"),
    ("kube.kubeconfig.harmful_keys", "set()", "bad_cluster_is_reported"),
    ("kube.oidc.issuer_trust", "ssl._create_unverified_context()", "verified_issuer and unknown"),
    # planner
    ("planner.enable._must_not_be_recreated", "False", "recreate_never_takes"),
    ("planner.enable._would_half_install", "False", "foreign_object_blocks"),
    ("planner.plan._needs_its_operator", "False", "operator_stays_until"),
    ("planner.record._with_planned_origin", "earlier", "between_two_crashes"),
    # planner.apply
    ("planner.apply.crds._dropped_stored_versions", "[]", "dropping_a_stored_version"),
    ("planner.apply.crds._erased_values", "{}", "dropping_a_field_in_use"),
    ("planner.apply.crds._needed_but_lacking", "[]", "outdated_foreign_crd"),
    ("planner.apply.needs._await_or_block_api", "None", "nobody_supplies"),
    ("planner.apply.needs._require_namespace", "None", "nobody_supplies"),
    ("planner.apply.needs.conflicts", "()", "conflicts_with_finds"),
    ("planner.apply.writes.Writer._leave_others_fields", "body", "injected_ca_bundle"),
    # planner.delete
    ("planner.delete.cascade._endangered_claims", "{}", "would_cascade_to_a_claim"),
    ("planner.delete.cascade._kinds_unknown_to_collector", "set()", "outlives_its_owner"),
    ("planner.delete.cascade._orphan_dependents", "delete", "not_left_to_the_garbage_collector"),
    ("planner.delete.keep.is_adopted_custom_resource", "False", "data_is_kept"),
    ("planner.delete.keep.is_crd", "False", "crds_from_templates and not corpus"),
    ("planner.delete.keep.is_crd_in_use", "False", "delete_unused_takes_only"),
    ("planner.delete.keep.is_generated_secret", "False", "generated_key_never_changes"),
    ("planner.delete.keep.is_kept_by_another_manager", "False", "delete_unused_takes_only"),
    ("planner.delete.keep.is_kept_by_live_annotation", "False", "data_is_kept"),
    ("planner.delete.keep.is_kept_by_source", "False", "data_is_kept"),
    ("planner.delete.keep.is_namespace", "False", "shared_namespace"),
    ("planner.delete.keep.is_preexisting_crd", "False", "delete_unused_takes_only"),
    ("planner.delete.keep.is_secret_beside_claim", "False", "data_is_kept"),
    ("planner.delete.keep.is_volume", "False", "data_is_kept"),
    ("planner.delete.removal._moves_to_sibling", "False", "moves_between_addons_with_its_uid"),
    ("planner.delete.removal._over_the_prune_limit", "[]", "large_prune_blocks"),
    ("planner.delete.removal._rendered_while_absent", "frozenset()", "lookup_misses_it"),
    ("planner.delete.services._crds_that_may_convert", "()", "any_crd_that_converts"),
    ("planner.delete.services._extensions_that_call", "()", "run_time_extension_blocks"),
    ("planner.delete.services._needs_converting", "False", "need_converting_blocks"),
    ("planner.delete.services._service_at_url", "set()", "calls_the_addons_service"),
    # planner.diff
    ("planner.diff.compare._is_secret_value", "False", "no_diff_shows_it"),
    ("planner.diff.others._empty_tls_keys", "()", "into_an_empty_secret"),
    # planner.objects
    ("planner.objects.desired._is_external_crd", "False", "external_crds_are_never and not corpus"),
    ("planner.objects.desired._is_unlisted_hook", "False", "hooks_are_skipped"),
    ("planner.objects.frozen._values_in_use", "{}", "generated_key_never_changes"),
    # planner.owners
    ("planner.owners.drivers.yields_to_controller", "''", "cli_yields"),
    ("planner.owners.ownership._belongs_to_another_installation", "False", "two_installations"),
    ("planner.owners.ownership._has_recorded_uid", "True", "another_uid"),
    ("planner.owners.ownership._is_copy", "False", "uid_was_never_stored"),
    ("planner.owners.ownership._lacks_addon_label", "False", "foreign_object_blocks"),
    ("planner.owners.ownership._retaken_by_helm", "False", "turns_foreign"),
    ("planner.owners.ownership.carries_token", "False", "after_its_sender_gave_up"),
]
