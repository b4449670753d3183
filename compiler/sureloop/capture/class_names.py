"""A name for each class, by which compiled code and the cache refer to it."""

import builtins
import pkgutil
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

_classes: "WeakValueDictionary[str, type]" = WeakValueDictionary()


def name_of(kind: type) -> str:
    """Classes that a factory or a notebook makes again and again get numbers."""
    if getattr(builtins, kind.__name__, None) is kind:
        return str(kind.__name__)
    stem = "".join(f"{kind.__module__}:{kind.__qualname__}".split())
    names = (stem + f"#{number}" * (number > 1) for number in count(1))
    return next(name for name in names if _classes.setdefault(name, kind) is kind)


def class_named(name: str) -> Any:
    return _classes.get(name) or getattr(builtins, name, None) or pkgutil.resolve_name(name)


def shown_class(name: str) -> str:
    return name.partition("#")[0].replace(":", ".").rpartition(".")[2]
