"""How generated code is compiled. These flags come after the user's, and so prevail."""

# Contraction and fast maths would change the bits that a kernel promises.
HOST_FLAGS = ["-ffp-contract=off", "-fno-fast-math", "-fno-math-errno"]

CPU_FLAGS = ["-std=c++20", "-O2", "-fno-unsafe-math-optimizations", "-fno-finite-math-only"] + HOST_FLAGS

# So would approximations or flushing.
CUDA_FLAGS = ["-fmad=false", "-prec-div=true", "-prec-sqrt=true", "-ftz=false"]

# Never the build machine's, even under -march=native.
ARCHITECTURE_FLAGS = {
    "avx2": ["-march=x86-64-v3", "-mtune=generic"],
    "avx512": ["-march=x86-64-v4", "-mtune=generic"],
    "neon": ["-march=armv8-a"],
    "sse2": ["-march=x86-64", "-mtune=generic"],
}

# Keep a recurrence's last value in a register, and integers out of the vector unit.
GCC_X86_FLAGS = ["-fpredictive-commoning", "-mno-stv"]

# Each of these would call a library. Link-time optimisation would lose freestanding.h's aliases.
FREESTANDING_FLAGS = [
    "-fno-exceptions",
    "-fno-lto",
    "-fno-stack-protector",
    "-U_FORTIFY_SOURCE",
    "-U_GLIBCXX_ASSERTIONS",
    "-D_GLIBCXX_NO_ASSERTIONS",
]
