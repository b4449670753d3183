// Two packages each have a library called `kernels`, with a kernel called `step`.
#include "check.h"
#include "tests/library/in_namespace.hpp"

double arm_step(double x);
double base_step(double x);

int main() {
  CHECK(arm_step(1) == 2 && base_step(1) == 3);

  double value = 0;
  CHECK(robot::arm::step(2).value == 4);
  CHECK(robot_arm_step(nullptr, 3, &value) == SL_OK && value == 6);
}
