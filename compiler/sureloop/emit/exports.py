"""A library's kernels as its callers see them: their names and parameters in C."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sureloop.capture.signature import Parameter, Signature
from sureloop.emit import structs
from sureloop.emit.spelling import Names, ascii_word, is_keyword_or_type, type_name
from sureloop.emit.structs import CStruct
from sureloop.errors import CompileError


@dataclass(frozen=True)
class Export:
    """`spellings` has the C name of each parameter and size, and of the result under `return`."""

    name: str
    symbol: str
    signature: Signature
    spellings: dict[str, str]
    structs: dict[str, CStruct] = field(default_factory=dict)  # by parameter, or under `return`
    overload: str = ""  # its name in C++, if kernels for other types share that

    @property
    def given(self) -> list[Parameter]:
        """The first part of a struct stands for it, under the struct's name."""
        signature = self.signature
        members = {m.part for struct in self.structs.values() for m in struct.members}
        firsts = {struct.parts[0]: struct.name for struct in signature.structs}
        own = (p for p in signature.parameters if p.name in firsts or p.name not in members)
        return [replace(p, name=firsts.get(p.name, p.name)) for p in own]

    def type_of(self, scalar: Parameter) -> str:
        return (
            self.structs[scalar.name].name
            if scalar.name in self.structs
            else type_name(scalar.type)
        )

    @property
    def result(self) -> str:
        """Its type in C, if it has one."""
        if "return" in self.structs:
            return self.structs["return"].name
        return type_name(self.signature.result) if self.signature.result else ""

    @property
    def parameters(self) -> list[str]:
        signature, names = self.signature, self.spellings
        found = ["sl_context* context"]
        for parameter in self.given:
            type = "const sl_array*" if parameter.intent else self.type_of(parameter)
            found.append(f"{type} {names[parameter.name]}")
        found += (f"int64_t {names[size]}" for size in signature.free_sizes)
        if self.result:
            found.append(f"{self.result}* {names['return']}")
        return found

    @property
    def summary(self) -> list[str]:
        declared = [f"{p.name}: {p.declared}" for p in self.signature.parameters]
        lines = [f" * {line}" for line in (self.name, *(f"  {line}" for line in declared))]
        return ["/*", *(line.encode("ascii", "backslashreplace").decode() for line in lines), " */"]


def library_name(wanted: str) -> str:
    """As near to the wanted name as can start the names of C functions."""
    name = re.sub("_+", "_", ascii_word(wanted)).strip("_")
    return name if name[:1].isalpha() and name.lower() != "sl" else f"lib{name}"


def fault_in_namespace(namespace: str) -> str | None:
    """Why it cannot be a C++ namespace whose parts also start the names of C functions."""
    parts = namespace.split("::")
    if not all(re.fullmatch("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", part) for part in parts):
        return (
            "write ASCII names joined by ::, each from a letter and with single inner underscores"
        )
    if taken := [p for p in parts if is_keyword_or_type(p) or p in ("main", "sureloop")]:
        return f"C++ or sureloop reserves the name {taken[0]}"
    return None


def linker_symbol(name: str, digest: str) -> str:
    """Libraries may share any name that their users chose, but not the digest of their code."""
    return f"{name}_{digest}"


def exports_of(
    namespace: str,
    kernels: Sequence[tuple[str, Signature]],
    overloads: Mapping[str, str] | None = None,
) -> list[Export]:
    """The namespace is the library's name, unless the user gave one."""
    library, found = namespace.replace("::", "_"), dict[str, Export]()
    for name, signature in kernels:
        symbol, names = f"{library}_{ascii_word(name)}", Names()
        if is_keyword_or_type(symbol):
            raise CompileError(f"C++ reserves the name {symbol}; rename the kernel or the library")
        if symbol in found:
            raise CompileError(f"two kernels would both be called {symbol} in C; rename one")
        own = [
            *(struct.name for struct in signature.structs),
            *(p.name for p in signature.parameters),
            *signature.free_sizes,
            *signature.sizes,
        ]
        spellings = {each: names.of(each, each) for each in own}
        spellings["return"] = names.of("return", "result")
        used = {s.name: structs.of_parameter(library, signature, s) for s in signature.structs}
        used |= {"return": made} if (made := structs.of_result(library, name, signature)) else {}
        found[symbol] = Export(
            name, symbol, signature, spellings, used, (overloads or {}).get(name, "")
        )
    return list(found.values())
