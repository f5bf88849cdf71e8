"""A plugin's dataclass is its schema: builds one from the user's values, and reads the values back."""

import dataclasses
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from beambench.digests import digest
from beambench.errors import BeambenchError, unknown
from beambench.tuning import Tunable

T = TypeVar("T")

INCIDENTAL = {"beambench": "incidental"}  # a field's metadata, if the setting is no part of a row's name

_RULES = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True)


def defaults(cls: type[Any]) -> dict[str, Any]:
    """Each setting's default, or `dataclasses.MISSING`."""
    return {
        field.name: field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        for field in dataclasses.fields(cls)
        if field.init
    }


def build(cls: type[T], values: Mapping[str, Any], prefix: str, owner: str) -> T:
    """An instance from checked values. Messages call its settings `prefix + name` and itself `owner`."""
    settings = defaults(cls)
    for name in values.keys() - settings.keys():
        raise unknown(f"{owner} setting", f"{prefix}{name}", [prefix + known for known in settings])
    types = _types(cast(type, cls))
    settings |= values
    for name, value in settings.items():
        if value is dataclasses.MISSING:
            raise BeambenchError(f"The {owner} needs a value for {prefix}{name}. Add {prefix}{name}=...")
        if name in values and not isinstance(value, Tunable):
            settings[name] = validate(types[name], value, prefix + name)
    return cls(**settings)


def is_text(cls: type, name: str) -> bool:
    """Whether that is a setting which takes text, and no number."""
    annotation = _types(cls).get(name)
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    kinds = {get_args(option)[0] if get_origin(option) is Annotated else option for option in options}
    return bool(kinds & {str, Path}) and not kinds & {int, float}


@lru_cache(maxsize=256)
def _types(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def validate(annotation: Any, value: Any, key: str) -> Any:
    try:
        valid = TypeAdapter(annotation, config=_RULES).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] in ("list_type", "tuple_type") and not first["loc"]:
            if re.fullmatch(r"[-\d.]+(:[-\d.]+)+", str(value)):  # MATLAB's range
                raise BeambenchError(f"{key}={value} is not valid. Write the list out, as in [0,5,10].") from error
            return validate(annotation, [value], key)  # one value where a list may stand
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise BeambenchError(f"{key}={to_text(value)} is not valid: {reason}.") from error
    return valid.expanduser() if isinstance(valid, Path) else valid


def values(instance: Any) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in defaults(type(instance))}


def identifying(instance: Any) -> dict[str, Any]:
    """The values that tell one row or board from another: all but those of fields marked `INCIDENTAL`."""
    incidental = {field.name for field in dataclasses.fields(instance) if field.metadata == INCIDENTAL}
    return {name: value for name, value in values(instance).items() if name not in incidental}


def as_json(instance: Any) -> dict[str, Any]:
    return {name: _plain(value) for name, value in values(instance).items()}


def _plain(value: Any) -> Any:
    return "tuned" if isinstance(value, Tunable) else to_jsonable_python(value, fallback=_array)


def _array(value: Any) -> Any:
    """An array or tensor is known by its contents. Nothing else can be told from another of its kind."""
    if not hasattr(value, "tolist"):
        raise BeambenchError(
            f"A {type(value).__name__} cannot be a setting: a record must tell it from another. "
            "Use numbers, text, paths or arrays, and build the rest in `prepare`."
        )
    return f"array-{digest(repr(value.tolist()))}" if value.ndim else to_jsonable_python(value.tolist())


def changed(instance: Any) -> dict[str, Any]:
    """The settings that are not at their defaults. A setting added in a later release leaves these alone."""
    usual = {
        name: _plain(value) for name, value in defaults(type(instance)).items() if value is not dataclasses.MISSING
    }
    given = {name: _plain(value) for name, value in identifying(instance).items()}
    return {name: value for name, value in given.items() if name not in usual or value != usual[name]}


def to_text(value: Any) -> str:
    """A value as one would type it after `key=`."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(to_text, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{to_text(item)}' for key, item in value.items())}}}"
    if isinstance(value, Tunable):
        return "tuned"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
