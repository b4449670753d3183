// Tells whether a call fits one version of a kernel that has no signature.
#pragma once

#include <string>
#include <vector>

#include "numpy_api.h"

namespace sl::python {

class Matcher {
 public:
  enum class Verdict { kFits, kDiffers, kUnsure };

  // From what _native.pyi describes.
  Matcher(nb::handle tests, nb::handle gaps, nb::handle short_axes, int64_t large_call,
          nb::handle passed, nb::handle sizes, int returned);

  Verdict judge(PyObject* args) const;

  // What the version's own dispatcher takes. The keywords may be null.
  nb::object positional(PyObject* args) const;
  nb::object keywords(PyObject* args) const;

  nb::object result(PyObject* args, nb::object given) const {
    return returned_ < 0 ? given : nb::borrow(PyTuple_GET_ITEM(args, returned_));
  }

 private:
  static constexpr size_t kMaxNumbers = 128, kMaxDepth = 32;

  enum class Kind { kArray, kRows, kInteger, kNumber, kFixed };

  struct Test {
    Kind kind;
    PyObject* expected;  // borrowed
    int rank;
  };

  struct Step {
    char operation;
    int64_t operand;
  };

  static Verdict judge_gap(const std::vector<Step>& gap, const int64_t* numbers);

  std::vector<Test> tests_;
  std::vector<std::vector<Step>> gaps_;
  std::vector<std::pair<int, int64_t>> short_axes_;
  int64_t large_call_;
  std::vector<int> passed_;
  std::vector<std::pair<nb::object, int>> sizes_;
  int returned_;
  bool is_too_large_ = false;
};

void define_matcher(nb::module_& module);

}  // namespace sl::python
