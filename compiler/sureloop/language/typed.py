"""The names of Numba's that a kernel's body may use, each with its plain-Python meaning."""

from collections.abc import Iterable
from typing import Any, Self


def prange(*bounds: int) -> range:
    """`range`. It is parallel only where Numba's would be."""
    return range(*bounds)


def literally(value: Any) -> Any:
    return value


def literal_unroll(items: Any) -> Any:
    return items


def _converter(numba_type: Any) -> Any:
    is_number = getattr(numba_type, "is_number", False)
    return numba_type.cast_python_value if is_number else lambda value: value


class List(list[Any]):
    """A list whose numbers have the type that it was made for."""

    item_type: Any = None

    @staticmethod
    def empty_list(item_type: Any, allocated: int = 0) -> "List":
        (made := List()).item_type = item_type
        return made

    def append(self, item: Any) -> None:
        super().append(_converter(self.item_type)(item))

    def extend(self, items: Iterable[Any]) -> None:
        super().extend(map(_converter(self.item_type), items) if self.item_type else items)

    def __setitem__(self, index: Any, item: Any) -> None:
        convert = _converter(self.item_type)
        super().__setitem__(
            index, map(convert, item) if isinstance(index, slice) else convert(item)
        )

    def copy(self) -> "List":
        (made := List(self)).item_type = self.item_type
        return made


class Dict(dict[Any, Any]):
    """A dict whose numbers have the types that it was made for."""

    key_type: Any = None
    value_type: Any = None

    @staticmethod
    def empty(key_type: Any, value_type: Any, n_keys: int = 0) -> "Dict":
        made = Dict()
        made.key_type, made.value_type = key_type, value_type
        return made

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(_converter(self.key_type)(key), _converter(self.value_type)(value))

    def copy(self) -> Self:
        vars(made := type(self)(self)).update(vars(self))
        return made
