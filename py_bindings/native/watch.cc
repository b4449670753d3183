#include "watch.h"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "runtime_cc/src/dtype.h"

namespace sl::python {
namespace {

// A number that changes with the dict, or 0 where Python keeps none. Then names are looked up.
uint64_t version_of([[maybe_unused]] PyObject* dict) {
#if PY_VERSION_HEX < 0x030E0000 && !defined(Py_GIL_DISABLED)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  return reinterpret_cast<PyDictObject*>(dict)->ma_version_tag;
#pragma GCC diagnostic pop
#else
  return 0;
#endif
}

int position_of(nb::handle word, std::initializer_list<std::string_view> words) {
  const auto found = std::find(words.begin(), words.end(), nb::str(word).c_str());
  if (found == words.end()) throw nb::value_error("unknown word in a step");
  return static_cast<int>(found - words.begin());
}

template <class T>
bool have_same_bits(T a, T b) {
  return std::memcmp(&a, &b, sizeof(T)) == 0;
}

bool have_same_bytes(PyObject* a, PyObject* b) {
  const nb::object one = nb::steal(PyObject_CallMethod(a, "tobytes", nullptr));
  const nb::object other = nb::steal(one ? PyObject_CallMethod(b, "tobytes", nullptr) : nullptr);
  if (other && PyObject_RichCompareBool(one.ptr(), other.ptr(), Py_EQ) == 1) return true;
  PyErr_Clear();
  return false;
}

bool are_equal(PyObject* value, PyObject* expected);

bool is_same(PyObject* value, PyObject* expected) {
  return value == expected || are_equal(value, expected);
}

// Of a list or a tuple, and a tuple.
bool have_same_items(PyObject* value, PyObject* expected) {
  for (Py_ssize_t i = 0; Py_SIZE(value) == Py_SIZE(expected); ++i) {
    if (i == Py_SIZE(expected)) return true;
    if (!is_same(PySequence_Fast_GET_ITEM(value, i), PyTuple_GET_ITEM(expected, i))) return false;
  }
  return false;
}

// Stricter than `==`, for which 1 is 1.0 and 0.0 is -0.0, and it runs none of the user's code.
bool are_equal(PyObject* value, PyObject* expected) {
  if (Py_TYPE(value) != Py_TYPE(expected)) return false;
  if (PyFloat_Check(value)) {
    return have_same_bits(PyFloat_AS_DOUBLE(value), PyFloat_AS_DOUBLE(expected));
  }
  if (PyComplex_Check(value)) {
    return have_same_bits(PyComplex_AsCComplex(value), PyComplex_AsCComplex(expected));
  }
  if (PyTuple_Check(value)) return have_same_items(value, expected);
  if (PyLong_CheckExact(value) || PyUnicode_CheckExact(value) || PyCFunction_Check(value)) {
    return PyObject_RichCompareBool(value, expected, Py_EQ) == 1;
  }
  return PyObject_TypeCheck(value, numpy::scalar_type) && have_same_bytes(value, expected);
}

[[gnu::always_inline]] inline bool has_form(PyObject* value, PyObject* model) {
  if (Py_TYPE(value) != numpy::array_type) return false;
  const NumpyArray &a = numpy::fields(value), &b = numpy::fields(model);
  const bool has_dtype = a.dtype == b.dtype || (a.dtype->number == b.dtype->number &&
                                                a.dtype->byte_order == b.dtype->byte_order);
  if (!has_dtype || a.rank != b.rank) return false;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != b.shape[axis]) return false;
  }
  return true;
}

constexpr int kRowMajor = 0x1, kAligned = 0x100;

// Compares an array's cells from one axis on with those at `copy`, and moves that past them.
bool has_cells(const NumpyArray& array, int axis, const char* data, const char*& copy) {
  if (axis == array.rank) {
    const size_t size = array.dtype->item_size;
    return std::memcmp(data, std::exchange(copy, copy + size), size) == 0;
  }
  for (Py_ssize_t i = 0; i < array.shape[axis]; ++i) {
    if (!has_cells(array, axis + 1, data + i * array.strides[axis], copy)) return false;
  }
  return true;
}

}  // namespace

Watch::Watch(nb::handle steps, size_t hidden_count, nb::object on_overlap)
    : slot_count_(hidden_count), hidden_count_(hidden_count), on_overlap_(std::move(on_overlap)) {
  for (nb::handle item : steps) {
    Step step{};
    step.access = static_cast<Access>(position_of(
        item[0], {"constant", "argument", "entry", "attribute", "item", "cell", "defaults"}));
    step.test =
        static_cast<Test>(position_of(item[3], {"absent", "same", "type", "length", "items",
                                                "function", "alias", "number", "form", "cells"}));
    const bool has_owner = step.access <= Access::kEntry;
    step.owner = has_owner ? nb::object(item[1]) : nb::none();
    step.holder = has_owner ? -1 : nb::cast<int>(item[1]);
    step.key = item[2];
    step.expected = item[4];
    step.slot = nb::cast<int>(item[5]);
    if (PyLong_Check(step.key.ptr())) step.index = nb::cast<Py_ssize_t>(step.key);
    if (step.access == Access::kArgument) {
      argument_count_ = std::max<size_t>(argument_count_, step.index + 1);
    }
    slot_count_ = std::max<size_t>(slot_count_, step.slot + 1);
    if (step.test == Test::kCells) tables_.push_back(step.slot);
    if (step.access != Access::kEntry || step.test > Test::kSame || step.slot >= 0) {
      steps_.push_back(std::move(step));
      continue;
    }
    auto names = std::find_if(namespaces_.begin(), namespaces_.end(),
                              [&](const Namespace& each) { return each.dict == step.owner.ptr(); });
    if (names == namespaces_.end()) names = namespaces_.insert(names, {step.owner.ptr(), 0, {}});
    names->steps.push_back(std::move(step));
  }
}

[[gnu::always_inline]] inline PyObject* Watch::look_up(Step& step) {
  const uint64_t version = version_of(step.owner.ptr());
  if (version != 0 && version == step.entry.version) return step.entry.value;
  step.entry.version = version;
  return search(step);
}

// A name seldom moves within its dict, and a look at its last place is quicker than hashing.
PyObject* Watch::search(Step& step) {
  PyObject *dict = step.owner.ptr(), *key, *value;
  Entry& entry = step.entry;
  Py_ssize_t cursor = entry.position;
  if (entry.value && PyDict_Next(dict, &cursor, &key, &value) && key == step.key.ptr()) {
    return entry.value = value;
  }
  const bool is_new = !entry.value;
  if (!(entry.value = PyDict_GetItemWithError(dict, step.key.ptr()))) {
    if (PyErr_Occurred()) PyErr_Clear();
  } else if (is_new) {
    for (cursor = 0; PyDict_Next(dict, &cursor, &key, &value) && key != step.key.ptr();) {
      entry.position = cursor;
    }
  }
  return entry.value;
}

// Null if there is no such value. An earlier step has tested the holder's type.
[[gnu::always_inline]] inline nb::object Watch::read(Step& step, const Values& values,
                                                     PyObject* arguments) {
  PyObject* holder = step.holder < 0 ? step.owner.ptr() : values.slots_[step.holder];
  switch (step.access) {
    case Access::kConstant:
      return nb::borrow(holder);
    case Access::kArgument:
      return nb::borrow(PyTuple_GET_ITEM(arguments, step.index));
    case Access::kEntry:
      return nb::borrow(look_up(step));
    case Access::kAttribute:
      if (PyObject* value = PyObject_GetAttr(holder, step.key.ptr())) return nb::steal(value);
      // Any other error is met again, and raised, when the kernel is read anew.
      if (!PyErr_ExceptionMatches(PyExc_Exception)) throw nb::python_error();
      PyErr_Clear();
      return {};
    case Access::kItem:
      if (PyDict_Check(holder)) return nb::borrow(PyDict_GetItem(holder, step.key.ptr()));
      if (step.index >= Py_SIZE(holder)) return {};
      return nb::borrow(PySequence_Fast_GET_ITEM(holder, step.index));
    case Access::kCell:
      return nb::borrow(PyCell_GET(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(holder), step.index)));
    case Access::kDefaults:
      return nb::borrow(step.index ? PyFunction_GET_KW_DEFAULTS(holder)
                                   : PyFunction_GET_DEFAULTS(holder));
  }
  return {};
}

[[gnu::always_inline]] inline bool Watch::passes(const Step& step, PyObject* value,
                                                 const Values& values) {
  if (!value) return step.test == Test::kAbsent;
  PyObject *expected = step.expected.ptr(), *type = reinterpret_cast<PyObject*>(Py_TYPE(value));
  const auto part = [expected](int number) { return PyTuple_GET_ITEM(expected, number); };
  switch (step.test) {
    case Test::kAbsent:
      return false;
    case Test::kSame:
      return is_same(value, expected);
    case Test::kType:
      return type == expected;
    case Test::kLength:
      return type == part(0) && PyObject_Size(value) == PyLong_AsSsize_t(part(1));
    case Test::kItems:
      return type == part(0) && have_same_items(value, part(1));
    case Test::kFunction:
      return PyFunction_Check(value) && PyFunction_GET_CODE(value) == part(0) &&
             PyFunction_GET_GLOBALS(value) == part(1) &&
             !PyFunction_GET_DEFAULTS(value) == (part(2) == Py_False) &&
             !PyFunction_GET_KW_DEFAULTS(value) == (part(3) == Py_False);
    case Test::kAlias:
      return value == values.slots_[PyLong_AsSsize_t(expected)];
    case Test::kNumber: {
      int overflow = 0;
      if (PyLong_CheckExact(value)) PyLong_AsLongLongAndOverflow(value, &overflow);
      return type == expected && !overflow;
    }
    case Test::kForm:
      return has_form(value, expected) && (numpy::fields(value).flags & kAligned);
    case Test::kCells: {
      if (!has_form(value, expected)) return false;
      const NumpyArray& array = numpy::fields(value);
      const char* copy = numpy::fields(expected).data;
      if (!(array.flags & kRowMajor)) return has_cells(array, 0, array.data, copy);
      size_t size = array.dtype->item_size;
      for (int axis = 0; axis < array.rank; ++axis) size *= array.shape[axis];
      return std::memcmp(array.data, copy, size) == 0;
    }
  }
  return false;
}

bool Watch::holds(Values& values, PyObject* arguments) {
  if (is_cleared_) return false;
  for (Namespace& names : namespaces_) {
    const uint64_t version = version_of(names.dict);
    if (version != 0 && version == names.version) continue;
    for (Step& step : names.steps) {
      PyObject* value = look_up(step);
      const bool is_as_before = value == (step.test == Test::kSame ? step.expected.ptr() : nullptr);
      if (!is_as_before && !passes(step, nb::borrow(value).ptr(), values)) return false;
    }
    names.version = version;
  }
  for (Step& step : steps_) {
    nb::object value = read(step, values, arguments);
    if (!passes(step, value.ptr(), values)) return false;
    if (step.slot >= 0) values.slots_[step.slot] = value.release().ptr();
  }
  return true;
}

// The strides count `unit` bytes. Unsigned sums, since nothing has vetted the strides yet.
template <class Integer>
Watch::Span Watch::span_of(const void* data, int rank, const Integer* shape, const Integer* strides,
                           int64_t unit, int64_t item_size) {
  Span span{reinterpret_cast<uintptr_t>(data), reinterpret_cast<uintptr_t>(data) + item_size};
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 0) return {0, 0};
    const uintptr_t reach = static_cast<uintptr_t>(shape[axis] - 1) * strides[axis] * unit;
    (strides[axis] < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

Watch::Span Watch::span_of(PyObject* object) {
  const NumpyArray& array = numpy::fields(object);
  return span_of(array.data, array.rank, array.shape, array.strides, 1, array.dtype->item_size);
}

[[gnu::always_inline]] inline bool Watch::spares_tables(const Values& values, Span written) const {
  bool spares = true;
  for (size_t number = 0; number < tables_.size(); ++number) {
    const Span table = span_of(values.slots_[tables_[number]]);
    if (table.begin < written.end && written.begin < table.end) {
      on_overlap_(number);
      spares = false;
    }
  }
  return spares;
}

bool Watch::check_written(const Values& values, const Signature& signature,
                          const runtime::Arguments& arguments) const {
  int position = 0;
  for (const Signature::Entry& parameter : signature.parameters) {
    const Argument& array = arguments.values[position];
    if (arguments.omitted.has(position++) || !runtime::is_written(parameter.role)) continue;
    const int64_t size = runtime::info(array.dtype).size;
    const Span span = span_of(array.data, array.rank, array.shape, array.strides, size, size);
    if (!spares_tables(values, span)) return false;
  }
  return true;
}

nb::object Watch::call(PyObject* arguments) {
  const size_t count = PyTuple_GET_SIZE(arguments);
  if (count < argument_count_) throw nb::type_error("the watch reads more arguments");
  Values values(*this);
  if (!holds(values, arguments)) return nb::none();
  for (size_t i = argument_count_; i < count && !tables_.empty(); ++i) {
    PyObject* written = PyTuple_GET_ITEM(arguments, i);
    if (numpy::is_array(written) && !spares_tables(values, span_of(written))) return nb::none();
  }
  nb::object hidden = nb::steal(PyTuple_New(hidden_count_));
  if (!hidden) throw nb::python_error();
  for (size_t i = 0; i < hidden_count_; ++i) {
    PyTuple_SET_ITEM(hidden.ptr(), i, std::exchange(values.slots_[i], nullptr));
  }
  return hidden;
}

int Watch::traverse(visitproc visit, void* arg) const {
  const auto visit_all = [&](const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      Py_VISIT(step.owner.ptr());
      Py_VISIT(step.expected.ptr());
    }
    return 0;
  };
  Py_VISIT(on_overlap_.ptr());
  for (const Namespace& names : namespaces_) {
    if (const int status = visit_all(names.steps)) return status;
  }
  return visit_all(steps_);
}

void Watch::clear() {
  // Moved out first, since dropping a reference can run code that looks at this object.
  is_cleared_ = true;
  const auto namespaces = std::exchange(namespaces_, {});
  const auto steps = std::exchange(steps_, {});
  const nb::object on_overlap = std::exchange(on_overlap_, nb::none());
}

namespace {

// A slot, as the dispatcher's is.
PyObject* call_watch(PyObject* self, PyObject* arguments, PyObject*) {
  if (!nb::inst_ready(self)) {
    return PyErr_Format(PyExc_TypeError, "Watch.__init__ has not been called");
  }
  try {
    return nb::inst_ptr<Watch>(self)->call(arguments).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
  return nullptr;
}

int traverse_watch(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return nb::inst_ready(self) ? nb::inst_ptr<Watch>(self)->traverse(visit, arg) : 0;
}

int clear_watch(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<Watch>(self)->clear();
  return 0;
}

}  // namespace

void define_watch(nb::module_& module) {
  static PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void*>(call_watch)},
      {Py_tp_traverse, reinterpret_cast<void*>(traverse_watch)},
      {Py_tp_clear, reinterpret_cast<void*>(clear_watch)},
      {0, nullptr},
  };
  nb::class_<Watch>(module, "Watch", nb::type_slots(slots))
      .def(nb::init<nb::handle, size_t, nb::object>(), nb::arg("steps"), nb::arg("hidden_count"),
           nb::arg("on_overlap"));
}

}  // namespace sl::python
