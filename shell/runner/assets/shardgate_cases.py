"""Tells the cases of a parametrized test apart by their values, where their names hold only a place in a list.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import re
import types
from hashlib import sha256
from itertools import islice
from typing import Any

ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'")
NUMBERED = re.compile(r"\d(-|$)")
PLAIN = (str, bytes, int, float, complex, type(None))
WIDEST, DEEPEST, MOST = 50, 6, 500


def fingerprint(item: Any, root: str) -> str:
    """The same for one case wherever it stands in its list, in any tree. Empty if its name is enough."""
    call = getattr(item, "callspec", None)
    if call is None or not NUMBERED.search(call.id):
        return ""
    if all(type(value) in PLAIN and f"-{value!s}-" in f"-{call.id}-" for value in call.params.values()):
        return ""
    try:
        text = Portrait().of(call.params, 0)
    except Exception:  # noqa: BLE001 (a value can raise anything)
        return ""
    test = item.nodeid.partition("::")[2].partition("[")[0]
    return digest(test + text.replace(root, "."))


def digest(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]


class Portrait:
    """Describes a value by its fields. A __repr__ may leave them out, or wake a lazy object."""

    def __init__(self) -> None:
        self.left = MOST

    def of(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind in PLAIN or kind is bool:
            return repr(value)
        self.left -= 1
        if depth > DEEPEST or self.left < 0:
            return ""
        if issubclass(kind, (type, types.ModuleType)):
            return str(value.__name__)
        parts = [self.of(part, depth + 1) for part in islice(parts_of(value), WIDEST)]
        if issubclass(kind, (set, frozenset)):
            parts.sort()
        return f"{kind.__name__}({','.join(parts)})"


def parts_of(value: Any) -> Any:
    kind = type(value)
    if kind is types.FunctionType:
        return value.__name__, value.__code__, value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]
    if kind is types.CodeType:
        return value.co_code, value.co_names, value.co_consts
    if issubclass(kind, dict):
        return dict.items(value)
    for container in (list, tuple, set, frozenset):
        if issubclass(kind, container):
            return container.__iter__(value)
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        fields = None
    if issubclass(kind, BaseException):
        return value.args, fields
    return fields.items() if fields else [ADDRESS.sub("", repr(value))]
