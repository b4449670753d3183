#include "matcher.h"

#include "errors.h"

namespace sl::python {

Matcher::Matcher(nb::handle tests, nb::handle gaps, nb::handle short_axes, int64_t large_call,
                 nb::handle passed, nb::handle sizes, int returned)
    : large_call_(large_call), returned_(returned) {
  size_t numbers = 0;
  for (nb::handle test : tests) {
    const std::string name = nb::str(test[0]).c_str();
    const Kind kind = name == "array"     ? Kind::kArray
                      : name == "rows"    ? Kind::kRows
                      : name == "integer" ? Kind::kInteger
                      : name == "number"  ? Kind::kNumber
                                          : Kind::kFixed;
    tests_.push_back({kind, nb::object(test[1]).ptr(), nb::cast<int>(test[2])});
    numbers += tests_.back().rank + (kind == Kind::kInteger);
  }
  is_too_large_ = numbers > kMaxNumbers;
  for (nb::handle gap : gaps) {
    gaps_.emplace_back();
    for (nb::handle step : gap) {
      gaps_.back().push_back({nb::str(step[0]).c_str()[0], nb::cast<int64_t>(step[1])});
    }
  }
  for (nb::handle axis : short_axes) {
    short_axes_.emplace_back(nb::cast<int>(axis[0]), nb::cast<int64_t>(axis[1]));
  }
  for (nb::handle place : passed) passed_.push_back(nb::cast<int>(place));
  for (nb::handle size : sizes) sizes_.emplace_back(size[0], nb::cast<int>(size[1]));
}

Matcher::Verdict Matcher::judge(PyObject* args) const {
  if (is_too_large_ || size_t(PyTuple_GET_SIZE(args)) != tests_.size()) return Verdict::kUnsure;
  int64_t numbers[kMaxNumbers], *next = numbers;
  double cells = 0;
  for (size_t place = 0; place < tests_.size(); ++place) {
    const Test& test = tests_[place];
    PyObject* given = PyTuple_GET_ITEM(args, place);
    if (test.kind == Kind::kFixed) {
      const bool is_unique = test.expected == Py_None || PyBool_Check(test.expected);
      if (given != test.expected) return is_unique ? Verdict::kDiffers : Verdict::kUnsure;
    } else if (test.kind == Kind::kArray || test.kind == Kind::kRows) {
      if (Py_TYPE(given) != numpy::array_type) return Verdict::kDiffers;
      const NumpyArray& array = numpy::fields(given);
      const auto* dtype = reinterpret_cast<const NumpyDtype*>(test.expected);
      if (array.rank != test.rank) return Verdict::kDiffers;
      if (array.dtype != dtype) {
        const bool may_be_equal =
            array.dtype->kind == dtype->kind && array.dtype->item_size == dtype->item_size;
        return may_be_equal ? Verdict::kUnsure : Verdict::kDiffers;
      }
      if (test.kind == Kind::kRows && !(array.flags & NumpyArray::kRowMajor)) {
        return Verdict::kUnsure;
      }
      double size = 1;
      for (int axis = 0; axis < array.rank; ++axis) size *= * next++ = array.shape[axis];
      cells += size;
    } else if (reinterpret_cast<PyObject*>(Py_TYPE(given)) != test.expected) {
      return Verdict::kDiffers;
    } else if (test.kind == Kind::kInteger) {
      int overflow;
      *next++ = PyLong_AsLongLongAndOverflow(given, &overflow);
      if (overflow) return Verdict::kUnsure;
    }
  }
  for (const auto& gap : gaps_) {
    if (const Verdict own = judge_gap(gap, numbers); own != Verdict::kFits) return own;
  }
  if (cells >= large_call_) {
    for (const auto& [slot, most] : short_axes_) {
      if (0 < numbers[slot] && numbers[slot] <= most) return Verdict::kDiffers;
    }
  }
  return Verdict::kFits;
}

// Python's integers never overflow, so where these do, Python must decide.
Matcher::Verdict Matcher::judge_gap(const std::vector<Step>& gap, const int64_t* numbers) {
  int64_t stack[kMaxDepth];
  size_t depth = 0;
  for (const auto [operation, operand] : gap) {
    if (operation == '?' || depth == kMaxDepth) return Verdict::kUnsure;
    if (operation == 'c' || operation == 's') {
      stack[depth++] = operation == 'c' ? operand : numbers[operand];
      continue;
    }
    const int64_t right = stack[--depth];
    int64_t& left = stack[depth - 1];
    bool overflows = false;
    if (operation == '+') overflows = __builtin_add_overflow(left, right, &left);
    if (operation == '-') overflows = __builtin_sub_overflow(left, right, &left);
    if (operation == '*') overflows = __builtin_mul_overflow(left, right, &left);
    if (operation == '/') left = left / right - (left % right < 0);  // A divisor is positive.
    if (overflows) return Verdict::kUnsure;
  }
  return stack[0] >= 0 ? Verdict::kFits : Verdict::kDiffers;
}

nb::object Matcher::positional(PyObject* args) const {
  if (passed_.size() == tests_.size()) return nb::borrow(args);
  nb::object tuple = checked(PyTuple_New(passed_.size()));
  for (size_t i = 0; i < passed_.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, Py_NewRef(PyTuple_GET_ITEM(args, passed_[i])));
  }
  return tuple;
}

nb::object Matcher::keywords(PyObject* args) const {
  if (sizes_.empty()) return {};
  nb::dict given;
  for (const auto& [name, place] : sizes_) given[name] = nb::handle(PyTuple_GET_ITEM(args, place));
  return given;
}

void define_matcher(nb::module_& module) {
  nb::class_<Matcher>(module, "Matcher")
      .def(nb::init<nb::handle, nb::handle, nb::handle, int64_t, nb::handle, nb::handle, int>());
}

}  // namespace sl::python
