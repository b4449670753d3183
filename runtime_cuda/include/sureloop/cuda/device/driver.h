// The host's requests, made of the CUDA runtime on the current device.
#pragma once

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <pthread.h>

#include "sureloop/cuda/types.h"
#include "sureloop/descriptor.h"

#define SL_CUDA_TRY(call) \
  if (const cudaError_t sl_error = (call)) return outcome_of(sl_error)

namespace sl::cuda::detail::driver {

// What calls keep for later ones.
struct Reserves {
  cudaMemPool_t pool;
  size_t capacity;
  Failure* spare_failures;
};

inline constexpr int kMaxDevices = 64;

struct Process {
  pthread_mutex_t lock;
  Reserves devices[kMaxDevices];
};

// Visible, so that the loader gives all kernels' libraries one copy and they share their scratch
// memory. Rename it when its layout, or Failure's, changes.
[[gnu::visibility("default")]] inline Process process_v1 = {PTHREAD_MUTEX_INITIALIZER, {}};

struct Locked {
  Locked() { pthread_mutex_lock(&process_v1.lock); }
  ~Locked() { pthread_mutex_unlock(&process_v1.lock); }
};

// Without this, CUDA refuses to set up memory while any thread captures a graph.
struct OutsideCapture {
  OutsideCapture() { exchange(); }
  ~OutsideCapture() { exchange(); }
  // It fails only as the requests between the two do, which are checked.
  void exchange() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode)); }
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
};

inline Outcome outcome_of(cudaError_t error) {
  if (error == cudaSuccess) return {};
  static_cast<void>(cudaGetLastError());  // Or another user of the runtime would find it.
  const bool is_full = error == cudaErrorMemoryAllocation;
  return {is_full ? SL_MEMORY_ERROR : SL_DEVICE_ERROR, cudaGetErrorString(error)};
}

inline cudaError_t current_device(int& device) {
  const cudaError_t error = cudaGetDevice(&device);
  return error == cudaSuccess && device >= kMaxDevices ? cudaErrorInvalidDevice : error;
}

inline Outcome locate(const void* address, int& device) {
  cudaPointerAttributes found;
  SL_CUDA_TRY(cudaPointerGetAttributes(&found, address));
  const bool on_device = found.type == cudaMemoryTypeDevice || found.type == cudaMemoryTypeManaged;
  device = on_device ? found.device : kHostMemory;
  return {};
}

// A function of the driver, which the CUDA runtime has loaded by now. Each returns 0 or an error.
template <class Parameter>
int call_driver(const char* name, Parameter argument) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto function =
      reinterpret_cast<int (*)(Parameter)>(library ? dlsym(library, name) : nullptr);
  return function ? function(argument) : 1;
}

inline constexpr int kNoDevice = -1;

// CUDA says that a thread with no context is on GPU 0. Going back there with cudaSetDevice would
// create a context, and take memory, on a GPU that this process may not be meant to use.
inline Outcome make_current(int device, int& previous) {
  if (device == kNoDevice) {
    const bool failed = call_driver<void*>("cuCtxSetCurrent", nullptr);
    return failed ? Outcome{SL_DEVICE_ERROR, "the context cannot be left"} : Outcome{};
  }
  SL_CUDA_TRY(cudaGetDevice(&previous));
  if (previous == 0 && device == 0) return {};
  void* context = nullptr;
  if (call_driver("cuCtxGetCurrent", &context) == 0 && !context) previous = kNoDevice;
  return previous == device ? Outcome{} : outcome_of(cudaSetDevice(device));
}

inline Outcome create_pool(int device, Reserves& reserves) {
  const OutsideCapture relaxed;
  size_t unused;
  SL_CUDA_TRY(cudaMemGetInfo(&unused, &reserves.capacity));
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  SL_CUDA_TRY(cudaMemPoolCreate(&reserves.pool, &properties));
  // What the pool keeps between calls is lost to the application's own allocator.
  u64 kept = reserves.capacity / 8;
  return outcome_of(cudaMemPoolSetAttribute(reserves.pool, cudaMemPoolAttrReleaseThreshold, &kept));
}

inline Outcome allocate(void* stream, size_t bytes, void*& data) {
  int device;
  SL_CUDA_TRY(current_device(device));
  Reserves& reserves = process_v1.devices[device];
  if (const Locked locked; !reserves.pool) {
    if (const Outcome created = create_pool(device, reserves); created.status) return created;
  }
  // The pool would take all that the device has before it gave up.
  if (bytes > reserves.capacity) return {SL_MEMORY_ERROR, "the device has less"};
  return outcome_of(cudaMallocFromPoolAsync(&data, bytes, reserves.pool, cudaStream_t(stream)));
}

inline Outcome release(void* stream, void* data) {
  return outcome_of(cudaFreeAsync(data, cudaStream_t(stream)));
}

inline Outcome fill_with_zeros(void* stream, void* data, size_t bytes) {
  return outcome_of(cudaMemsetAsync(data, 0, bytes, cudaStream_t(stream)));
}

inline Outcome copy_to_host(void* stream, void* to, const void* from, size_t bytes) {
  return outcome_of(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, cudaStream_t(stream)));
}

// Asked before a call queues what it must wait for, since the wait would ruin a capture.
inline Outcome check_can_wait(void* stream) {
  cudaStreamCaptureStatus capture;
  SL_CUDA_TRY(cudaStreamIsCapturing(cudaStream_t(stream), &capture));
  if (capture == cudaStreamCaptureStatusNone) return {};
  return {SL_SETUP_ERROR, "the stream is being captured in a graph"};
}

inline Outcome wait(void* stream) {
  return outcome_of(cudaStreamSynchronize(cudaStream_t(stream)));
}

inline Outcome create_failure(int device, Failure*& created) {
  const OutsideCapture relaxed;
  u64* word;
  SL_CUDA_TRY(cudaMalloc(&word, sizeof *word));
  if (const cudaError_t error = cudaHostAlloc(&created, sizeof *created, cudaHostAllocMapped)) {
    static_cast<void>(cudaFree(word));
    return outcome_of(error);
  }
  *created = {.site = 0, .failed_launch = word, .device = device};
  return {};
}

// Unless its site is kNone, the record has yet to be cleared.
inline Outcome take_failure(Failure*& failure) {
  int device;
  SL_CUDA_TRY(current_device(device));
  if (const Locked locked; Failure*& spare = process_v1.devices[device].spare_failures) {
    failure = spare;
    spare = spare->next_spare;
    return {};
  }
  return create_failure(device, failure);
}

inline void give_back(Failure* failure) {
  const Locked locked;
  Failure*& spare = process_v1.devices[failure->device].spare_failures;
  failure->next_spare = spare;
  spare = failure;
}

// Raises the kernel's limit all the way, so that concurrent callers cannot lower each other's.
inline Outcome allow_shared_bytes(const void* kernel, i64 bytes) {
  cudaFuncAttributes attributes;
  SL_CUDA_TRY(cudaFuncGetAttributes(&attributes, kernel));
  if (bytes <= attributes.maxDynamicSharedSizeBytes) return {};
  int device, most;
  SL_CUDA_TRY(cudaGetDevice(&device));
  SL_CUDA_TRY(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  most -= int(attributes.sharedSizeBytes);
  if (bytes > most) return {SL_DEVICE_ERROR, "the device has less shared memory"};
  return outcome_of(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
}

inline Outcome launch_erased(void* stream, const Launch& shape, const void* kernel, void** values) {
  // Any kernel may have 48 KB, but its block variables count too.
  if (shape.shared_bytes > 32 * 1024) {
    const Outcome allowed = allow_shared_bytes(kernel, shape.shared_bytes);
    if (allowed.status) return allowed;
  }
  const auto narrow = [](Extents extents) { return dim3(extents.x, extents.y, extents.z); };
  return outcome_of(cudaLaunchKernel(kernel, narrow(shape.blocks), narrow(shape.threads), values,
                                     shape.shared_bytes, cudaStream_t(stream)));
}

template <class... Parameters>
Outcome launch(void* stream, const Launch& shape, void (*kernel)(Parameters...),
               Parameters... arguments) {
  void* values[] = {&arguments...};
  return launch_erased(stream, shape, reinterpret_cast<const void*>(kernel), values);
}

}  // namespace sl::cuda::detail::driver

#undef SL_CUDA_TRY
