#include "runtime_cc/numerics_tests/probe.h"

namespace probes {
namespace {

#define PROBE_FORMS(probe, function) probe(function), probe(function<true>)

template <class T>
void add_inline_probes() {
  PROBE_FORMS(PROBE_UNARY, exp);
  PROBE_FORMS(PROBE_UNARY, exp2);
  PROBE_FORMS(PROBE_UNARY, expm1);
  PROBE_FORMS(PROBE_UNARY, log);
  PROBE_FORMS(PROBE_UNARY, log2);
  PROBE_FORMS(PROBE_UNARY, log10);
  PROBE_FORMS(PROBE_UNARY, log1p);
  PROBE_FORMS(PROBE_UNARY, tanh);
  PROBE_FORMS(PROBE_UNARY, erf);
  PROBE_FORMS(PROBE_UNARY, sin);
  PROBE_FORMS(PROBE_UNARY, cos);
  PROBE_FORMS(PROBE_UNARY, tan);
  PROBE_FORMS(PROBE_UNARY, asin);
  PROBE_FORMS(PROBE_UNARY, acos);
  PROBE_FORMS(PROBE_UNARY, atan);
  PROBE_FORMS(PROBE_BINARY, atan2);
  PROBE_FORMS(PROBE_BINARY, hypot);
  PROBE_FORMS(PROBE_BINARY, pow);
  PROBE_FORMS(PROBE_UNARY, sinh);
  PROBE_FORMS(PROBE_UNARY, cosh);
  PROBE_FORMS(PROBE_UNARY, asinh);
  PROBE_FORMS(PROBE_UNARY, acosh);
  PROBE_FORMS(PROBE_UNARY, atanh);
  PROBE_FORMS(PROBE_UNARY, cbrt);
  PROBE_FORMS(PROBE_UNARY, erfc);
  PROBE_BINARY(fmod);
}

__attribute__((constructor)) void add_all() {
  for_floats([]<class T>(T) {
    add_inline_probes<T>();
    for_vectors<T>([]<class V>(V) { add_inline_probes<V>(); });
  });
}

}  // namespace
}  // namespace probes
