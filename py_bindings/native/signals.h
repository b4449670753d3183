#pragma once

namespace sl::python {

// Finds the main thread. It needs the GIL.
void watch_for_signals();

// For CallState::is_interrupted. Now and then the main thread runs Python's signal handlers, as it
// would between bytecodes. True once one has raised, and its exception is then set.
bool handler_raised();

}  // namespace sl::python
