"""Python's `min` and `max` of several arguments."""

from collections.abc import Callable
from functools import partial, reduce

from sureloop.frontend.library import Site
from sureloop.frontend.values import NONE, Value


def _extreme(name: str, site: Site, *args: Value) -> Value:
    items = args[0] if len(args) == 1 and isinstance(args[0], tuple) else args
    numbers = [site.frame.number(item, site.node) for item in items or [NONE]]
    return reduce(partial(site.frame.arithmetic(site.node).extreme, name), numbers)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "builtins.min": partial(_extreme, "min"),
    "builtins.max": partial(_extreme, "max"),
}
