// Comes first in each file of the freestanding profile, which needs no heap, threads or C library.
#pragma once

#define SL_FREESTANDING
#define SL_SERIAL

// So that one program may also hold the ordinary runtime.
#define sl sl_freestanding

// Compilers call these of their own accord. Definitions under the usual names would displace the
// C library's faster ones, in a program that has one.
#define SL_OWN(name) __asm__(#name " = sl_freestanding_" #name);
SL_OWN(bcmp)
SL_OWN(memchr)
SL_OWN(memcmp)
SL_OWN(memcpy)
SL_OWN(memmove)
SL_OWN(memset)
SL_OWN(strlen)
SL_OWN(ceil)
SL_OWN(ceilf)
SL_OWN(floor)
SL_OWN(floorf)
SL_OWN(fmod)
SL_OWN(fmodf)
SL_OWN(rint)
SL_OWN(rintf)
SL_OWN(trunc)
SL_OWN(truncf)
#undef SL_OWN
