#include "call_state.h"

#include "parallel.h"
#include "printing.h"
#include "scratch.h"
#include "stack.h"

namespace sl::runtime {
namespace {

sl_status fail_at_site(Context* ctx, const Site& site,
                       std::initializer_list<Reported> values) noexcept {
  return state_of(ctx).fail_at(site, values);
}

bool run_in_python(Context* ctx, const char* name, std::initializer_list<Lent> arrays,
                   sl_status* status) noexcept {
  CallState& call = state_of(ctx);
  call.has_asked_python.store(true, std::memory_order_relaxed);
  if (call.python)
    *status =
        call.python(name, arrays) ? sl_status{SL_OK} : call.fail(SL_GUARD_ERROR, name, " failed");
  return call.python;
}

sl_status poll(Context* ctx) noexcept { return state_of(ctx).poll(); }

constexpr Services kServices = {fail_at_site,    run_parallel,  allocate_scratch,
                                release_scratch, print_values,  stack_limit,
                                run_tasks,       run_in_python, poll};

}  // namespace

int64_t bits_of(Reported value) {
  if (value.kind == Reported::Kind::kFloat) return bits_of(double{value.as_float});
  if (value.kind == Reported::Kind::kDouble) return __builtin_bit_cast(int64_t, value.as_double);
  return value.kind == Reported::Kind::kSigned ? value.as_signed : value.as_unsigned;
}

sl_status CallState::fail_at(const Site& where, std::initializer_list<Reported> given) {
  sl_status first = SL_OK;
  if (!status_.compare_exchange_strong(first, where.status)) return first;
  if (*where.file) {
    message_.add(Clipped{where.file, 300}, ":", where.line, ": ", Clipped{where.message, 400});
  } else {
    message_.add(kernel_name_, ": ", where.message);
  }
  int count = 0;
  for (const Reported value : given) {
    const char* name = where.names[count];
    message_.add(count ? ", " : " (", name ? name : "value", " = ", value);
    failure.values[count++] = bits_of(value);
  }
  if (count) message_.add(")");
  failure.file = *where.file ? where.file : nullptr;
  failure.errors = where.errors;
  failure.recipe = where.recipe;
  failure.line = where.line;
  failure.count = count;
  return where.status;
}

CallState::CallState(const char* kernel_name, const sl_context* resources)
    : Context{&kServices, resources ? resources->stream : nullptr},
      executor(resources ? resources->executor : nullptr),
      arena(resources ? resources->scratch : nullptr, resources ? resources->scratch_size : 0),
      kernel_name_(kernel_name) {}

}  // namespace sl::runtime
