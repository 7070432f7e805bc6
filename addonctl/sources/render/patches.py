"""An addon's `patches`, applied by Kustomize to what any source rendered."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from addonctl import scratch
from addonctl.model import yamlio
from addonctl.model.objects import SECRET, Obj, Ref, group_kind_of
from addonctl.model.redaction import Redactor, secrets_of
from addonctl.model.source import Patch
from addonctl.sources.programs import ProgramFailed, Programs, run
from addonctl.sources.render.collect import Collected


async def apply(programs: Programs, objects: Sequence[Obj], patches: Sequence[Patch]) -> tuple[Obj, ...]:
    """Kustomize refuses two objects of one name, so it gets each namesake in turn, in the place of the first."""
    if not (patches and objects):
        return tuple(objects)
    namesakes = defaultdict[Ref, list[Obj]](list)
    for obj in objects:
        ref = Ref.of(obj)
        namesakes[ref._replace(namespace=ref.namespace or "default")].append(obj)
    patched: list[Obj] = []
    for turn in range(max(map(len, namesakes.values()))):
        built = await _build(programs, [each[min(turn, len(each) - 1)] for each in namesakes.values()], patches)
        patched += [obj for obj in built if not turn or obj not in patched]
    return tuple(patched)


async def _build(programs: Programs, objects: Sequence[Obj], patches: Sequence[Patch]) -> tuple[Obj, ...]:
    with scratch.folder() as folder:
        (folder / "objects.yaml").write_bytes(b"\n---\n".join(map(yamlio.to_json, objects)))
        listed = [each.model_dump(by_alias=True, exclude_none=True) for each in patches]
        (folder / "kustomization.yaml").write_bytes(yamlio.to_json({"resources": ["objects.yaml"], "patches": listed}))
        try:
            output = await run(programs.locate("kustomize"), ["build", "--", str(folder)])
        except ProgramFailed as error:
            hidden = (text for obj in objects if group_kind_of(obj) == SECRET for text in secrets_of(obj))
            raise ProgramFailed(f"cannot apply spec.patches: {Redactor(hidden).scrub(str(error))}") from None
    return tuple(await asyncio.to_thread(Collected().add_text, output, "the patched objects"))
