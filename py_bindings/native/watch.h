// Tells, at each call, whether what a kernel reads from outside is still what it was compiled for.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "numpy_api.h"
#include "signature.h"

namespace sl::python {

class Watch {
 public:
  // The values that one call has read. The hidden arguments come first.
  class Values {
   public:
    explicit Values(const Watch& watch) : count_(watch.slot_count_), hidden_(watch.hidden_count_) {
      if (count_ > kInline) slots_ = (many_ = std::make_unique<PyObject*[]>(count_)).get();
      for (size_t i = 0; i < count_; ++i) slots_[i] = nullptr;
    }
    Values(const Values&) = delete;
    Values& operator=(const Values&) = delete;
    ~Values() {
      for (size_t i = 0; i < count_; ++i) Py_XDECREF(slots_[i]);
    }

    std::span<PyObject* const> hidden() const { return {slots_, hidden_}; }

   private:
    friend class Watch;
    static constexpr size_t kInline = 32;

    size_t count_, hidden_;
    PyObject* few_[kInline];
    std::unique_ptr<PyObject*[]> many_;
    PyObject** slots_ = few_;
  };

  // From what _native.pyi describes.
  Watch(nb::handle steps, size_t hidden_count, nb::object on_overlap);

  // Whether every test passes. `arguments` is a tuple, or null if no step reads one.
  bool holds(Values& values, PyObject* arguments);

  // Whether the call writes to no table that is compiled in. Otherwise `on_overlap` has been told.
  bool spares_tables(const Values& values, const Signature& signature,
                     const runtime::Arguments& arguments) const {
    return tables_.empty() || check_written(values, signature, arguments);
  }

  nb::object call(PyObject* arguments);
  int traverse(visitproc visit, void* arg) const;
  void clear();

 private:
  enum class Access { kConstant, kArgument, kEntry, kAttribute, kItem, kCell, kDefaults };
  enum class Test {
    kAbsent,
    kSame,
    kType,
    kLength,
    kItems,
    kFunction,
    kAlias,
    kNumber,
    kForm,
    kCells
  };

  // A name in a module's dict. `value` is borrowed, and is good while the dict keeps its version.
  struct Entry {
    Py_ssize_t position = 0;
    uint64_t version = 0;
    PyObject* value = nullptr;
  };

  struct Step {
    Access access;
    Test test;
    int holder;  // a slot, or -1 for `owner`
    int slot;    // or -1 if nothing needs the value later
    Py_ssize_t index = 0;
    nb::object owner, key, expected;
    Entry entry;
  };

  // The names of one dict whose tests depend on nothing but the dict.
  struct Namespace {
    PyObject* dict;
    uint64_t version;
    std::vector<Step> steps;
  };

  struct Span {
    uintptr_t begin, end;
  };

  static PyObject* look_up(Step& step);
  static PyObject* search(Step& step);
  static nb::object read(Step& step, const Values& values, PyObject* arguments);
  static bool passes(const Step& step, PyObject* value, const Values& values);
  template <class Integer>
  static Span span_of(const void* data, int rank, const Integer* shape, const Integer* strides,
                      int64_t unit, int64_t item_size);
  static Span span_of(PyObject* array);
  bool spares_tables(const Values& values, Span written) const;
  bool check_written(const Values& values, const Signature& signature,
                     const runtime::Arguments& arguments) const;

  std::vector<Namespace> namespaces_;
  std::vector<Step> steps_;
  std::vector<int> tables_;  // their slots
  size_t slot_count_ = 0, hidden_count_, argument_count_ = 0;
  nb::object on_overlap_;
  bool is_cleared_ = false;
};

// Adds the Watch type, which _native.pyi describes.
void define_watch(nb::module_& module);

}  // namespace sl::python
