// Python's print, for a caller that is not Python.
#ifndef SL_SERIAL

#include "printing.h"

#include <stdio.h>

#include <charconv>
#include <cmath>
#include <string_view>

#include "call_state.h"

namespace sl::runtime {
namespace {

template <class T>
void print_float(T value, T scientific_from) {
  const T size = std::abs(value);
  const bool is_fixed = value == 0 || (size >= T(1e-4) && size < scientific_from);
  char text[48];
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  char* end = std::to_chars(text, text + sizeof text, value != value ? size : value, format).ptr;
  fwrite(text, 1, end - text, stdout);
  if (is_fixed && value == std::floor(value)) fputs(".0", stdout);
}

void print_value(Reported value, std::string_view format) {
  if (format == "b") {
    fputs(value.as_signed ? "True" : "False", stdout);
  } else if (!format.empty()) {
    char ended[32] = {};
    format.copy(ended, sizeof ended - 1);
    const double number = __builtin_bit_cast(double, bits_of(value));
    const double shown = number != number ? std::abs(number) : number;
    format.ends_with('d') ? printf(ended, static_cast<long long>(value.as_signed))
                          : printf(ended, shown);
  } else if (value.kind == Reported::Kind::kFloat) {
    print_float(value.as_float, 1e6f);
  } else if (value.kind == Reported::Kind::kDouble) {
    print_float(value.as_double, 1e16);
  } else {
    fputs(Message().add(value).c_str(), stdout);
  }
}

}  // namespace

sl_status print_values(Context* ctx, const Site& site,
                       std::initializer_list<Reported> values) noexcept {
  CallState& call = state_of(ctx);
  if (call.printer) {
    return call.printer(site, values) ? SL_OK : call.fail(SL_GUARD_ERROR, "print failed");
  }
  const Reported* value = values.begin();
  flockfile(stdout);
  for (std::string_view rest = site.message; !rest.empty();) {
    size_t used = 1;
    if (rest.starts_with("{{")) ++used;
    if (rest[0] != '{' || used == 2) {
      putchar(rest[0]);
    } else {
      used = rest.find('}') + 1;
      print_value(*value++, rest.substr(1, used - 2));
    }
    rest.remove_prefix(used);
  }
  funlockfile(stdout);
  return SL_OK;
}

}  // namespace sl::runtime

#endif
