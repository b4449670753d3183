"""Gives each independent use of a Python variable a scalar of its own, in the smallest scope.

A scalar that is declared inside a loop carries nothing between its iterations, and that is what
lets the loop be reordered.
"""

from collections.abc import Iterable
from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt

Versions = dict[ir.Array, ir.Array]


def forgetting(scalars: Iterable[ir.Array]) -> Stmt:
    """Marks where scalars lose their values, as a function's do between two calls."""
    return ir.Local(tuple(scalars), ())


def _forgotten(statement: Stmt) -> tuple[ir.Array, ...]:
    if isinstance(statement, ir.Local) and not statement.body:
        return tuple(array for array in statement.arrays if not array.shape)
    return ()


def declare_scalars(block: Block) -> Block:
    """The scalars in question are those that nothing has declared yet."""
    declared = set(walk.declared_arrays(block))
    declared -= {array for statement in walk.statements(block) for array in _forgotten(statement)}
    scalars = {
        cell.array
        for cell in walk.cells(block)
        if not cell.indices and cell.array.intent is None and cell.array not in declared
    }
    webs = _Webs(scalars)
    block = webs.merge(webs.rename(block))
    return _Placement(webs.carried).place(block, webs.merged)


class _Webs:
    """Gives every store a version of its own, then merges the versions that reach a common read."""

    def __init__(self, scalars: set[ir.Array]) -> None:
        self.scalars = scalars
        self.current: Versions | None = {}  # None where the code is unreachable
        self.jumps: dict[ir.Label, list[Versions]] = {}
        self.meetings: dict[ir.Array, list[ir.Array]] = {}  # the versions that meet in one
        self.join_reads: dict[ir.Array, list[ir.Array]] = {}
        self.reads: list[ir.Array] = []
        self.tops: list[tuple[object, ir.Array]] = []
        self.carried: dict[object, set[ir.Array]] = {}  # by the loop's identity
        self.merged: set[ir.Array] = set()
        self.versions: set[ir.Array] = set()

    def fresh(self, scalar: ir.Array) -> ir.Array:
        version = replace(scalar)
        self.versions.add(version)
        return version

    def rename(self, block: Block) -> Block:
        renamed = [(s, self.statement(s)) for s in block if self.current is not None]
        return tuple(new for old, new in renamed if not _forgotten(old))

    def statement(self, statement: Stmt) -> Stmt:
        statement = self.own_expressions(statement)
        current = self.current
        assert current is not None
        for scalar in _forgotten(statement):
            current.pop(scalar, None)
        match statement:
            case ir.If(condition, then, otherwise):
                self.current = dict(current)
                then, after_then = self.rename(then), self.current
                self.current = current
                otherwise = self.rename(otherwise)
                self.meet([after_then, self.current])
                return ir.If(condition, then, otherwise)
            case ir.For() | ir.Forever():
                return self.loop(statement, current)
            case ir.Labelled(label, body):
                body = self.rename(body)
                self.meet([*self.jumps.pop(label, []), self.current])
                return ir.Labelled(label, body)
            case ir.Exit(label):
                self.jumps.setdefault(label, []).append(current)
                self.current = None
        return walk.map_blocks(statement, self.rename)

    def own_expressions(self, statement: Stmt) -> Stmt:
        current, reads = self.current, []
        assert current is not None
        stored = [cell for cell in walk.targets(statement) if cell.array in self.scalars]
        written = {cell.array: self.fresh(cell.array) for cell in stored}

        def read(expr: Expr) -> Expr:
            if not isinstance(expr, ir.Load) or expr.array not in self.scalars:
                return expr
            reads.append(current.get(expr.array) or self.fresh(expr.array))
            return replace(expr, array=reads[-1])

        def write(cell: ir.Load) -> ir.Load:
            return replace(cell, array=written[cell.array])

        if isinstance(statement, ir.Store) and stored:
            statement = ir.Store(
                write(stored[0]), walk.rewrite(statement.value, read), statement.join
            )
        else:
            statement = walk.map_expressions(
                statement,
                lambda e: write(e) if e in stored else walk.rewrite(e, read),
            )
        if isinstance(statement, ir.Store) and statement.join:
            self.join_reads[statement.target.array] = reads
        else:
            self.reads += reads
        current.update(written)
        return statement

    def loop(self, loop: ir.For | ir.Forever, before: Versions) -> Stmt:
        top = {a: self.fresh(a) for a in walk.written_arrays(loop.body) if a in self.scalars}
        self.current = {**before, **top}
        loop = replace(loop, body=self.rename(loop.body))
        for scalar, version in top.items():
            paths = (before, self.current or {})
            self.meetings[version] = [path[scalar] for path in paths if scalar in path]
            self.tops.append((loop.identity, version))
        self.current = {**before, **top} if isinstance(loop, ir.For) else None
        return loop

    def meet(self, ends: list[Versions | None]) -> None:
        paths = [path for path in ends if path is not None]
        self.current = {} if paths else None
        for scalar in dict.fromkeys(scalar for path in paths for scalar in path):
            assert self.current is not None
            versions = list(dict.fromkeys(path[scalar] for path in paths if scalar in path))
            self.current[scalar] = versions[0] if len(versions) == 1 else self.fresh(scalar)
            if len(versions) > 1:
                self.meetings[self.current[scalar]] = versions

    def merge(self, block: Block) -> Block:
        live: set[ir.Array] = set()
        leaders: Versions = {}

        def leader(version: ir.Array) -> ir.Array:
            while version in leaders:
                leaders[version] = leaders.get(leaders[version], leaders[version])
                version = leaders[version]
            return version

        while self.reads:
            if (version := self.reads.pop()) not in live:
                live.add(version)
                self.reads += self.meetings.get(version, []) + self.join_reads.get(version, [])
                for source in self.meetings.get(version, []):
                    if leader(source) is not leader(version):
                        leaders[leader(source)] = leader(version)
        for key, version in self.tops:
            if version in live:
                self.carried.setdefault(key, set()).add(leader(version))
        self.merged = set(map(leader, self.versions))

        def keep(statement: Stmt) -> Block:
            dead = (
                isinstance(statement, ir.Store)
                and statement.join
                and statement.target.array not in live
            )
            return () if dead else (statement,)

        def unite(expr: Expr) -> Expr:
            return replace(expr, array=leader(expr.array)) if isinstance(expr, ir.Load) else expr

        return walk.rewrite_block(walk.rewrite_statements(block, keep), unite)


class _Placement:
    def __init__(self, carried: dict[object, set[ir.Array]]) -> None:
        self.carried = carried
        self.mentions: dict[int, tuple[Stmt, dict[ir.Array, None]]] = {}

    def mentioned(self, block: Block) -> dict[ir.Array, None]:
        """Remembered, since each level of nesting asks again. Holding a statement keeps its id."""
        found: dict[ir.Array, None] = {}
        for statement in block:
            if id(statement) not in self.mentions:
                inner = tuple(s for body in walk.blocks(statement) for s in body)
                self.mentions[id(statement)] = statement, _own(statement) | self.mentioned(inner)
            found |= self.mentions[id(statement)][1]
        return found

    def place(self, block: Block, pending: set[ir.Array]) -> Block:
        """Declare the pending scalars, all of whose mentions are in this block."""
        spans: dict[ir.Array, list[int]] = {}
        for number, statement in enumerate(block):
            for scalar in self.mentioned((statement,)):
                if scalar in pending:
                    spans.setdefault(scalar, [number, number])[1] = number
        here = [
            a for a, (first, last) in spans.items() if first < last or self.pins(block[first], a)
        ]
        deeper = spans.keys() - here
        placed = [walk.map_blocks(s, lambda inner: self.place(inner, deeper)) for s in block]

        groups: list[tuple[int, int, list[ir.Array]]] = []
        for scalar in here:
            first, last = spans[scalar]
            if groups and first <= groups[-1][1]:
                groups[-1] = groups[-1][0], max(last, groups[-1][1]), [*groups[-1][2], scalar]
            else:
                groups.append((first, last, [scalar]))
        for first, last, scalars in reversed(groups):
            placed[first : last + 1] = [ir.Local(tuple(scalars), tuple(placed[first : last + 1]))]
        return tuple(placed)

    def pins(self, statement: Stmt, scalar: ir.Array) -> bool:
        """Whether a scalar that only this statement mentions must be declared outside it."""
        loop = statement.identity if isinstance(statement, ir.For | ir.Forever) else None
        if scalar in self.carried.get(loop, ()):
            return True
        if scalar in _own(statement):
            return True
        inner = walk.blocks(statement)
        return len(inner) > 1 and all(scalar in self.mentioned(block) for block in inner)


def _own(statement: Stmt) -> dict[ir.Array, None]:
    cells = walk.cells((walk.map_blocks(statement, lambda _: ()),))
    return dict.fromkeys(cell.array for cell in cells)
