#include "signature.h"

#include <algorithm>

#include "runtime_cc/src/dtype.h"

namespace sl::python {
namespace {

std::string text(nb::handle value) { return nb::str(value).c_str(); }

Role parse_role(const std::string& name) {
  if (name == "scalar") return Role::kScalar;
  if (name == "in") return Role::kIn;
  if (name == "out" || name == "partial out") return Role::kOut;
  if (name == "inout") return Role::kInOut;
  throw nb::value_error(("unknown role: " + name).c_str());
}

sl_dtype parse_dtype(const std::string& name) {
  for (sl_dtype dtype = 1; dtype <= runtime::kLastDtype; ++dtype) {
    if (name == runtime::info(dtype).name) return dtype;
  }
  throw nb::value_error(("unknown dtype: " + name).c_str());
}

Signature::Entry parse_entry(nb::handle item) {
  const bool holds_indices = nb::cast<bool>(item[4]);
  return {text(item[0]),
          parse_role(text(item[1])),
          holds_indices ? sl_dtype{SL_I64} : parse_dtype(text(item[2])),
          nb::cast<uint8_t>(item[3]),
          holds_indices,
          text(item[1]) == "partial out",
          nb::len(item) > 5 ? nb::object(item[5]) : nb::object()};
}

void require_at_most(const std::string& kernel_name, size_t count, size_t limit, const char* what) {
  if (count <= limit) return;
  PyErr_Format(nb::module_::import_("sureloop.errors").attr("CompileError").ptr(),
               "%s: a kernel may have %zu %s, not %zu", kernel_name.c_str(), limit, what, count);
  throw nb::python_error();
}

template <class... Values>
[[noreturn]] void raise_type_error(const char* format, Values... values) {
  PyErr_Format(PyExc_TypeError, format, values...);
  throw nb::python_error();
}

}  // namespace

Signature::Signature(const std::string& name, nb::handle description) : kernel_name(name) {
  for (nb::handle item : nb::object(description[0])) parameters.push_back(parse_entry(item));
  for (nb::handle item : nb::object(description[1])) sizes.push_back(text(item));
  require_at_most(name, parameters.size(), kMaxParameters, "parameters");
  require_at_most(name, sizes.size(), kMaxSizes, "sizes");
  for (size_t i = 0; i < sizes.size(); ++i) positions[sizes[i].c_str()] = parameters.size() + i;
  for (size_t i = 0; i < parameters.size(); ++i) {
    require_at_most(name, parameters[i].rank, kMaxRank, "axes in an array");
    positions[parameters[i].name.c_str()] = i;
  }
}

void Signature::match(PyObject* args, PyObject* kwargs, std::span<PyObject* const> hidden,
                      PyObject** matched) const {
  const char* name = kernel_name.c_str();
  const size_t given = PyTuple_GET_SIZE(args);
  const size_t visible = parameters.size() - hidden.size();
  if (given > visible) {
    raise_type_error("%s() takes %zu positional arguments but %zu were given", name, visible,
                     given);
  }
  bool is_complete = given == visible && !kwargs;
  for (size_t i = 0; i < given; ++i) {
    matched[i] = PyTuple_GET_ITEM(args, i);
    is_complete &= matched[i] != Py_None;
  }
  for (size_t i = 0; i < hidden.size(); ++i) matched[visible + i] = hidden[i];
  if (is_complete) return;
  if (given < visible) std::fill(matched + given, matched + visible, nullptr);
  if (kwargs) std::fill_n(matched + parameters.size(), sizes.size(), nullptr);
  PyObject *keyword, *value;
  for (Py_ssize_t cursor = 0; kwargs && PyDict_Next(kwargs, &cursor, &keyword, &value);) {
    PyObject* position = PyDict_GetItem(positions.ptr(), keyword);
    if (!position) raise_type_error("%s() got an unexpected keyword argument %R", name, keyword);
    PyObject*& slot = matched[PyLong_AsSize_t(position)];
    if (slot) raise_type_error("%s() got multiple values for argument %R", name, keyword);
    slot = value;
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Entry& parameter = parameters[i];
    if (parameter.role == Role::kOut) {
      if (matched[i] == Py_None) matched[i] = nullptr;
    } else if (!matched[i] && !(matched[i] = parameter.default_value.ptr())) {
      raise_type_error("%s() missing required argument '%s'", name, parameter.name.c_str());
    }
  }
}

}  // namespace sl::python
