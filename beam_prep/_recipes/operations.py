"""From the entries of a recipe's `operations` to the objects that do the work."""

import dataclasses
import inspect
from collections.abc import Callable, Container, Iterable
from functools import partial, update_wrapper
from typing import Any, NamedTuple

from .._errors import UsageError, unknown_name
from ..transforms import Albumentations, AllOf
from ..transforms._operations.albumentations import is_pipeline
from ..transforms._operations.composing import Composite
from .catalogue import OPERATIONS, build, named_entry
from .plugins import import_named

_SCHEDULE = "p", "epochs"


class Built(NamedTuple):
    operation: Any
    description: dict[str, Any]
    """As a recipe would state it: ours with their defaults filled in, a user's own as written."""
    names: list[str]
    """Its own, and those of the operations within it."""


def build_operations(entries: Iterable[Any]) -> list[Built]:
    """A list among them, as `when` may leave one, stands for its entries."""
    return [
        built
        for entry in entries
        for built in (build_operations(entry) if isinstance(entry, list) else [_built(entry)])
    ]


def _built(entry: Any) -> Built:
    if isinstance(entry, list):
        entry = {"all_of": entry}
    for name in ("all_of", "one_of"):
        if isinstance(entry, dict) and isinstance(entry.get(name), list):
            entry = entry | {name: {"operations": entry[name]}}
    name, parameters = named_entry(entry, "operation")
    if ":" in name:
        return _own(name, parameters)
    if name not in OPERATIONS:
        raise UsageError(unknown_name("operation", name, OPERATIONS))
    form: Any = OPERATIONS[name]
    if issubclass(form, Composite):
        return _composite(name, form, parameters)
    own, schedule = _apart(parameters, [field.name for field in dataclasses.fields(form)])
    operation: Any = build(form, own, name)
    return _scheduled(name, operation, dataclasses.asdict(operation), schedule)


def _composite(name: str, form: type[Composite], parameters: dict[str, Any]) -> Built:
    if not isinstance(entries := parameters.get("operations"), list):
        raise UsageError(f"{name}: it needs a list of `operations`")
    parts = [_built(entry) for entry in entries]
    composite = build(form, parameters | {"operations": [one.operation for one in parts]}, name)
    stated = vars(composite) | {"operations": [one.description for one in parts]}
    return Built(composite, {name: stated}, [name, *(n for one in parts for n in one.names)])


def _apart(
    parameters: dict[str, Any], accepted: Container[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The operation's own, and the `p` and `epochs` that it leaves to us."""
    schedule = {n: parameters[n] for n in _SCHEDULE if n in parameters and n not in accepted}
    return {name: value for name, value in parameters.items() if name not in schedule}, schedule


def _scheduled(
    name: str, operation: Any, stated: dict[str, Any], schedule: dict[str, Any]
) -> Built:
    if schedule:
        operation = build(AllOf, {"operations": [operation], **schedule}, name)
    return Built(operation, {name: stated | schedule}, [name])


def _own(name: str, parameters: dict[str, Any]) -> Built:
    """A function of (sample, rng, **parameters), or a class whose instances take (sample, rng)."""
    target: Callable[..., Any] = import_named(name)
    if is_pipeline(target):
        own, schedule = _apart(parameters, ())
        if own:
            raise UsageError(f"{name} is an Albumentations pipeline, which takes only p and epochs")
        return _scheduled(name, Albumentations(target), {}, schedule)
    is_class = inspect.isclass(target)
    call = inspect.getattr_static(target, "__call__", None) if is_class else target
    # Checked first, so that a recipe cannot call just anything with arguments of its choice.
    if not inspect.isfunction(call) or len(inspect.signature(call).parameters) < 2 + is_class:
        raise UsageError(f"{name} is not an operation: it must be callable with (sample, rng)")
    signature = inspect.signature(target)
    accepted = list(signature.parameters)[0 if is_class else 2 :]
    if any(one.kind is one.VAR_KEYWORD for one in signature.parameters.values()):
        accepted = list(parameters)
    own, schedule = _apart(parameters, accepted)
    if unknown := [key for key in own if key not in accepted]:
        raise UsageError(f"{name}: {unknown_name('parameter', unknown[0], accepted)}")
    try:
        if is_class:
            operation = target(**own)
        else:
            signature.bind(None, None, **own)
            operation = update_wrapper(partial(target, **own), target, ("__name__",), ())
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name}: {error}") from None
    return _scheduled(name, operation, own, schedule)
