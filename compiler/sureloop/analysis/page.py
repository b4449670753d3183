"""One page of HTML that explains a kernel, and loads nothing."""

from collections.abc import Iterable
from html import escape

from sureloop.analysis.pictures import TILE, roofline_svg, space_svg
from sureloop.analysis.roofline import Roofline
from sureloop.analysis.space import Space

_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em; }
h2 { border-bottom: 1px solid #8886; margin-top: 1.6em; }
pre { background: #8882; padding: 1em; overflow-x: auto; }
.costs th { text-align: left; vertical-align: top; padding-right: 2em; white-space: nowrap; }
.pictures { display: flex; flex-wrap: wrap; gap: 2em; }
figure { margin: 0; flex: 1 1 22em; }
figcaption { opacity: .75; }
svg { max-width: 100%; }
"""


def page(
    *,
    title: str,
    ledger_html: str,
    costs: Iterable[tuple[str, str]],
    space: Space | None,
    roof: Roofline | None,
    schedule: str,
    code: str,
) -> str:
    rows = "".join(
        f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in costs
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<h1>{escape(title)}</h1>
<h2>Source and ledger</h2>
{ledger_html}
<h2>Costs</h2>
<table class="costs">{rows}</table>
<h2>Iteration space and roofline</h2>
<div class="pictures">{_space(space)}{_roof(roof)}</div>
<h2>Schedule</h2>
<pre>{escape(schedule)}</pre>
<h2>Generated code</h2>
<pre>{escape(code)}</pre>
</html>
"""


def _space(space: Space | None) -> str:
    if not space:
        return _figure("", "No small case of the kernel has loops that its sizes alone fix.")
    sizes = ", ".join(f"{name} = {value}" for name, value in space.sizes.items())
    loops = " and ".join(filter(None, space.loops))
    return _figure(
        space_svg(space),
        f"Iterations along {loops}{f', for {sizes}' * bool(sizes)}. "
        "An arrow carries a value from its write to a read. The blue tile waits for the orange "
        f"points. These tiles are {TILE} wide, and the schedule below has the real ones.",
    )


def _roof(roof: Roofline | None) -> str:
    if not roof:
        return _figure("", "A roofline needs a number for each size, and for each loop's length.")
    return _figure(roofline_svg(roof), "The best rate, if each argument moves only once.")


def _figure(svg: str, caption: str) -> str:
    return f"<figure>{svg}<figcaption>{escape(caption)}</figcaption></figure>"
