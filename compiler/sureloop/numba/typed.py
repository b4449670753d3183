"""Numba's typed containers. Outside a kernel they are a list and a dict."""

from sureloop.language.typed import Dict, List

__all__ = ["Dict", "List"]
