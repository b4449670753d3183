// Stops a build whose flags would change the bits that kernels promise. No macro shows contraction,
// so -ffp-contract=off is up to the build.
#pragma once

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__) || __FINITE_MATH_ONLY__
#error "sureloop's kernels must be compiled with -fno-fast-math, after any other flag on maths"
#endif

#if __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "sureloop's kernels cannot be compiled with excess precision, as with -mfpmath=387"
#endif

static_assert(sizeof(0.1) == 8, "sureloop's kernels need -fno-single-precision-constant");
