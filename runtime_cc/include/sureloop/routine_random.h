// Random numbers from NumPy's own generators, by the C functions that NumPy exports.
// The functions of np.random itself keep older methods for some distributions, which are here.
// language/streams.py is Python's side.
#pragma once

#include "sureloop/routine.h"

namespace sl::routines::random {
namespace {

// clang-format off
enum Kind {
  kStandardUniform, kStandardNormal, kStandardExponential, kStandardCauchy,
  kExponential, kStandardGamma, kChiSquare, kStandardT, kPareto, kWeibull, kPower, kRayleigh,
  kUniform, kNormal, kLognormal, kGamma, kBeta, kF, kLaplace, kGumbel, kLogistic, kWald, kVonMises,
  kTriangular, kPoisson, kGeometric, kBinomial, kBinomialByInversion, kBinomialByRejection,
  kSingleUniform, kSingleNormal, kInterval, kBounded, kLegacyState, kTokens
};
// clang-format on

u64 addresses[kTokens + 1];
bool has_addresses;

template <class Result, class... Parameters>
[[gnu::always_inline]] inline Result call(i64 kind, u64 bits, Parameters... given) {
  return reinterpret_cast<Result (*)(u64, Parameters...)>(addresses[kind])(bits, given...);
}

inline sl_status run(Context* ctx, const char* name, std::initializer_list<Lent> arrays) {
  static constexpr Site site{SL_GUARD_ERROR, "", 0, "this routine needs Python"};
  sl_status status;
  return ctx->services->run_in_python(ctx, name, arrays, &status) ? status : fail(ctx, site);
}

// NumPy's `bitgen_t`.
struct Source {
  void* state;
  u64 (*next_word)(void*);
  u32 (*next_half)(void*);
  double (*next_double)(void*);
  u64 (*next_raw)(void*);
};

inline double next_uniform(u64 bits) {
  const Source* source = reinterpret_cast<const Source*>(bits);
  return source->next_double(source->state);
}

// NumPy's ziggurat for normal numbers mispredicts a branch on the sign of every other one. Its
// usual path is here without that. Its tables are private, so they are measured by calling it.
class Ziggurat {
 public:
  // If NumPy's method is not the one that this expects, every limit stays 0.
  void measure() {
    bool agrees = true;
    u64 limits[256] = {};
    for (u64 layer = 0; layer < 256; ++layer) {
      Replay one{layer | 1 << 9};
      widths_[layer] = one.normal();
      for (u64 bit = u64{1} << 51; bit && !one.extra; bit /= 2) {
        Replay trial{layer | (limits[layer] | bit) << 9};
        trial.normal(), limits[layer] |= trial.extra ? 0 : bit;
      }
      Replay check{(layer * 0x9E3779B97F4A7C15 << 8) | layer};
      if (size(check.word) < limits[layer]) agrees &= usual(check.word) == check.normal();
    }
    if (agrees) __builtin_memcpy(limits_, limits, sizeof(limits));
  }

  [[gnu::always_inline]] double next(u64 bits) const {
    const Source* source = reinterpret_cast<const Source*>(bits);
    const u64 word = source->next_word(source->state);
    return size(word) < limits_[word % 256] ? usual(word) : Replay{word, source}.normal();
  }

 private:
  // Gives NumPy a word, and then the numbers of the source, or with none of those fixed ones.
  struct Replay {
    u64 word;
    const Source* source = nullptr;
    bool is_taken = false, extra = false;

    [[gnu::noinline]] double normal() {
      const auto next_word = [](void* state) {
        Replay& own = *static_cast<Replay*>(state);
        if (!own.is_taken) return own.is_taken = true, own.word;
        return own.source ? own.source->next_word(own.source->state) : u64{0};
      };
      const auto next_double = [](void* state) {
        Replay& own = *static_cast<Replay*>(state);
        return own.extra = true, own.source ? own.source->next_double(own.source->state) : 0.5;
      };
      const Source feed = {this, next_word, nullptr, next_double, nullptr};
      return call<double>(kStandardNormal, u64(&feed));
    }
  };

  static u64 size(u64 word) { return word << 3 >> 12; }
  double usual(u64 word) const {
    const double x = double(i64(size(word))) * widths_[word % 256];
    return __builtin_bit_cast(double, __builtin_bit_cast(u64, x) ^ (word >> 8 << 63));
  }

  u64 limits_[256];
  double widths_[256];
} ziggurat;

// Where NumPy keeps a binomial's constants between draws. It starts empty.
struct BinomialCache {
  i64 words[32] = {};
};

// Its logarithms and powers are the C library's, as NumPy's are.
struct Legacy {
  u64 owner, bits;
  i64 has_gauss;
  double gauss;

  double uniform() const { return next_uniform(bits); }
  double exponential() const { return -__builtin_log(1 - uniform()); }

  // Marsaglia's polar method gives two, of which the first waits.
  double normal() {
    double x = 0, y = 0, square = 0, kept = 0;
    if (has_gauss) return has_gauss = 0, exchange(gauss, kept), kept;
    while (square >= 1 || square == 0)
      x = 2 * uniform() - 1, y = 2 * uniform() - 1, square = x * x + y * y;
    const double factor = sqrt(-2 * __builtin_log(square) / square);
    return has_gauss = 1, gauss = factor * x, factor * y;
  }

  // By Ahrens and Dieter below 1, and by Marsaglia and Tsang above.
  [[gnu::noinline]] double gamma(double shape) {
    if (shape == 1 || shape == 0) return shape ? exponential() : 0;
    while (shape < 1) {
      const double u = uniform(), limit = exponential();
      const double tail = u <= 1 - shape ? 0 : -__builtin_log((1 - u) / shape);
      const double x = __builtin_pow(u <= 1 - shape ? u : 1 - shape + shape * tail, 1 / shape);
      if (x <= limit + tail) return x;
    }
    for (const double d = shape - 1.0 / 3, c = 1 / sqrt(9 * d); d == d;) {
      const double x = normal(), root = 1 + c * x, v = root * root * root;
      if (root <= 0) continue;
      const double u = uniform();
      if (u < 1 - 0.0331 * (x * x) * (x * x)) return d * v;
      if (__builtin_log(u) < 0.5 * x * x + d * (1 - v + __builtin_log(v))) return d * v;
    }
    return shape;
  }

  // By Jöhnk if neither is over 1.
  [[gnu::noinline]] double beta(double a, double b) {
    while (a <= 1 && b <= 1) {
      const double u = uniform(), v = uniform(), x = __builtin_pow(u, 1 / a),
                   y = __builtin_pow(v, 1 / b);
      if (x + y > 1) continue;
      if (x + y > 0) return x / (x + y);
      const double first = __builtin_log(u) / a, second = __builtin_log(v) / b,
                   most = max(first, second);
      const double total = __builtin_exp(first - most) + __builtin_exp(second - most);
      return __builtin_exp(first - most - __builtin_log(total));
    }
    const double x = gamma(a);
    return x / (x + gamma(b));
  }

  i64 binomial(i64 n, double p) const {
    BinomialCache cache;
    const double least = p <= 0.5 ? p : 1 - p;
    const i64 count = call<i64>(least * n <= 30 ? kBinomialByInversion : kBinomialByRejection, bits,
                                n, least, &cache);
    return p <= 0.5 ? count : n - count;
  }
};

template <class T>
[[gnu::always_inline]] inline T next(i64 kind, u64 bits, Legacy* old, auto p, auto q, double r) {
  if (kind == kStandardUniform) return T(next_uniform(bits));
  if (kind == kInterval) return T(call<u64>(kind, bits, u64(p)));
  if (kind == kBounded) {
    u64 value;
    return call<void>(kind, bits, u64(p), u64(q) - u64(p), i64{1}, bool(old), &value),
           T(i64(value));
  }
  if (old) {
    if (kind == kStandardNormal) return T(old->normal());
    if (kind == kStandardExponential) return T(old->exponential());
    if (kind == kExponential) return T(p * old->exponential());
    if (kind == kNormal) return T(p + q * old->normal());
    if (kind == kLognormal) return T(__builtin_exp(p + q * old->normal()));
    if (kind == kStandardGamma || kind == kGamma)
      return T((kind == kGamma ? q : 1) * old->gamma(p));
    if (kind == kChiSquare) return T(2 * old->gamma(p / 2.0));
    if (kind == kBeta) return T(old->beta(p, q));
    if (kind == kBinomial) return T(old->binomial(i64(p), q));
  }
  if (kind == kStandardNormal) return T(ziggurat.next(bits));
#ifdef __x86_64__  // Elsewhere NumPy's compiler may have fused the product with the sum.
  if (kind == kNormal) return T(p + q * ziggurat.next(bits));
#endif
  if (BinomialCache cache; kind == kBinomial)
    return T(call<i64>(kind, bits, double(q), i64(p), &cache));
  if (kind >= kSingleUniform) return T(call<float>(kind, bits));
  if (kind >= kPoisson) return T(call<i64>(kind, bits, double(p)));
  if (kind == kTriangular) return T(call<double>(kind, bits, double(p), double(q), r));
  if (kind >= kUniform) return T(call<double>(kind, bits, double(p), double(q)));
  return T(kind >= kExponential ? call<double>(kind, bits, double(p)) : call<double>(kind, bits));
}

// Python keeps this token at this place while the call holds the generator's lock.
inline i64 place_of(u64 bits) { return i64(bits % 61); }
inline i64 token_of(Context* ctx, u64 bits) {
  return i64((u64(ctx) * 0x9E3779B97F4A7C15 + bits) / 2);
}

[[gnu::always_inline]] inline bool is_borrowed(Context* ctx, u64 bits) {
  if (!bits) {
    const Legacy* legacy = reinterpret_cast<Legacy*>(addresses[kLegacyState]);
    return __atomic_load_n(&legacy->owner, __ATOMIC_RELAXED) == u64(ctx);
  }
  const i64* tokens = reinterpret_cast<i64*>(addresses[kTokens]);
  return __atomic_load_n(tokens + place_of(bits), __ATOMIC_RELAXED) == token_of(ctx, bits);
}

[[gnu::noinline]] inline sl_status prepare(Context* ctx, u64 bits) {
  if (!__atomic_load_n(&has_addresses, __ATOMIC_ACQUIRE)) {
    const i64 count = kTokens + 1, step = 1;
    if (const sl_status status = run(ctx, "addresses", {{addresses, 'u', 8, 1, &count, &step}}))
      return status;
    [[maybe_unused]] static const bool once = (ziggurat.measure(), true);
    __atomic_store_n(&has_addresses, true, __ATOMIC_RELEASE);
  }
  if (!bits) return run(ctx, "borrow_legacy", {lend(reinterpret_cast<i64>(ctx))});
  return run(ctx, "borrow", {lend(i64(bits)), lend(place_of(bits)), lend(token_of(ctx, bits))});
}

// With no generator, the state is that of np.random.
template <bool, class T>
[[gnu::always_inline]] inline sl_status draw(Context* ctx, i64 kind, u64 bits, auto p, auto q,
                                             double r, const foreign::Cells<T>& out) {
  const bool is_ready = __atomic_load_n(&has_addresses, __ATOMIC_ACQUIRE);
  if (!is_ready || !is_borrowed(ctx, bits)) [[unlikely]] {
    if (const sl_status status = prepare(ctx, bits)) return status;
  }
  Legacy* const old = bits ? nullptr : reinterpret_cast<Legacy*>(addresses[kLegacyState]);
  // With no index into its axes, the compiler need not build `out` for one number.
  if (!out.rank) return *out.first = next<T>(kind, old ? old->bits : bits, old, p, q, r), SL_OK;
  for (i64 k = 0; k < out.count; ++k)
    (out.rank < 2 ? out.first[k * out.strides[0]] : out[k]) =
        next<T>(kind, old ? old->bits : bits, old, p, q, r);
  return SL_OK;
}

template <bool>
sl_status default_rng(Context* ctx, i64 seed, const auto& address) {
  return run(ctx, "default_rng", {lend(seed), lend<false>(address)});
}

template <bool>
sl_status seed(Context* ctx, i64 value, const auto& nothing) {
  return run(ctx, "seed", {lend(value), lend<false>(nothing)});
}

}  // namespace
}  // namespace sl::routines::random
