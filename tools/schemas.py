"""Checks a value against a JSON schema from outside, whose patterns are JavaScript's."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from scoregraph.core.base.errors import InputError

_MATCH_SECONDS = 1


def check(schema: dict[str, Any], value: Any) -> None:
    """Raise InputError if the value doesn't fit."""
    from jsonschema import exceptions, validators
    from referencing import Registry

    kind = _with_unicode_patterns(validators.validator_for(schema))
    # With `$schema`, a reference to the root would go back to the stock class. With a registry that
    # is not empty, a `$ref` would be fetched from the network.
    validator = kind({k: v for k, v in schema.items() if k != "$schema"}, registry=Registry())
    if error := exceptions.best_match(validator.iter_errors(value)):
        raise InputError(f"{'.'.join(map(str, error.path))}: {error.message}".lstrip(": "))


def for_model(schema: Any) -> Any:
    r"""Return the schema without patterns like `\p{L}`, for which providers refuse a request."""
    if isinstance(schema, list):
        return [for_model(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        name: part if name in ("default", "const", "enum", "examples") else for_model(part)
        for name, part in schema.items()
        if not (name == "pattern" and isinstance(part, str) and re.search(r"\\[pP]\{", part))
    }


def _matches(pattern: str, text: str) -> bool:
    """A pattern that can't be read is left to the tool's server."""
    import regex  # type: ignore[import-untyped]

    try:
        return bool(regex.search(pattern, text, timeout=_MATCH_SECONDS))
    except regex.error:
        return True
    except TimeoutError:
        raise InputError(f"It takes too long to check against {pattern!r}.") from None


@functools.cache
def _with_unicode_patterns(stock: Any) -> Any:
    r"""Return a validator class that matches with `regex`, as Python's `re` lacks `\p{L}`."""
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, wanted: str, value: Any, _: Any) -> Iterator[Any]:
        if isinstance(value, str) and not _matches(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def by_pattern(validator: Any, parts: dict[str, Any], value: Any, _: Any) -> Iterator[Any]:
        for name in value if isinstance(value, dict) else ():
            for part in (part for wanted, part in parts.items() if _matches(wanted, name)):
                yield from validator.descend(value[name], part, path=name)

    def additional(validator: Any, part: Any, value: Any, schema: dict[str, Any]) -> Iterator[Any]:
        names, patterns = (
            value if isinstance(value, dict) else (),
            schema.get("patternProperties", ()),
        )
        known = {name: True for name in names if any(_matches(p, name) for p in patterns)}
        plain = {"properties": {**schema.get("properties", {}), **known}}
        yield from stock.VALIDATORS["additionalProperties"](validator, part, value, plain)

    own = {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}
    return validators.extend(stock, own)  # type: ignore[no-untyped-call]
