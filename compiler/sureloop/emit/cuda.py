"""CUDA: the host's function queues launches, and the body of each becomes a kernel."""

from collections.abc import Sequence

from sureloop.check.gpu.teams import TEAM_SYNC
from sureloop.emit.expressions import Code, Expressions
from sureloop.emit.spelling import string, type_name
from sureloop.emit.statements import (
    Statements,
    braces,
    cell_count,
    indent,
    inputs_of,
    listed,
    unrolled_trips,
)
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.cooperative import SHARED_ALIGNMENT, is_sync
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.reductions import joined

# These take long to compile, so a file gets one only if its code has the text beside it.
_OPTIONAL_HEADERS = {
    "cuda/contractions": "sl::cuda::tiles::",
    "cuda/foreign": "sl::foreign::",
    "cuda/fragments": "sl::cuda::fragments::",
    "cuda/shapes": "sl::cuda::shapes::",
    "cuda/tensor_cores": "sl::cuda::tensor::",
    "cuda/team_scan": "sl::cuda::team_scan",
    "cuda/grid_scan": "sl::cuda::grid_scan",
}
_GRID_MEMBERS = {"cuda_block": "block", "cuda_blocks": "blocks"}


def cuda_headers(code: str) -> list[str]:
    return ["cuda", *(header for header, text in _OPTIONAL_HEADERS.items() if text in code)]


class CudaExpressions(Expressions):
    """An operation `cuda_name` calls `sl::cuda::name`."""

    def code(self, expr: Expr) -> Code:
        match expr:
            case ir.Op("read", (cell,)):
                return f"queue.read(&{self.text(cell)})", 0
            case ir.Op("failed"):
                return "grid.failed", 0
            case ir.Op(name, (value,), type) if name.startswith("team_reduce_"):
                combine = ir.Op(name.replace("team_reduce_", "combine_"), (), type)
                return f"sl::cuda::team_reduce({self.text(value)}, {self.text(combine)})", 0
            case ir.Op(name, (), type) if name.startswith("combine_"):
                a, b, spelled = ir.Var("a", type), ir.Var("b", type), type_name(type)
                step = self.text(joined(name.removeprefix("combine_"), a, b))
                head = f"[]({spelled} {self.name(a)}, {spelled} {self.name(b)}) -> {spelled}"
                return f"{head} {{ return {step}; }}", 0
            case ir.Op(name, (axis,)) if name in _GRID_MEMBERS:
                return f"grid.{_GRID_MEMBERS[name]}({self.text(axis)})", 0
            case ir.Op("cuda_thread" | "cuda_threads" as name, (axis,)):
                return f"sl::cuda::{name.removeprefix('cuda_')}({self.text(axis)})", 0
            case ir.Op(name, args) if name.startswith("cuda_"):
                return self.call(f"sl::cuda::{name.removeprefix('cuda_')}", *args)
        return super().code(expr)


class CudaStatements(Statements):
    table_storage, is_cuda = "__device__ const", True

    def __init__(self) -> None:
        super().__init__(CudaExpressions)
        self.sites: list[str] = []
        self.on_device = False
        self.catcher: ir.Label | None = None
        self.shared_bytes = self.shared_in_use = 0

    def function(
        self, name: str, first: list[str], inputs: Sequence[ir.Var | ir.Array], body: Block
    ) -> None:
        lines = self.block(body)
        if self.sites:
            sites = [f"{site}," for site in self.sites]
            self.definitions.append(braces("constexpr sl::Site sites[] =", sites, ";"))
        queue = f"sl::cuda::Queue queue(ctx{', sites' * bool(self.sites)});"
        head = listed(
            f"sl_status {name}", ["sl::Context* ctx", *self.parameters(inputs, body)], " {"
        )
        self.definitions.append([*head, *indent([queue, *lines, "return queue.finish();"]), "}"])

    def parameters(self, inputs: Sequence[ir.Var | ir.Array], body: Block) -> list[str]:
        written = set(walk.written_arrays(body))
        return [self.parameter(thing, thing in written) for thing in inputs]

    def statement(self, statement: Stmt, jumps: dict[ir.Label, str]) -> list[str]:
        match statement:
            case ir.Launch():
                return self.launch(statement)
            case ir.Intrinsic(name, args, foreign=None):
                return [f"{self.expressions.call(f'sl::cuda::{name}', *args)[0]};"]
            case ir.Labelled(label, body) if label.catches:
                outer, self.catcher = self.catcher, label
                lines = braces("", self.block(body, jumps))
                self.catcher = outer
                return self.labelled(label, lines)
            case ir.Local(_, (*_, ir.Intrinsic("barrier"))):
                # No thread uses its shared arrays after that, so later ones may take their place.
                before = self.shared_in_use
                lines = super().statement(statement, jumps)
                self.shared_in_use = before
                return lines
            case ir.Let(value=ir.Op("read")):
                line, *rest = super().statement(statement, jumps)
                return [line, "if (queue.status()) return queue.status();", *rest]
        return super().statement(statement, jumps)

    def launch(self, launch: ir.Launch) -> list[str]:
        inputs, name = inputs_of(launch.body), self.names.of(object(), launch.name)
        stops = ["if (grid.stopped()) return;"]
        self.on_device, self.shared_bytes, self.shared_in_use = True, 0, 0
        lines = self.block(launch.body)
        self.on_device = False
        parameters = ["[[maybe_unused]] sl::cuda::Grid grid", *self.parameters(inputs, launch.body)]
        if any(is_sync(s) or s == TEAM_SYNC for s in walk.statements(launch.body)):
            # Across a barrier, what one thread stores through a pointer another may load.
            parameters = [p if "const " in p else p.replace(" __restrict", "") for p in parameters]
        head = listed(f"__global__ void __launch_bounds__({launch.limit}) {name}", parameters, " {")
        self.definitions.append([*head, *indent([*stops, *lines]), "}"])

        shapes = (", ".join(map(self.text, shape)) for shape in (launch.blocks, launch.threads))
        arguments = [name, *(f"{{{shape}}}" for shape in shapes), str(self.shared_bytes)]
        arguments += map(self.name, inputs)
        status = self.names.of("launched", "status")
        return listed(f"if (sl_status {status} = queue.launch", arguments, f") return {status};")

    def unrolling(self, loop: ir.For) -> list[str]:
        if loop.tag.mode is ir.Mode.ROLLED:
            return ["#pragma unroll 1"]
        is_short = self.on_device and bool(unrolled_trips(loop))
        return ["#pragma unroll"] * (is_short or loop.tag.mode is ir.Mode.UNROLLED)

    def declaration(self, array: ir.Array) -> list[str]:
        type, name = type_name(array.type), self.name(array)
        if not array.shape:
            return [f"[[maybe_unused]] {line}" for line in super().declaration(array)]
        if array.shared:
            offset, cells = self.shared_in_use, cell_count(array)
            self.shared_in_use += cells * array.type.bytes
            self.shared_in_use += -self.shared_in_use % SHARED_ALIGNMENT
            self.shared_bytes = max(self.shared_bytes, self.shared_in_use)
            return [f"{type}* const {name} = sl::cuda::shared<{type}>({offset}, {cells});"]
        if self.on_device:
            return [f"{type} {name}[{cell_count(array)}];"]
        memory = self.names.of((array, "memory"), f"{array.name}_memory")
        shape = ", ".join(map(self.text, array.shape))
        return [
            f"sl::cuda::Scratch<{type}> {memory}(queue, {string(array.name)}, {{{shape}}});",
            f"if (!{memory}) return {memory}.status();",
            f"{type}* const {name} = {memory}.data();",
        ]

    def report(self, site: str, values: str) -> list[str]:
        if not self.on_device:
            return super().report(site, values)
        if site not in self.sites:
            self.sites.append(site)
        leave = self.statement(ir.Exit(self.catcher), {}) if self.catcher else ["return;"]
        return [f"grid.report({self.sites.index(site)}{values});", *leave]
