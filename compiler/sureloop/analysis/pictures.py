"""An iteration space and a roofline, as SVG."""

from html import escape
from math import ceil, floor, hypot, log10

from sureloop.analysis.roofline import Roofline
from sureloop.analysis.space import Point, Space

TILE = 4
_STEP, _MARGIN, _RADIUS = 34, 52, 4.5
_PLOT_WIDTH, _PLOT_HEIGHT = 400, 260
_ACCENT, _HALO = "#2f7fd8", "#e07b00"


def space_svg(space: Space) -> str:
    """Tiles are shaded in turn. One is picked out, with the points outside that it waits for."""
    rows, columns = (range(min(v), max(v) + 1) for v in zip(*space.points, strict=True))

    def at(point: Point) -> tuple[int, int]:
        return _MARGIN + (point[1] - columns[0]) * _STEP, _MARGIN + (point[0] - rows[0]) * _STEP

    def tile(point: Point) -> Point:
        return (point[0] - rows[0]) // TILE, (point[1] - columns[0]) // TILE

    chosen = min(map(tile, space.points), key=lambda t: (abs(t[0] - 1) + abs(t[1] - 1), t))
    inward = {(a, b) for a, b in space.edges if tile(b) == chosen != tile(a)}
    parts = [_arrowhead("plain", "gray"), _arrowhead("inward", _HALO)]
    for point in sorted(space.points):
        x, y = (value - _STEP // 2 for value in at(point))
        fill = _ACCENT if tile(point) == chosen else "gray"
        shade = 0.3 if tile(point) == chosen else 0.16 if sum(tile(point)) % 2 else 0.05
        box = f'x="{x}" y="{y}" width="{_STEP}" height="{_STEP}"'
        parts.append(f'<rect {box} fill="{fill}" opacity="{shade}"/>')
    parts += [_arrow(at(a), at(b), (a, b) in inward) for a, b in sorted(space.edges)]
    halo = {source for source, _ in inward}
    for point in sorted(space.points):
        (x, y), fill = at(point), _HALO if point in halo else "currentColor"
        parts.append(f'<circle cx="{x}" cy="{y}" r="{_RADIUS}" fill="{fill}"/>')
    down, across = space.loops
    parts += [_text(at((rows[0], column))[0], _MARGIN - 23, column) for column in columns]
    parts += [_text(_MARGIN - 29, at((row, columns[0]))[1] + 4, row) for row in rows if down]
    width, height = (value + _STEP for value in at((rows[-1], columns[-1])))
    parts += [_text((width + _MARGIN - _STEP) / 2, 11, across), _text(7, height / 2, down)]
    return _svg(width, height, "The iteration space", parts)


def roofline_svg(roof: Roofline) -> str:
    """Both axes are logarithmic."""
    ridge, intensity = roof.peak / roof.bandwidth, max(roof.intensity, 1e-3)
    left, right = (
        floor(log10(min(intensity, ridge)) - 0.3),
        ceil(log10(max(intensity, ridge)) + 0.3),
    )
    low, high = floor(left + log10(roof.bandwidth / 1e9)), ceil(log10(roof.peak / 1e9) + 0.1)

    def across(power: float) -> float:
        return round(_MARGIN + (power - left) / (right - left) * _PLOT_WIDTH, 1)

    def up(power: float) -> float:
        return round(24 + (high - power) / (high - low) * _PLOT_HEIGHT, 1)

    def on_roof(ratio: float) -> tuple[float, float]:
        return across(log10(ratio)), up(log10(min(roof.peak, ratio * roof.bandwidth) / 1e9))

    parts = []
    for power in range(left, right + 1):
        parts += [_line([(across(power), up(low)), (across(power), up(high))], "#8885")]
        parts += [_text(across(power), up(low) + 16, f"{10.0**power:g}")]
    for power in range(low, high + 1):
        parts += [_line([(across(left), up(power)), (across(right), up(power))], "#8885")]
        parts += [_text(_MARGIN - 24, up(power) + 4, f"{10.0**power:g}")]
    parts.append(_line([on_roof(ratio) for ratio in (10.0**left, ridge, 10.0**right)], _ACCENT, 3))
    x, y = on_roof(intensity)
    parts += [f'<circle cx="{x}" cy="{y}" r="6" fill="{_HALO}"/>', _text(x, y - 12, "this kernel")]
    parts += [_text(_MARGIN, 11, "GFLOP/s")]
    parts += [_text(_MARGIN + _PLOT_WIDTH / 2, up(low) + 36, "operations for each byte moved")]
    return _svg(_MARGIN + _PLOT_WIDTH + 30, _PLOT_HEIGHT + 70, "The roofline", parts)


def _arrow(start: tuple[int, int], end: tuple[int, int], is_inward: bool) -> str:
    """It bends, so that it hides neither its opposite nor the points between its ends."""
    (x, y), dx, dy = start, end[0] - start[0], end[1] - start[1]
    short = 1 - (_RADIUS + 1) / hypot(dx, dy)
    bend = f"{dx / 2 + dy / 7:.1f} {dy / 2 - dx / 7:.1f} {dx * short:.1f} {dy * short:.1f}"
    colour, head = (_HALO, "inward") if is_inward else ("#888a", "plain")
    return f'<path d="M{x} {y}q{bend}" fill="none" stroke="{colour}" marker-end="url(#{head})"/>'


def _arrowhead(name: str, colour: str) -> str:
    box = 'markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto"'
    return f'<marker id="{name}" {box}><path d="M0 0L6 3L0 6z" fill="{colour}"/></marker>'


def _line(points: list[tuple[float, float]], colour: str, width: int = 1) -> str:
    path = " ".join(f"{x},{y}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _text(x: float, y: float, text: object) -> str:
    return f'<text x="{x}" y="{y}" fill="currentColor">{escape(str(text))}</text>'


def _svg(width: int, height: int, label: str, parts: list[str]) -> str:
    frame = f'viewBox="0 0 {width} {height}" width="{width}" role="img" aria-label="{label}"'
    return f'<svg {frame} font-size="12" text-anchor="middle">{"".join(parts)}</svg>'
