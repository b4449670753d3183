// The typed wrappers, for each kind of parameter.
#include <cstring>
#include <vector>

#include "check.h"
#include "tests/library/awkward.hpp"
#include "tests/library/workloads.hpp"

using sureloop::Indices;
using sureloop::View;

static_assert(!std::is_convertible_v<const std::vector<double>&, View<double, 1>>);
static_assert(!std::is_convertible_v<std::vector<float>&, View<const double, 1>>);
static_assert(!std::is_convertible_v<std::vector<double>&, View<double, 2>>);
static_assert(!std::is_convertible_v<std::vector<uint32_t>&, Indices<1>>);

int main() {
  const double x[] = {1, 2};
  double y[2];
  CHECK(awkward::v_delete(x, 0.5, false, y).ok() && y[1] == 4.5);
  CHECK(awkward::v_delete({x + 1, {2}, {-1}}, 0, true, View<double, 1>(y)).ok() && y[1] == -2);

  const sureloop::Status shared = awkward::v_delete(View<double, 1>(y), 0, false, y);
  CHECK(shared.code() == SL_CONTRACT_ERROR && std::strstr(shared.message(), "delete: "));

  const uint8_t codes[] = {1, 3, 3};
  CHECK(awkward::fullest_bin(codes, 4).value == 2);
  sl_context context = sl_make_context();
  const auto failed = awkward::fullest_bin(codes, 3, &context);
  CHECK(failed.code() == SL_GUARD_ERROR && context.status == SL_GUARD_ERROR && failed.value == 0);

  std::vector<std::complex<float>> z = {{1, 2}};
  CHECK(awkward::turn({0, 1}, z).ok() && z[0] == std::complex<float>(-2, 1));

  const int32_t indptr[] = {0, 2};
  const int64_t col[] = {1, 0, 0};
  double sum[1];
  CHECK(workloads::spmv(indptr, {col, {2}, {2}}, x, x, sum).ok() && sum[0] == 4);
}
