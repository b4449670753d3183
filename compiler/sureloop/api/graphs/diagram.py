"""A graph as a Mermaid flowchart. Every name in it is an identifier, so none needs escaping."""

from collections.abc import Iterator

from sureloop.api.graphs.canonical import Wiring

_SHAPES = {"input": '(["{}"])', "operator": '["{}"]', "carried": '[/"{}"/]'}


def mermaid(wiring: Wiring) -> str:
    return "\n    ".join(["flowchart LR", *_lines(wiring)]) + "\n"


def _lines(wiring: Wiring) -> Iterator[str]:
    numbers = wiring.numbers
    for at, region in enumerate(dict.fromkeys(node.region for node in numbers)):
        yield f'subgraph r{at} ["{region.name}, {region.hz} Hz"]'
        for node in (node for node in numbers if node.region is region):
            shape = _SHAPES.get(node.kind, '("{}")')
            yield f"    n{numbers[node]}{shape.format(node.name or node.kind)}"
        yield "end"
    for node, number in numbers.items():
        for name, signal in sorted(node.inputs.items()):
            arrow = "-.->" if node.kind == "carried" else "-->"
            label = f"{name}: " * bool(node.operator) + str(signal.port)
            yield f'n{numbers[signal._node]} {arrow}|"{label}"| n{number}'
    for at, (name, signal) in enumerate(wiring.outputs.items()):
        yield f'n{numbers[signal._node]} -->|"{signal.port}"| o{at}(["{name}"])'
