// Comes first in each generated file, so that no flag changes the bits that kernels promise. What a
// pragma can undo is undone, for the rest of the file. Any other such flag stops the build.
//
// Some flags have neither a pragma nor a macro. For those there is a probe: a function that never
// runs, and whose assembly is invalid if the compiler has taken the liberty in question.
#pragma once

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__) || __FINITE_MATH_ONLY__
#error "sureloop's kernels must be compiled with -fno-fast-math, after any other flag on maths"
#endif

#if __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "sureloop's kernels cannot be compiled with excess precision, as with -mfpmath=387"
#endif

static_assert(sizeof(0.1) == 8, "sureloop's kernels need -fno-single-precision-constant");

#if defined(__CUDACC__) && !defined(__NVCC__)
#error "sureloop's CUDA kernels must be compiled with nvcc"
#elif defined(__CUDA_ARCH__)
// The device's pass takes none of the host's pragmas.
#elif defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"  // Where it is ignored, the probe decides.
#pragma float_control(precise, on)
#ifndef __OPTIMIZE__
// A probe needs the optimiser. Without it speed is no object, and strict operations never fuse.
#pragma clang fp exceptions(strict)
#endif
#pragma clang diagnostic pop
#pragma clang fp contract(off) reassociate(off)
#else
#ifdef __NVCC__
#pragma nv_diag_suppress 1675  // nvcc does not know these pragmas, but hands them on.
#endif
#pragma GCC optimize("fp-contract=off", "no-unsafe-math-optimizations", "no-associative-math", \
                     "no-reciprocal-math", "signed-zeros")
// -Ofast also lets a conditional store become a store of the cell's old value.
#pragma GCC optimize("no-allow-store-data-races")
#if __GNUC__ < 14
// Its vectoriser may permute the terms of an ordered sum, and count some twice: GCC's bug 110381.
// Kernels spell out their own vectors.
#pragma GCC optimize("no-tree-loop-vectorize")
#endif
#endif

#if defined(__CUDACC__)

extern "C" __device__ int __nvvm_reflect(const char* setting);

// ptxas has no directive for an error, so the complaint is of an unknown symbol with a telling
// name.
[[gnu::used]] static __global__ void sl_probe_device_flags([[maybe_unused]] float a,
                                                           [[maybe_unused]] float b) {
#ifdef __CUDA_ARCH__
  // Under -G nvcc drops a dead branch only if the test is the bare setting.
  if (__nvvm_reflect("__CUDA_FTZ")) asm volatile("bra sureloop_kernels_need_ftz_false;");
  if (__nvvm_reflect("__CUDA_PREC_DIV")) {
  } else {
    asm volatile("bra sureloop_kernels_need_prec_div_true;");
  }
  if (__nvvm_reflect("__CUDA_PREC_SQRT")) {
  } else {
    asm volatile("bra sureloop_kernels_need_prec_sqrt_true;");
  }
#ifndef __CUDACC_DEBUG__
  // The two sums are one value, in one register, unless the first has become a multiply-add.
  asm volatile(
      "{ .reg .b32 %0_sureloop_kernels_need_fmad_false;"
      "  mov.b32 %1_sureloop_kernels_need_fmad_false, 0; }" ::"f"(a * 2 + b),
      "f"((a + a) + b));
#endif
#endif
}

#endif

#if defined(__clang__) && !defined(__CUDA_ARCH__)

#ifdef __x86_64__
#define SL_FLOAT_REGISTER "x"
#else
#define SL_FLOAT_REGISTER "w"
#endif
// Two values that may differ cannot share a register.
#define SL_KEEP_APART(one, other, flag)                                 \
  __asm__ volatile(".ifc %0,%1\n.error \"sureloop's kernels need " flag \
                   "\"\n.endif" ::SL_FLOAT_REGISTER(one),               \
                   SL_FLOAT_REGISTER(other))

[[gnu::used, gnu::cold]] static void sl_probe_flags(double a, double b, double c, double other) {
  SL_KEEP_APART(a + 0.0, a, "-fno-fast-math");
  SL_KEEP_APART(a / 3, a * (1.0 / 3), "-fno-fast-math");
  SL_KEEP_APART(b != b ? other : c, c, "-fno-fast-math");
  SL_KEEP_APART(a * c == __builtin_inf() ? other : c, c, "-fno-fast-math");
  // Older versions apply the pragma to no negation, choice or call.
  const double negated = -c;
  SL_KEEP_APART(negated != negated ? other : a, a, "-fno-fast-math");
  SL_KEEP_APART(negated == __builtin_inf() ? other : a, a, "-fno-fast-math");
  SL_KEEP_APART(-(a - b), b - a, "-fno-fast-math");
  double least_normal = 0x1p-1022;
  SL_KEEP_APART(least_normal / 2, 0.0, "-fdenormal-fp-math=ieee");
#if defined(__FMA__) || defined(__FMA4__) || defined(__aarch64__)
  // Under -ffp-contract=fast, Clang ignores the pragma.
  SL_KEEP_APART(a * b + c, __builtin_fma(a, b, c), "-ffp-contract=off");
#endif
}

#undef SL_KEEP_APART
#undef SL_FLOAT_REGISTER

#endif
