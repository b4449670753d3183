"""Chooses a region's schedule."""

from collections.abc import Iterator

from sureloop.ir.targets import Setting
from sureloop.polyhedral.dependences import Dependence
from sureloop.polyhedral.region import Region
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.cpu.blocks import in_blocks
from sureloop.schedule.cpu.contraction import contractions
from sureloop.schedule.cpu.time_tiles import time_tiles
from sureloop.schedule.cpu.wavefronts import wavefronts
from sureloop.schedule.nest import Nest
from sureloop.schedule.pipelines import pipeline
from sureloop.schedule.pivots import around_pivots
from sureloop.schedule.plan import Plan
from sureloop.schedule.search import Place, Search

_STRATEGIES = (contractions, in_blocks, time_tiles, around_pivots, wavefronts)


def propose(setting: Setting, region: Region, dependences: list[Dependence]) -> Iterator[Plan]:
    """The best plan, and then plainer ones. With none, the region runs as it was written."""
    if not region.statements:
        return
    analyst, nest = Analyst(region, setting), Nest.of(region, dependences, setting)
    place = Place(threaded=region.surroundings.threaded)
    search = Search(analyst, _STRATEGIES, vectors=True, fusion=pipeline)
    if not nest.common:
        # Unless they fuse, several nests are better taken one at a time.
        if fused := pipeline(search, nest, place):
            yield fused.plan
        return
    yield search.best(nest, place).plan
    for vectors in (True, False):
        yield Search(analyst, (), vectors).best(nest, place).plan
