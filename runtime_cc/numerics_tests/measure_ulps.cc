// Prints the largest error of each function of maths.h, as the rows of docs/reference/maths.md.
#include <cmath>
#include <cstdio>
#include <limits>
#include <random>

#include "sureloop/maths.h"

namespace {

using namespace sl;

struct Effort {
  u32 f32_step;  // Between the bit patterns tried, or 0 for samples.
  int samples;
};

constexpr Effort kExhaustive{1, 30'000'000}, kSweep{101, 3'000'000}, kSamples{0, 3'000'000};

// `exact` has at least 11 more bits than T.
template <class T, class Wide>
double ulps(T got, Wide exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(got))
    return std::isnan(exact) == std::isnan(got) ? 0 : INFINITY;
  if (std::isinf(got) || std::isinf(T(exact))) return got == T(exact) ? 0 : INFINITY;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::scalbn(std::abs(got - exact), Limits::digits - 1 - exponent);
}

// A third are arbitrary bit patterns. The rest are uniform within 2^-10 to 2^10 of 0 or of 1.
template <class T>
T sample(std::mt19937_64& random) {
  const auto kind = random() % 3;
  if (kind == 0) return bit_cast<T>(AsUnsigned<T>(random()));
  const T offset = std::uniform_real_distribution<T>(-1, 1)(random);
  return std::ldexp(offset, int(random() % 21) - 10) + T(kind - 1);
}

template <class T, class Ours, class Exact>
double worst_of_samples(int count, Ours ours, Exact exact) {
  std::mt19937_64 random(0);
  double worst = 0;
  for (int i = 0; i < count; ++i) {
    const T x = sample<T>(random), y = sample<T>(random);
    worst = std::max(worst, ulps(ours(x, y), exact((long double)x, (long double)y)));
  }
  return worst;
}

// Passes over results that are correctly rounded, which are most and cannot be the worst.
template <class Ours, class Exact>
double worst_of_f32_sweep(u32 step, Ours ours, Exact exact) {
  using Floats = Vec<f32, 8>;
  double worst = 0;
  for (u64 first = 0; first < u64{1} << 32; first += step * kLanes<Floats>) {
    const auto x = bit_cast<Floats>(ramp<AsUnsigned<Floats>>(u32(first), step));
    const Floats got = ours(x, x);
    for (int i = 0; i < kLanes<Floats>; ++i) {
      const f64 expected = exact(f64{x[i]}, f64{x[i]});
      if (got[i] != f32(expected)) worst = std::max(worst, ulps(f32{got[i]}, expected));
    }
  }
  return worst;
}

// A function of two arguments is sampled in f32 too.
template <class Ours, class Exact>
void report_inline(const char* name, Effort effort, Ours ours, Exact exact) {
  const double in_f32 = effort.f32_step ? worst_of_f32_sweep(effort.f32_step, ours, exact)
                                        : worst_of_samples<f32>(effort.samples, ours, exact);
  std::printf("| `%s` | %.3f | %.3f |\n", name, in_f32,
              worst_of_samples<f64>(effort.samples, ours, exact));
}

}  // namespace

#define OF_X(function) [](auto x, auto) { return function(x); }
#define OF_XY(function) [](auto x, auto y) { return function(x, y); }
#define INLINE(name, effort, of)                             \
  report_inline(#name, effort, of(sl::name), of(std::name)); \
  report_inline(#name "<true>", effort, of(sl::name<true>), of(std::name))

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::printf("Fused multiply-add: %s\n| Function | f32 | f64 |\n", SL_HAS_FMA ? "yes" : "no");
  INLINE(sinh, kSweep, OF_X);
  INLINE(cosh, kSweep, OF_X);
  INLINE(asinh, kSweep, OF_X);
  INLINE(acosh, kSweep, OF_X);
  INLINE(atanh, kSweep, OF_X);
  INLINE(cbrt, kSweep, OF_X);
  INLINE(erfc, kSweep, OF_X);
  INLINE(sin, kSweep, OF_X);
  INLINE(cos, kSweep, OF_X);
  INLINE(tan, kSweep, OF_X);
  INLINE(asin, kSweep, OF_X);
  INLINE(acos, kSweep, OF_X);
  INLINE(atan, kSweep, OF_X);
  INLINE(exp2, kSweep, OF_X);
  INLINE(expm1, kSweep, OF_X);
  INLINE(log2, kSweep, OF_X);
  INLINE(log10, kSweep, OF_X);
  INLINE(log1p, kSweep, OF_X);
  INLINE(erf, kSweep, OF_X);
  INLINE(atan2, kSamples, OF_XY);
  INLINE(hypot, kSamples, OF_XY);
  INLINE(pow, kSamples, OF_XY);
  INLINE(exp, kExhaustive, OF_X);
  INLINE(log, kExhaustive, OF_X);
  INLINE(tanh, kExhaustive, OF_X);
}
