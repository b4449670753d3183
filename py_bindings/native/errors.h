#pragma once

#include <nanobind/nanobind.h>

#include "runtime_cc/src/call_state.h"

namespace sl::python {

namespace nb = nanobind;
using runtime::CallState;

// In place of sureloop's own modules, which a program with an extension need not have.
void take_errors_from(nb::object module);

// Throws the Python exception for the call's failure.
[[noreturn]] void raise_failure(const CallState& call);

// For CallState::python.
bool run_in_python(const char* name, std::initializer_list<Lent> arrays);

// Gives back what the routines of a call have borrowed from Python.
void finish_in_python();

// For CallState::printer. An extension prints as C would.
bool print_in_python(const Site& site, std::initializer_list<Reported> values);
bool prints_in_python();

inline void raise_unless_ok(const CallState& call, sl_status status) {
  if (status != SL_OK) raise_failure(call);
}

// Throws a ContractError.
template <class... Parts>
[[noreturn, gnu::cold]] void refuse(CallState& call, const Parts&... parts) {
  call.refuse(parts...);
  raise_failure(call);
}

// Takes over a new reference from the C API, or throws the error that its absence stands for.
inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace sl::python
