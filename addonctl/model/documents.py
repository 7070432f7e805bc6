"""Reading documents, with errors that name the file, the place and the nearest known key."""

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from addonctl.model import files, neighbours, nesting, yamlio
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidDocument, InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.objects import dig
from addonctl.model.schema import API_VERSION, PATTERN_HINTS, Metadata
from addonctl.model.yamlio import Document

M = TypeVar("M", bound=BaseModel)
D = TypeVar("D", Addon, Fleet)
_MOST_ERRORS = 10


def load(*paths: str | os.PathLike[str]) -> list[Addon]:
    """The `Addon` documents in these files and folders. Raises `InvalidInput` if any is wrong."""
    return unique(each for path in paths for each in read(Path(path)) if isinstance(each, Addon))


def read(path: Path) -> list[Addon | Fleet]:
    found, problems = read_all(path)
    for problem in problems:
        raise problem
    return found


def read_all(path: Path) -> tuple[list[Addon | Fleet], list[InvalidInput]]:
    """The valid documents, and what is wrong with each other one. In a folder, their sources are passed over."""
    found, problems, in_folder = list[Addon | Fleet](), list[tuple[Path | None, InvalidInput]](), path.is_dir()
    for file in (each for each in files.manifests_at(path) if not (in_folder and neighbours.is_of_a_chart(each, path))):
        items = list[Document]()
        try:
            items += (
                item
                for each in yamlio.parse(files.read(file), str(file), with_lines=True)
                for item in _items(each, in_folder)
            )
        except InvalidInput as error:
            problems.append((file, error))
        for item in (each for each in items if not (in_folder and neighbours.is_passed_over(each.value, file, path))):
            try:
                found.append(_document(item, file.parent))
            except InvalidInput as error:
                problems.append((None if neighbours.may_be_ours(item.value) else file, error))
    sources = neighbours.sources_of(each for each in found if isinstance(each, Addon)) if problems else []
    errors = [
        error for file, error in problems if not (in_folder and file and neighbours.is_within(file, sources, path))
    ]
    return found, errors if found or errors else [InvalidInput(f"{path} holds no Addon document.")]


def parse(data: bytes, origin: str, base: Path) -> list[Addon | Fleet]:
    documents = yamlio.parse(data, origin, with_lines=True)
    return [_document(item, base) for document in documents for item in _items(document)]


def _document(item: Document, base: Path) -> Addon | Fleet:
    return validate(Fleet, item) if dig(item.value, "kind") == "Fleet" else addon_from(item, base)


def addon_from(document: Document, base: Path) -> Addon:
    if dig(document.value, "kind") != "Addon":
        raise InvalidInput(
            f"{_place(document, ())}: not an Addon. A document starts with "
            f'"apiVersion: {API_VERSION}" and "kind: Addon" or "kind: Fleet"; other objects go under spec.source.'
        )
    addon = validate(Addon, document)
    addon._base = base.absolute()
    return addon


def addon_of(name: str, spec: Any, base: Path) -> Addon:
    """From a spec that a cluster stores."""
    document = {"apiVersion": API_VERSION, "kind": "Addon", "metadata": {"name": name}, "spec": spec}
    return addon_from(Document(document, f"Addon/{name}", 0), base)


def placeholder(name: str) -> Addon:
    """An addon that has only a name, which need not be valid."""
    return addon_of("placeholder", {}, Path()).model_copy(update={"metadata": Metadata.model_construct(name=name)})


def coerce(addons: Iterable[Addon | Mapping[str, Any]]) -> list[Addon]:
    """What a library caller passes: loaded addons, or documents as dicts."""
    if isinstance(addons, Addon | Mapping | str | os.PathLike):
        raise InvalidInput("give the addons as a list, such as addonctl.load(path) returns.")
    return unique(
        each if isinstance(each, Addon) else addon_from(Document(_as_dict(each), f"addons[{index}]", 0), Path())
        for index, each in enumerate(addons)
    )


def _as_dict(document: object) -> object:
    return dict(document) if isinstance(document, Mapping) else document


def unique(documents: Iterable[D]) -> list[D]:
    by_name: dict[str, D] = {}
    for each in documents:
        if by_name.setdefault(each.name, each) is not each:
            raise named_twice(each)
    return list(by_name.values())


def named_twice(document: Addon | Fleet) -> InvalidInput:
    return InvalidInput(f'two {document.kind} documents are named "{document.name}". Remove or rename one.')


def validate(model: type[M], document: Document) -> M:
    if nesting.too_deep({"spec": document.value.get("spec")}):
        raise InvalidInput(f"{_place(document, ())}: spec {nesting.TOO_DEEP}.")
    try:
        given = {key: value for key, value in document.value.items() if key != "status"}
        return model.model_validate(given, by_name="api_version" in given and not document.line)
    except ValidationError as invalid:
        lines = [_explain(model, document, error) for error in invalid.errors()[:_MOST_ERRORS]]
        raise InvalidDocument(*lines) from None


def _items(document: Document, among_others: bool = False) -> list[Document]:
    """Among a folder's other files, a key may be given twice in what holds none of our documents."""
    items = list(_without_list(document))
    if document.duplicates and (not among_others or any(neighbours.may_be_ours(each.value) for each in items)):
        key, line = document.duplicates[0]
        raise InvalidInput(
            f'{document.origin}:{line}: the key "{key}" is given twice. {yamlio.advice_on_duplicate(key)}'
        )
    return items


def _without_list(document: Document) -> Iterator[Document]:
    items = dig(document.value, "items")
    if dig(document.value, "kind") not in ("List", "AddonList", "FleetList") or not isinstance(items, list):
        yield document
        return
    for index, item in enumerate(items):
        lines = {path[2:]: line for path, line in document.lines.items() if path[:2] == ("items", index)}
        yield Document(item, document.origin, lines.get((), document.line), lines=lines)


def _place(document: Document, path: tuple[str | int, ...]) -> str:
    while path and path not in document.lines:
        path = path[:-1]
    line = document.lines.get(path, document.line)
    return f"{document.origin}:{line}" if line else document.origin


def _explain(model: type[BaseModel], document: Document, error: ErrorDetails) -> str:
    path = error["loc"]
    match error["type"]:
        case "extra_forbidden" if path == ("metadata", "namespace"):
            where = " To install into a namespace, set spec.namespace." * (model is Addon)
            problem = f"this kind of document is in no namespace. Remove the key.{where}"
        case "extra_forbidden":
            known = _keys_at(model, path[:-1])
            nearest = difflib.get_close_matches(str(path[-1]), known, n=1)
            hint = f'Did you mean "{nearest[0]}"?' if nearest else f"Known keys: {', '.join(known)}."
            problem = f"unknown key. {hint}"
        case "missing":
            problem = "this key is required."
        case "string_type" if isinstance(error["input"], bool | int | float):
            problem = "must be text. Put the value in quotes."
        case "string_pattern_mismatch":
            problem = f"must be {PATTERN_HINTS[error['ctx']['pattern']]}."
        case "model_type" | "dict_type":
            problem = "must be a mapping of keys to values."
        case _:
            problem = error["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
            problem = problem.rstrip(".") + "."
    dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    return f"{_place(document, path)}: {dotted}: {problem}"


def _keys_at(model: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    for part in path:
        for field in model.model_fields.values():
            if field.alias == part:
                model = next(models_in(field.annotation), model)
                break
    return [field.alias or name for name, field in model.model_fields.items()]


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
