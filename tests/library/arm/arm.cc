#include "tests/library/arm/kernels.hpp"

double arm_step(double x) { return kernels::step(x).value; }
