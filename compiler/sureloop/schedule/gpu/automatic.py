"""Chooses a region's schedule on a GPU."""

from collections.abc import Iterator

from sureloop.ir.nodes import Mode
from sureloop.ir.targets import Setting
from sureloop.polyhedral.dependences import Dependence
from sureloop.polyhedral.region import Region
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.gpu.search import GpuSearch
from sureloop.schedule.gpu.strips import in_strips
from sureloop.schedule.nest import Nest
from sureloop.schedule.plan import Plan


def propose_for_gpu(
    setting: Setting, region: Region, dependences: list[Dependence]
) -> Iterator[Plan]:
    """The best plan, and then a plainer one. With none, the region runs as it was written."""
    around = region.surroundings.on_gpu
    if not region.statements or around in (Mode.GRID, Mode.TEAM):
        return
    analyst, nest = Analyst(region, setting), Nest.of(region, dependences, setting)
    if not nest.common:
        # Unless they fuse, several nests are better taken one at a time.
        search = GpuSearch(analyst, bold=True)
        if not around and (fused := search.chained(nest) or search.elementwise(nest)):
            yield fused.plan
        elif not around and (strips := in_strips(analyst, nest, search.on_host)):
            yield strips.plan
        return
    for bold in (True, False):
        search = GpuSearch(analyst, bold)
        yield (search.on_team if around else search.on_host)(nest).plan
