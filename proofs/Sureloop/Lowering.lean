import Sureloop.Lowering.Correct
import Sureloop.Lowering.Examples
import Sureloop.Lowering.Guards
import Sureloop.Lowering.Languages
import Sureloop.Lowering.Naming
import Sureloop.Lowering.Prelude
