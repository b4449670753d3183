#include "dispatcher.h"

#include <forward_list>
#include <utility>

#include "invocation.h"
#include "watch.h"

namespace sl::python {
namespace {

// The GIL guards its state. The callbacks may release the GIL, so what other threads could be
// using is only ever added to, or else each call holds a reference to it.
class Dispatcher {
 public:
  Dispatcher(const nb::str& name, nb::object signature, nb::callable load, nb::object library_of)
      : name_(name.c_str()),
        describe_(std::move(signature)),
        load_(std::move(load)),
        library_of_(std::move(library_of)) {}

  explicit Dispatcher(nb::callable select) : select_(std::move(select)) {}

  nb::object call(PyObject* args, PyObject* kwargs) {
    if (select_) return call_selected(args, kwargs);
    if (!signature_) read_signature();
    Invocation invocation(*signature_, library_of_, args, kwargs);
    return invocation.run(library_for(invocation.variant(), invocation.device()));
  }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(select_.ptr());
    Py_VISIT(selected_.ptr());
    Py_VISIT(describe_.ptr());
    Py_VISIT(load_.ptr());
    Py_VISIT(library_of_.ptr());
    if (!signature_) return 0;
    for (const auto& parameter : signature_->parameters) Py_VISIT(parameter.default_value.ptr());
    return 0;
  }

  void clear() {
    // Moved out first, since dropping a reference can run code that looks at this object.
    const auto signature = std::move(signature_);
    const nb::object selected = std::move(selected_);
    const nb::object select = std::move(select_);
    const nb::object describe = std::exchange(describe_, nb::none());
    const nb::object load = std::exchange(load_, nb::none());
    const nb::object library_of = std::exchange(library_of_, nb::none());
  }

 private:
  struct Loaded {
    std::string key;
    std::optional<int> device;
    Library library;
  };

  nb::object call_selected(PyObject* args, PyObject* kwargs) {
    for (int failures = 0;; select(failures++)) {
      if (!selected_) continue;
      const nb::object keep_alive = selected_;
      Watch& watch = *watch_;
      Dispatcher& program = *program_;
      Watch::Values values(watch);
      if (!watch.holds(values, nullptr)) continue;
      if (!program.signature_) program.read_signature();
      const Signature& signature = *program.signature_;
      Invocation invocation(signature, program.library_of_, args, kwargs, values.hidden());
      if (!watch.spares_tables(values, signature, invocation.arguments())) continue;
      return invocation.run(program.library_for(invocation.variant(), invocation.device()));
    }
  }

  void select(int failures) {
    nb::object pair = nb::cast<nb::tuple>(select_(failures));
    Watch& watch = nb::cast<Watch&>(pair[0]);
    program_ = &nb::cast<Dispatcher&>(pair[1]);
    watch_ = &watch;
    std::swap(selected_, pair);
  }

  void read_signature() {
    const nb::object description = PyCallable_Check(describe_.ptr()) ? describe_() : describe_;
    auto signature = std::make_unique<Signature>(name_, description);
    if (!signature_) signature_ = std::move(signature);
  }

  const Library& library_for(const VariantKey& key, std::optional<int> device) {
    for (const Loaded& loaded : loaded_) {
      if (loaded.key == key.bytes() && loaded.device == device) return loaded.library;
    }
    const nb::object path = device ? load_(key.to_python(), *device) : load_(key.to_python());
    loaded_.push_front(
        {std::string(key.bytes()), device, Library(path, *signature_, !library_of_.is_none())});
    return loaded_.front().library;
  }

  nb::object select_;
  nb::object selected_;  // It owns the next two.
  Watch* watch_ = nullptr;
  Dispatcher* program_ = nullptr;

  std::string name_;
  nb::object describe_;
  nb::object load_;
  nb::object library_of_;
  std::unique_ptr<Signature> signature_;
  std::forward_list<Loaded> loaded_;
};

// A slot rather than a bound `__call__`, which would add a method lookup and an overload search.
PyObject* call(PyObject* self, PyObject* args, PyObject* kwargs) {
  if (!nb::inst_ready(self)) {
    return PyErr_Format(PyExc_TypeError, "Dispatcher.__init__ has not been called");
  }
  try {
    return nb::inst_ptr<Dispatcher>(self)->call(args, kwargs).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_Format(PyExc_TypeError, "invalid kernel signature: %s", error.what());
  }
  return nullptr;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return nb::inst_ready(self) ? nb::inst_ptr<Dispatcher>(self)->traverse(visit, arg) : 0;
}

int clear(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<Dispatcher>(self)->clear();
  return 0;
}

}  // namespace

void define_dispatcher(nb::module_& module) {
  static PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void*>(call)},
      {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
      {Py_tp_clear, reinterpret_cast<void*>(clear)},
      {0, nullptr},
  };
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots))
      .def(nb::init<const nb::str&, nb::object, nb::callable, nb::object>(), nb::arg("name"),
           nb::arg("signature"), nb::arg("load"), nb::arg("library_of") = nb::none())
      .def(nb::init<nb::callable>(), nb::arg("select"));
}

}  // namespace sl::python
