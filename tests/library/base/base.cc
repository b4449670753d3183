#include "tests/library/base/kernels.hpp"

double base_step(double x) { return kernels::step(x).value; }
