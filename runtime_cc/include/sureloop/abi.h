/* The C interface of compiled kernels. It only ever grows: see docs/reference/c-abi.md. */
#ifndef SURELOOP_ABI_H_
#define SURELOOP_ABI_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The enumerations are int32_t, because C leaves the width of an enum to the compiler. */
typedef int32_t sl_status;
enum {
  SL_OK = 0,
  SL_CONTRACT_ERROR = 1, /* An argument is wrong. Nothing was written. */
  SL_GUARD_ERROR = 2,    /* A run-time check failed. The outputs are unspecified. */
  SL_MEMORY_ERROR = 3,   /* A temporary is too large. The outputs are unspecified. */
  SL_SETUP_ERROR = 4,    /* The context or the environment is wrong. Nothing was written. */
  SL_DEVICE_ERROR = 5    /* The device or its driver failed. The outputs are unspecified. */
};

typedef int32_t sl_dtype;
enum {
  SL_BOOL = 1,
  SL_I8 = 2,
  SL_I16 = 3,
  SL_I32 = 4,
  SL_I64 = 5,
  SL_U8 = 6,
  SL_U16 = 7,
  SL_U32 = 8,
  SL_U64 = 9,
  SL_F16 = 10,
  SL_BF16 = 11,
  SL_F8_E4M3FN = 12,
  SL_F8_E5M2 = 13,
  SL_F32 = 14,
  SL_F64 = 15,
  SL_C64 = 16,
  SL_C128 = 17,
  SL_RECORD = 18 /* The struct that the kernel's header declares for the parameter. */
};

/* Complex scalars. A scalar of a float type under 32 bits is passed as its bits, unsigned. */
typedef struct sl_c64 {
  float real, imag;
} sl_c64;
typedef struct sl_c128 {
  double real, imag;
} sl_c128;

/* A view of memory that the caller owns. */
typedef struct sl_array {
  size_t struct_size;
  void* data; /* The cell whose indices are all 0. */
  sl_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In elements, of any sign. NULL means row-major with no gaps. */
} sl_array;

/* An application's own threads, to be used in place of the built-in pool. */
typedef struct sl_executor {
  size_t struct_size;
  void* self;
  int32_t threads; /* The most tasks that are worth running at once. */
  /* Calls task(closure, i) for each 0 <= i < count, in any order and on any threads, and returns
     when all have returned. Tasks never wait for each other. */
  void (*run)(void* self, int32_t count, void (*task)(void* closure, int32_t i), void* closure);
} sl_executor;

enum { SL_MESSAGE_SIZE = 1024 };

/* What a call may use, and how it ended. A context serves one call at a time. */
typedef struct sl_context {
  size_t struct_size;
  const sl_executor* executor; /* NULL means the built-in pool. */
  void* stream;                /* The device's stream. CPU kernels ignore it. */
  void* scratch;               /* Memory for temporaries. NULL means the heap. */
  size_t scratch_size;
  sl_status status;              /* Of the last call. */
  char message[SL_MESSAGE_SIZE]; /* Of the last call, in UTF-8; empty after a success. */
} sl_context;

static inline sl_context sl_make_context(void) {
  sl_context context = {sizeof(sl_context), NULL, NULL, NULL, 0, SL_OK, {0}};
  return context;
}

/* The result points at `shape` and `strides`; it does not copy them. */
static inline sl_array sl_make_array(const void* data, sl_dtype dtype, int32_t rank,
                                     const int64_t* shape, const int64_t* strides) {
  sl_array array = {sizeof(sl_array), (void*)(uintptr_t)data, dtype, rank, shape, strides};
  return array;
}

#ifdef __cplusplus
}
#endif

#endif /* SURELOOP_ABI_H_ */
