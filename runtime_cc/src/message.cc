#include "message.h"

#include <algorithm>
#include <charconv>
#include <iterator>

namespace sl::runtime {
namespace {

// The longest prefix of at most `limit` bytes that does not split a UTF-8 character.
std::string_view prefix(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text;
  while (limit > 0 && (text[limit] & 0xC0) == 0x80) --limit;
  return {text.data(), limit};
}

char* print(char* first, char* last, Reported number) {
  switch (number.kind) {
    case Reported::Kind::kSigned:
      return std::to_chars(first, last, number.as_signed).ptr;
    case Reported::Kind::kUnsigned:
      return std::to_chars(first, last, number.as_unsigned).ptr;
#ifdef SL_FREESTANDING
    default:
      return std::copy_n("a float", 7, first);
#else
    case Reported::Kind::kFloat:
      return std::to_chars(first, last, number.as_float).ptr;
    case Reported::Kind::kDouble:
      return std::to_chars(first, last, number.as_double).ptr;
#endif
  }
  return first;
}

}  // namespace

void Message::append(std::string_view text) {
  const std::string_view kept = prefix(text, sizeof text_ - 1 - size_);
  size_ = std::copy(kept.begin(), kept.end(), text_ + size_) - text_;
  text_[size_] = '\0';
}

void Message::append(Reported number) {
  char digits[32];
  std::string_view text(digits, print(digits, std::end(digits), number));
  append(text == "-nan" ? "nan" : text);
  const bool is_float =
      number.kind == Reported::Kind::kFloat || number.kind == Reported::Kind::kDouble;
  if (is_float && text.find_first_not_of("-0123456789") == text.npos) append(".0");
}

void Message::append(Tuple tuple) {
  append("(");
  for (size_t i = 0; i < tuple.length; ++i) add(i ? ", " : "", tuple.values[i]);
  append(tuple.length == 1 ? ",)" : ")");
}

void Message::append(Clipped clipped) {
  add(prefix(clipped.text, clipped.limit), clipped.text.size() > clipped.limit ? "..." : "");
}

}  // namespace sl::runtime
