#include <cstdio>
#include <cstring>
#include <vector>

#include "controller/control.hpp"
#include "solver/solver.hpp"

#define CHECK(condition) \
  if (!(condition)) return std::printf("line %d: %s\n", __LINE__, #condition), 1

template <class Bits, class Float>
Bits bits_of(Float value) {
  Bits bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

int main() {
  const std::vector<int32_t> indptr = {0, 2, 3};
  std::vector<int64_t> col = {0, 2, 1};
  const std::vector<double> val = {1, 2, 3}, x = {10, 20, 30};
  std::vector<double> y(2);
  CHECK(solver::spmv(indptr, col, val, x, y).ok() && y[0] == 70 && y[1] == 60);

  col[1] = 3;
  const auto refused = solver::spmv(indptr, col, val, x, y);
  CHECK(refused.code() == SL_CONTRACT_ERROR && std::strstr(refused.message(), "col[1] = 3"));

  // In order, each 1 is lost against 2^54. A reordered sum would keep them.
  std::vector<double> a(64, 1.0);
  a[0] = 0x1p27;
  CHECK(bits_of<uint64_t>(solver::energy({a.data(), {8, 8}}).value) == bits_of<uint64_t>(0x1p54));
  CHECK(solver::energy({a.data() + 1, {3, 2}, {1, 8}}).value == 6);

  // -ffast-math makes this program flush subnormal numbers, and must not make its kernels.
  const std::vector<float> tiny(102, 0x1p-140f);
  std::vector<float> smoothed(100);
  CHECK(solver::smooth(tiny, smoothed, 1).ok());
  CHECK(bits_of<uint32_t>(smoothed[50]) == bits_of<uint32_t>(tiny[0]));

  // A freestanding library, with its own runtime, links into the same program.
  const double gain[] = {2, 0, 0, 2}, state[] = {1.25, -3};
  double command[2];
  std::vector<char> scratch(control_step_scratch_size(2));
  sl_context context = sl_make_context();
  context.scratch = scratch.data();
  context.scratch_size = scratch.size();
  CHECK(control::step({gain, {2, 2}}, state, command, &context).ok() && command[0] == 5);
}
