import Sureloop.Grids.Adds
import Sureloop.Grids.Atomics
import Sureloop.Grids.Barriers
import Sureloop.Grids.Examples
import Sureloop.Grids.Merge
import Sureloop.Grids.Programs
