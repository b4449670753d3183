// The constant table that describes a kernel to the runtime, and what its body receives.
#pragma once

#include <initializer_list>

#include "sureloop/abi.h"
#include "sureloop/formula.h"

namespace sl {

inline constexpr int kMaxParameters = 64;
inline constexpr int kMaxSizes = 64;
inline constexpr int kMaxRank = 16;

enum class Role { kScalar, kIn, kOut, kInOut };

struct Element {
  enum class Kind { kPlain, kIndex, kOffsets };

  constexpr Element(sl_dtype plain) : dtype(plain) {}
  constexpr Element(Kind index_kind, const Formula& limit) : kind(index_kind), bound(limit) {}

  Kind kind = Kind::kPlain;
  sl_dtype dtype = SL_I64;  // Index and Offsets take int32 too.
  Formula bound;
};

constexpr Element index_below(const Formula& bound) { return {Element::Kind::kIndex, bound}; }
// Only for arrays of rank 1.
constexpr Element offsets_up_to(const Formula& bound) { return {Element::Kind::kOffsets, bound}; }

struct Parameter {
  const char* name;
  const char* declared;  // As the user wrote it, for messages.
  Role role;
  Element element;
  std::initializer_list<Formula> axes = {};
};

struct Result {
  sl_dtype dtype = 0;  // 0 when the kernel returns nothing.
  bool weak = false;   // Declared as Python's int, float, complex or bool.
};

// An argument that has passed the contract. For a scalar only `data` is set.
struct Argument {
  void* data;
  sl_dtype dtype;
  int32_t rank;
  int64_t shape[kMaxRank];
  int64_t
      strides[kMaxRank];  // In elements; 0 where the axis is shorter than 2 or there is no cell.
};

// A body's inputs. Parameters are numbered in their order, scalars and arrays alike.
struct Frame {
  int64_t size(int position) const { return sizes[position]; }
  int64_t extent(int parameter, int axis) const { return arguments[parameter].shape[axis]; }
  int64_t stride(int parameter, int axis) const { return arguments[parameter].strides[axis]; }
  template <class T>
  T* data(int parameter) const {
    return static_cast<T*>(arguments[parameter].data);
  }
  template <class T>
  T scalar(int parameter) const {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), arguments[parameter].data, sizeof value);
    return value;
  }
  template <class T>
  void set_result(const T& value) const {
    __builtin_memcpy(result, &value, sizeof value);
  }

  const int64_t* sizes;
  const Argument* arguments;
  void* result;
};

inline constexpr int kNoAxis = -1;

// What a variant requires of one array.
struct Layout {
  int index_bits = 0;       // 32 or 64 for Index and Offsets.
  int unit_axis = kNoAxis;  // The axis whose stride the body takes to be 1.
};

struct Context;

struct Variant {
  std::initializer_list<Layout> arrays;  // One for each array parameter; scalars have none.
  sl_status (*body)(Context* ctx, const Frame& frame);
};

// What a scan of a non-empty index array found.
struct IndexSummary {
  int64_t min;
  int64_t max;
  bool never_decreases;  // In row-major order.
};

inline constexpr int kHostMemory = -1;

// What the contract asks of the device that a kernel runs on. The kernel's own file supplies it, so
// the runtime links no device library. Each function records its failure in the context.
struct Device {
  // The number of the device that holds an address, or kHostMemory.
  sl_status (*locate)(Context*, const void* address, int* device);
  sl_status (*make_current)(Context*, int device, int* previous);
  // These three return once all the work in the context's stream has ended.
  sl_status (*wait)(Context*);
  sl_status (*copy_to_host)(Context*, void* to, const void* from, size_t bytes);
  sl_status (*summarise)(Context*, const Argument& indices, IndexSummary* summary);
};

struct Kernel {
  const char* name;
  std::initializer_list<const char*> sizes = {};
  std::initializer_list<Parameter> parameters = {};
  Result result = {};
  std::initializer_list<Variant> variants = {};  // The first that fits runs.
  const Device* device = nullptr;                // Null for the CPU.
  // Whether it runs in IEEE 754's default modes, whatever the caller's are. A kernel that Python
  // compiles just in time takes the thread's, as the Python beside it does.
  bool resets_float_environment = false;
};

}  // namespace sl
