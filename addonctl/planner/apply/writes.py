"""The step for one rendered object that is absent or may be written: create, adopt, update, or nothing."""

from dataclasses import dataclass, replace

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Origin
from addonctl.model.objects import AUTOSCALER, JOB, SECRET, STATEFUL_SET, Obj, Ref, annotations, dig, uid, version_of
from addonctl.model.redaction import Redactor
from addonctl.model.results import Action, Reason
from addonctl.planner import health
from addonctl.planner.apply import scaling
from addonctl.planner.diff import compare, fields, others, paths
from addonctl.planner.objects import generated
from addonctl.planner.objects.desired import Desired, Wanted, content_digest
from addonctl.planner.objects.frozen import Frozen
from addonctl.planner.owners import adoption
from addonctl.planner.owners.ownership import carries_token, proves
from addonctl.planner.plan import PlanInput, Stage, Step, stage_of


@dataclass(frozen=True, slots=True)
class Writer:
    inputs: PlanInput
    desired: Desired
    frozen: Frozen
    # Knows the values that came from Secrets.
    redactor: Redactor

    def create(self, wanted: Wanted) -> Step:
        old = self.inputs.entries.get(wanted.ref)
        # An earlier create may still be on its way to the server, so its token stays valid.
        entry = self._entry(wanted, Entry(wanted.ref, Origin.CREATED, token=old.token if old and not old.uid else ""))
        body = self._body(wanted)
        existed = old is not None and bool(old.uid and old.digest) and not old.kept and not old.hook
        same = old is not None and (old.digest == entry.digest or old.revision == self.desired.input_revision)
        same = same and not (old and self._retries(old))
        if old and existed and same and (wanted.once or expires(wanted.ref, body)):
            return not_made_again(replace(old, once=wanted.once))
        reason = Reason.DRIFT if existed and same and self.inputs.installed else None
        return Step(
            wanted.ref,
            Action.CREATE,
            reason,
            stage=_stage(wanted),
            body=body,
            entry=self._sensed(entry, body),
        )

    def _retries(self, old: Entry) -> bool:
        """A Job that has failed gets another try with each revision."""
        return bool(old.failure and self.inputs.inventory and self.inputs.inventory.revision != self.desired.revision)

    def adopt(self, wanted: Wanted, live: Obj, inherited: Entry | None) -> Step:
        old = self.inputs.entries.get(wanted.ref)
        known = inherited or (old if proves(old, live, self.inputs.owner_labels) else None)
        base = replace(known, uid=uid(live)) if known else Entry(wanted.ref, Origin.ADOPTED, uid(live))
        # A Secret that was made before may hold what `lookup` now only repeats.
        if wanted.ref.group_kind == SECRET and (self.desired.lookups or (old and old.generated)):
            base = replace(base, generated=True)
        whole = self._whole(wanted, live)
        patch = adoption.take(whole, wanted.body, self.inputs.owner_labels)
        step = self._write(wanted, adoption.after_patch(whole, patch), self._entry(wanted, base))
        return replace(
            step, action=Action.ADOPT, reason=Reason.HANDOVER if inherited else None, live=whole, patch=patch
        )

    def update(self, wanted: Wanted, live: Obj) -> Step:
        old = self.inputs.entries[wanted.ref]
        entry = self._entry(wanted, replace(old, uid=uid(live)))
        replicas = dig(wanted.body, "spec", "replicas")
        if replicas is not None and others.REPLICAS not in (*wanted.left, *wanted.once_fields) and not wanted.once:
            live = self._whole(wanted, live)
            if dig(live, "spec", "replicas") not in (replicas, None):
                if not (self._autoscaled(wanted) or self.claims_at_stake(wanted, live)):
                    step = self._write(wanted, live, entry)
                    return replace(step, reason=Reason.DRIFT if old.replicas == replicas and old.digest else None)
                entry = replace(entry, replicas=old.replicas)
        if entry.digest != old.digest:
            return self._write(wanted, self._whole(wanted, live), entry)
        entry = replace(entry, shared=old.shared)
        if not wanted.once and (repair := self._repair(wanted, live, entry)):
            return repair
        return Step(
            wanted.ref,
            Action.UNCHANGED,
            stage=_stage(wanted),
            live=live,
            entry=entry,
            frozen=self._shown(wanted),
        )

    def _repair(self, wanted: Wanted, live: Obj, entry: Entry) -> Step | None:
        """For an object whose source has not changed: the write that undoes someone else's edit, if there was one."""
        old, manager = self.inputs.entries[wanted.ref], self.inputs.owner_labels.manager
        moved = fields.fingerprint(live, manager) != old.fingerprint
        if not (moved or fields.has_string_data(wanted.ref, live)):
            return None
        step = self._write(wanted, self._whole(wanted, live), entry)
        assert step.live and step.body
        if (moved and not (old.shared or wanted.once_fields)) or any(
            compare.differences(step.live, step.body, manager)
        ):
            return replace(step, reason=Reason.DRIFT)
        return None

    def _whole(self, wanted: Wanted, live: Obj) -> Obj:
        """The object with its body. If that read is newer, the write still names the version that was judged."""
        whole = self.inputs.observed.get(wanted.ref, full=True, version=version_of(wanted.body))
        return (whole or {}) | {"metadata": live["metadata"]}

    def _autoscaled(self, wanted: Wanted) -> bool:
        rendered = [each.body for each in self.desired.objects.values() if each.ref.group_kind == AUTOSCALER]
        return others.autoscaled(wanted.ref, self.inputs.observed, rendered)

    def claims_at_stake(self, wanted: Wanted, live: Obj) -> set[Ref]:
        """What applying the source's `replicas` and `ordinals` to a StatefulSet would delete."""
        if wanted.ref.group_kind != STATEFUL_SET:
            return set()
        body = wanted.body
        # What the write leaves as it is counts with its live value: the retention policy may be among that.
        for path in (*self._left(wanted), *[others.REPLICAS] * self._autoscaled(wanted)):
            body = paths.put(body, path, paths.get(live, path))
        return scaling.claims_lost(self.inputs, wanted.ref, body, live)

    def _entry(self, wanted: Wanted, base: Entry) -> Entry:
        """`base`, brought up to date with the source."""
        frozen = None if (body := self._body(wanted)) is wanted.body else body
        replicas = dig(wanted.body, "spec", "replicas")
        return replace(
            base,
            digest=content_digest(frozen, wanted.left) if frozen else wanted.digest,
            replicas=replicas if type(replicas) is int and others.REPLICAS not in wanted.left else None,
            shared=bool(wanted.left or wanted.once_fields),
            once=wanted.once,
            keep=wanted.keep,
            generated=base.generated or not all(map(generated.is_checksum, wanted.generated)),
            hook=bool(wanted.hook_events),
            checksums=self.frozen.checksums.get(wanted.ref, ()),
            revision=self.desired.input_revision if frozen else base.revision,
            kept=None,
            passed_over="",
        )

    def _body(self, wanted: Wanted) -> Obj:
        """With the generated values that are in use. Those under a hook's name are not its namesake's."""
        is_namesake = any(each is wanted for each in self.desired.namesakes)
        return wanted.body if is_namesake else self.frozen.bodies.get(wanted.ref, wanted.body)

    def _sensed(self, entry: Entry, body: Obj) -> Entry:
        """Remembers that the object holds a secret, so that a later diff hides its old values too."""
        return replace(entry, sensitive=entry.ref.group_kind != SECRET and self.redactor.finds(body))

    def _shown(self, wanted: Wanted) -> tuple[str, ...]:
        return tuple(map(paths.show, self.frozen.fields.get(wanted.ref, ())))

    def _left(self, wanted: Wanted) -> list[paths.Path]:
        # Until a first install is through, its input may still change.
        unfinished = not self.inputs.installed and wanted.ref in self.inputs.entries
        return [*wanted.left, *(() if unfinished else wanted.once_fields)]

    @guard
    def _leave_others_fields(self, wanted: Wanted, body: Obj, live: Obj) -> Obj:
        """Promise 11: the body, such that applying it changes no field that others own by design."""
        left = self._left(wanted)
        if dig(live, "spec", "replicas") is not None and (
            self._autoscaled(wanted) or self.claims_at_stake(wanted, live)
        ):
            left.append(others.REPLICAS)
        for path in left:
            body = others.leave(body, live, path, self.inputs.owner_labels.manager)
        return body

    def _write(self, wanted: Wanted, live: Obj, entry: Entry) -> Step:
        body = self._leave_others_fields(wanted, self._body(wanted), live)
        if carries_token(entry, live):
            body = with_token(body, entry.token)
        return Step(
            wanted.ref,
            Action.UPDATE,
            stage=_stage(wanted),
            live=live,
            body=body,
            entry=self._sensed(entry, body),
            frozen=self._shown(wanted),
        )


def expires(ref: Ref, body: Obj) -> bool:
    return ref.group_kind == JOB and dig(body, "spec", "ttlSecondsAfterFinished") is not None


@guard
def with_failure(entry: Entry, live: Obj) -> Entry:
    """Once its TTL has deleted a Job, only the inventory can tell that it failed."""
    state = health.job(live) if expires(entry.ref, live) else health.Health()
    return replace(entry, failure=state.why if state.status == health.FAILED else "")


def not_made_again(entry: Entry) -> Step:
    """For an object that is gone, and was not meant to last."""
    if entry.failure:
        message = f"{entry.failure}, and its TTL cleaned it up. It runs again once the addon's input changes."
        return Step(entry.ref, Action.SKIP, Reason.FINISHED, message, entry=entry, health=health.FAILED)
    message = "is only for the install, and is not made again." if entry.once else "has run, and its TTL cleaned it up."
    return Step(entry.ref, Action.SKIP, Reason.FINISHED, message, entry=entry)


def with_token(body: Obj, token: str) -> Obj:
    notes = annotations(body) | {wellknown.TOKEN_ANNOTATION: token}
    return body | {"metadata": body["metadata"] | {"annotations": notes}}


def _stage(wanted: Wanted) -> Stage:
    if wanted.early:
        return Stage.FOR_HOOKS
    # A token's Secret is deleted while its ServiceAccount is absent.
    token = wanted.body.get("type") == "kubernetes.io/service-account-token"
    return Stage.WORKLOADS if token else stage_of(wanted.ref)
