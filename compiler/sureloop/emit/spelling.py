"""How C++ spells types, numbers, text and names. Nothing that a user wrote can become code."""

import math
import re
import unicodedata

import numpy as np

from sureloop.language.types import Type

_RESERVED_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
    const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype
    default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
    complex errno I i386 imaginary linux math_errhandling noreturn offsetof stderr stdin stdout unix
    sl std blockDim blockIdx gridDim threadIdx warpSize
"""
_NAMES_IN_BODIES = "begin body context ctx end frame grid kernel queue run site sites"
_RESERVED = frozenset(f"{_RESERVED_WORDS} {_NAMES_IN_BODIES}".split())
# Macros, the standard's types, and the names of the runtime and of vector types.
_RESERVED_FORMS = re.compile(r"[A-Z][A-Z0-9_]{2,}|.*_t|(sl|sureloop|SL)_.*|[fiu]\d+x\d+|\d.*|")


class Names:
    """Gives each thing a C++ name of its own, as near to the wanted one as is safe."""

    def __init__(self) -> None:
        self._given: dict[object, str] = {}
        self._counts: dict[str, int] = {}
        self._taken: set[str] = set()

    def fix(self, thing: object, name: str) -> None:
        """To a name that other `Names` gave out."""
        self._taken.add(name)
        self._given[thing] = name

    def of(self, thing: object, wanted: str) -> str:
        if thing not in self._given:
            name = stem = identifier(wanted)
            while name in self._taken:
                self._counts[stem] = self._counts.get(stem, 1) + 1
                name = f"{stem}_{self._counts[stem]}"
            self._taken.add(name)
            self._given[thing] = name
        return self._given[thing]


def ascii_word(text: str) -> str:
    """Accents are dropped, and other letters are spelled by their code points."""
    letters = [c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)]
    return re.sub(r"\W", "_", "".join(c if c.isascii() else f"u{ord(c):04x}" for c in letters))


def is_keyword_or_type(name: str) -> bool:
    is_type = re.fullmatch(r"(u?int\w*|w?char\d*|size|ptrdiff)_t", name) is not None
    return is_type or name in _RESERVED_WORDS.split()


def identifier(wanted: str) -> str:
    name = re.sub("_+", "_", ascii_word(wanted)).strip("_")
    if name in _RESERVED or _RESERVED_FORMS.fullmatch(name):
        return f"v_{name}v" if name.endswith("_t") else f"v_{name}".rstrip("_")
    return name


def string(text: str) -> str:
    data = text.encode(errors="replace")
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def type_name(type: Type) -> str:
    if type.is_complex:
        return f"sl_c{type.bits}"
    if type.is_narrow:
        return type_name(type.stored)
    if type.lanes > 1:
        return f"{'i' if type.is_bool else type.kind}{type.bits}x{type.lanes}"
    if type.is_integer:
        return f"{'u' * (type.kind == 'u')}int{type.bits}_t"
    return "bool" if type.is_bool else {32: "float", 64: "double"}[type.bits]


def vector_aliases(code: str) -> list[str]:
    """Definitions of the vector types that some code names."""
    used = sorted(set(re.findall(r"\b([fiu])(8|16|32|64)x(2|4|8|16|32|64)\b", code)))
    return [f"using {k}{bits}x{n} = sl::Vec<sl::{k}{bits}, {n}>;" for k, bits, n in used]


def literal(value: float, type: Type) -> str:
    """An integer's literal may have a narrower type than its own."""
    if type.is_bool:
        return "true" if value else "false"
    if type.is_integer:
        return "INT64_MIN" if value == -(2**63) else f"{value}{'u' * (value >= 2**63)}"
    suffix = "f" * (type.bits == 32)
    if math.isnan(value):
        return f'__builtin_nan{suffix}("")'
    if math.isinf(value):
        return f"{'-' * (value < 0)}__builtin_inf{suffix}()"
    return f"{np.float32(value)!s}f" if suffix else repr(float(value))
