"""A declared kernel that takes or returns structs, which its native code has in parts."""

from functools import partial
from typing import Any

from sureloop._native import _untraced
from sureloop.api.kernel import Kernel
from sureloop.capture.structs import call_in_parts


class WithStructs(Kernel):
    @_untraced
    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._in_parts(partial(Kernel.__call__, self), positional, keywords)

    @_untraced
    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._in_parts(super().reference, positional, keywords)

    def _in_parts(self, run: Any, positional: Any, keywords: Any) -> Any:
        snapshot = self._snapshot
        assert snapshot.signature
        return call_in_parts(snapshot.name, snapshot.signature, run, positional, keywords)
