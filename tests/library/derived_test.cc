#include "tests/library/derived.hpp"

#include <vector>

#include "tests/library/check.h"

int main() {
  const std::vector<double> x = {1, 2}, w = {3, 4};
  std::vector<double> dx(2);
  CHECK(derived::slope(x, w, dx).ok() && dx[0] == 6 && dx[1] == 16);
  CHECK(derived::backward(x, w, dx).ok() && dx[0] == 9 && dx[1] == 48);

  derived_meter_state state = {};
  const derived_meter_inputs inputs = {2.5};
  derived_meter_outputs outputs;
  for (int tick = 1; tick <= 3; ++tick) {
    CHECK(derived_meter_step(nullptr, &state, &inputs, &outputs) == SL_OK);
    CHECK(outputs.total == 2.5 * tick);
  }
}
