"""A kernel's first loop nest as a region, for tests that schedule it themselves."""

from dataclasses import dataclass

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.check.validator.trees import validate
from sureloop.fusion.forwarding import forward_scalars
from sureloop.fusion.simplify import simplify
from sureloop.ir import build
from sureloop.ir.targets import MACHINES, Setting
from sureloop.polyhedral.dependences import find_dependences
from sureloop.polyhedral.region import Surroundings, read_region
from sureloop.schedule.cpu.automatic import propose
from sureloop.schedule.nest import Nest
from sureloop.schedule.scan import scan


@dataclass
class Subject:
    region: object
    dependences: list
    setting: Setting

    @property
    def nest(self):
        return Nest.of(self.region, self.dependences, self.setting)

    def automatic_tree(self):
        return scan(next(propose(self.setting, self.region, self.dependences)), self.region)

    def validate(self, root):
        validate(self.region, self.dependences, root)

    def validate_plan(self, plan):
        self.validate(scan(plan, self.region))


def subject_of(kernel):
    variant = contiguous_variant(kernel._snapshot)
    function = compilation.checked(kernel._snapshot, variant).function
    known = Surroundings()
    for size in function.sizes:
        known = known.given(build.compare("ge", size, 0))
    region = read_region(forward_scalars(simplify(function.body)), known)
    setting = Setting.of(function, MACHINES["avx512"], tuple(axis for _, axis in variant))
    return Subject(region, find_dependences(region), setting)


def scheduled(kernel, instruction_set="avx512"):
    snapshot = kernel._snapshot
    return compilation.scheduled(snapshot, contiguous_variant(snapshot), instruction_set)
