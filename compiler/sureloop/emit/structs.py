"""The structs of a library's C header: records, parameters by value and results."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sureloop.capture.class_names import shown_class
from sureloop.capture.signature import Signature, Struct
from sureloop.emit.spelling import Names, ascii_word, type_name
from sureloop.errors import CompileError
from sureloop.language.types import I64, Type


@dataclass(frozen=True)
class Member:
    """`part` is the parameter of the signature that it stands for."""

    name: str
    type: Type
    part: str
    axes: tuple[int, ...] = ()
    offset: int | None = None


@dataclass(frozen=True)
class CStruct:
    """`own` is its name in C++, and `size` that of a record."""

    name: str
    own: str
    members: tuple[Member, ...]
    size: int | None = None

    @property
    def declaration(self) -> list[str]:
        """Padding is spelt out only where C would not add it by itself."""
        lines, end = list[str](), 0
        for member in sorted(self.members, key=lambda each: each.offset or 0):
            unit = member.type.stored.bytes
            if member.offset is not None and member.offset != -(-end // unit) * unit:
                lines.append(f"char sl_gap{end}[{member.offset - end}];")
            lines.append(
                f"{type_name(member.type)} {member.name}{''.join(f'[{n}]' for n in member.axes)};"
            )
            end = (member.offset or 0) + member.type.bytes * math.prod(member.axes)
        unit = max(member.type.stored.bytes for member in self.members)
        if self.size is not None and self.size != -(-end // unit) * unit:
            lines.append(f"char sl_gap{end}[{self.size - end}];")
        return [
            f"typedef struct {self.name} {{",
            *(f"  {line}" for line in lines),
            f"}} {self.name};",
            "",
        ]


def of_parameter(library: str, signature: Signature, struct: Struct) -> CStruct:
    types, names, own = (
        {p.name: p.type for p in signature.parameters},
        Names(),
        ascii_word(shown_class(struct.kind)),
    )
    members = []
    for field, part in zip(struct.fields, struct.parts, strict=True):
        place = (struct.dtype[field].shape, struct.dtype.fields[field][1]) if struct.dtype else ()
        members.append(Member(names.of(field, field), types[part], part, *place))
    return CStruct(
        f"{library}_{own}", own, tuple(members), struct.dtype.itemsize if struct.dtype else None
    )


def of_result(library: str, kernel: str, signature: Signature) -> CStruct | None:
    """It has the numbers, and the length of each array that is filled in part."""
    if not (grouping := signature.grouping) or not (grouping.numbers or grouping.lengths):
        return None
    names, fields = Names(), grouping.fields or [f"item{k}" for k in range(len(grouping.items))]
    spelt = {
        item: names.of(item, field) for item, field in zip(grouping.items, fields, strict=True)
    }
    members = [Member(spelt[part], type, part) for part, type in grouping.numbers]
    members += (
        Member(f"{spelt[item]}_length" if grouping.kind else "length", I64, part)
        for item, part in grouping.lengths
    )
    own = ascii_word(shown_class(grouping.kind) if grouping.fields else f"{kernel}_result")
    return CStruct(f"{library}_{own}", own, tuple(members))


def distinct(structs: Iterable[CStruct]) -> list[CStruct]:
    found: dict[str, CStruct] = {}
    for struct in structs:
        if found.setdefault(struct.name, struct).declaration != struct.declaration:
            raise CompileError(f"two structs would both be called {struct.name} in C; rename one")
    return list(found.values())
