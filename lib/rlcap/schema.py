"""Build frozen dataclasses from YAML or JSON values, and name the key of whatever is wrong."""

import contextlib
import dataclasses
import difflib
import math
import types
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from rlcap.errors import UserError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    include_low: bool = True
    include_high: bool = True

    def __contains__(self, value: float) -> bool:
        above = value >= self.low if self.include_low else value > self.low
        below = value <= self.high if self.include_high else value < self.high
        return above and below

    def __str__(self) -> str:
        text = f"{'at least' if self.include_low else 'above'} {self.low}"
        if self.high < math.inf:
            text += f" and {'at most' if self.include_high else 'below'} {self.high}"
        return text


def suggest(name: object, valid: Iterable[str]) -> str:
    """The nearest valid name, or all of them when none is near."""
    names = list(valid)
    near = difflib.get_close_matches(str(name), names, n=1)
    return f"did you mean {near[0]}?" if near else f"expected one of: {', '.join(names)}"


def build(kind: type[T], value: object, where: str) -> T:
    """Convert `value` to `kind`. Errors start with `where`, extended by the key at fault."""
    result: T = _convert(kind, value, where)
    return result


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        number = _convert(arguments[0], value, where)
        if number not in arguments[1]:
            raise UserError(f"{where}: must be {arguments[1]}, not {value}")
        return number
    if origin in (types.UnionType, Union):
        arm = next((arm for arm in arguments[1:] if _is_meant(arm, value)), arguments[0])
        return None if arm is types.NoneType else _convert(arm, value, where)
    if origin is Literal:
        if value not in arguments:
            raise UserError(f"{where}: unknown value {value!r}; {suggest(value, arguments)}")
        return value
    if origin is tuple:
        _expect(isinstance(value, list | tuple), "a list, such as [a, b]", value, where)
        return tuple(_convert(arguments[0], item, f"{where}[{i}]") for i, item in enumerate(value))
    if origin is dict:
        _expect(isinstance(value, dict), "a mapping", value, where)
        return {str(k): _convert(arguments[1], v, _join(where, k)) for k, v in value.items()}
    if dataclasses.is_dataclass(kind):
        return _record(kind, value, where)
    return _scalar(kind, value, where)


def _is_meant(arm: Any, value: Any) -> bool:
    """A union's later arms are None, a list or text. Any other value is meant for the first."""
    shapes = {tuple: list | tuple, Literal: str}
    return isinstance(value, shapes.get(get_origin(arm), arm))


def _record(kind: Any, value: Any, where: str) -> Any:
    _expect(isinstance(value, dict), "a mapping", value, where)
    hints = get_type_hints(kind, include_extras=True)
    for key in value:
        if key not in hints:
            raise UserError(f"{_join(where, key)}: unknown key; {suggest(key, hints)}")
    for field in dataclasses.fields(kind):
        if field.name not in value and field.default is dataclasses.MISSING:
            raise UserError(f"{_join(where, field.name)}: missing")
    converted = {k: _convert(hints[k], v, _join(where, k)) for k, v in value.items()}
    try:
        return kind(**converted)
    except ValueError as error:  # a record's own check of its fields together
        raise UserError(f"{where.removesuffix(':')}: {error}") from None


def _scalar(kind: Any, value: Any, where: str) -> Any:
    if kind is float:
        if isinstance(value, str):  # PyYAML reads 5e-4 as text
            with contextlib.suppress(ValueError):
                value = float(value)
        number = isinstance(value, int | float) and not isinstance(value, bool)
        _expect(number and math.isfinite(value), "a number", value, where)
        return float(value)
    if kind is bool:
        _expect(isinstance(value, bool), "true or false", value, where)
        return value
    name = {int: "a whole number", str: "text"}[kind]
    _expect(isinstance(value, kind) and not isinstance(value, bool), name, value, where)
    return kind(value)


def _expect(holds: bool, what: str, value: object, where: str) -> None:
    if not holds:
        raise UserError(f"{where.removesuffix(':')}: expected {what}, not {value!r}")


def _join(where: str, key: object) -> str:
    return f"{where} {key}" if where.endswith(":") else f"{where}.{key}"
