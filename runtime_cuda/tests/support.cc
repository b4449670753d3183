#include "support.h"

namespace {

std::string text_of(sl::Reported value) {
  using Kind = sl::Reported::Kind;
  if (value.kind == Kind::kSigned) return std::to_string(value.as_signed);
  if (value.kind == Kind::kUnsigned) return std::to_string(value.as_unsigned) + "u";
  if (value.kind == Kind::kFloat) return std::to_string(value.as_float) + "f";
  return std::to_string(value.as_double);
}

sl_status keep_failure(sl::Context* ctx, const sl::Site& site,
                       std::initializer_list<sl::Reported> values) noexcept {
  Call& call = *static_cast<Call*>(ctx);
  if (call.status != SL_OK) return call.status;
  call.message = site.message;
  for (const sl::Reported value : values) call.message += " " + text_of(value);
  return call.status = site.status;
}

constexpr sl::Services kServices = {keep_failure, nullptr, nullptr, nullptr, nullptr,
                                    nullptr,      nullptr, nullptr, nullptr};

}  // namespace

Call::Call() : Context{&kServices} {}

void settle() {
#ifndef SURELOOP_EMULATE
  CHECK_TEXT(cudaGetErrorName(cudaDeviceSynchronize()), "cudaSuccess");
#endif
}

// No test may leave the device unusable.
void harness::before_each_test() { settle(); }
