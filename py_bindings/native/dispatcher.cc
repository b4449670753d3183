#include "dispatcher.h"

#include <forward_list>
#include <utility>

#include "invocation.h"
#include "matcher.h"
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
    if (otherwise_) return call_version(args, kwargs);
    if (select_) return call_selected(args, kwargs);
    if (!signature_) read_signature();
    Invocation invocation(*signature_, library_of_, args, kwargs);
    return invocation.run(library_for(invocation.variant(), invocation.device()));
  }

  void route(nb::tuple versions, nb::callable otherwise) {
    for (nb::handle version : versions) {
      const bool is_typed =
          PyTuple_CheckExact(version.ptr()) && nb::isinstance<Matcher>(version[0]) &&
          nb::isinstance<Watch>(version[1]) && nb::isinstance<Dispatcher>(version[2]);
      if (!is_typed) throw nb::type_error("a version is a matcher, a watch and a dispatcher");
    }
    // The old ones go last, since dropping a reference can run code that calls this object.
    const nb::object old_versions = std::exchange(versions_, std::move(versions));
    const nb::object old_otherwise = std::exchange(otherwise_, std::move(otherwise));
  }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(versions_.ptr());
    Py_VISIT(otherwise_.ptr());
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
    const nb::object otherwise = std::move(otherwise_);
    const nb::object versions = std::move(versions_);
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
      if (nb::object result = program_->call_if(*watch_, args, kwargs)) return result;
    }
  }

  nb::object call_version(PyObject* args, PyObject* kwargs) {
    const nb::object versions = versions_, otherwise = otherwise_;
    for (Py_ssize_t i = 0; !kwargs && i < PyTuple_GET_SIZE(versions.ptr()); ++i) {
      PyObject** parts = &PyTuple_GET_ITEM(PyTuple_GET_ITEM(versions.ptr(), i), 0);
      const Matcher& matcher = *nb::inst_ptr<Matcher>(parts[0]);
      const Matcher::Verdict verdict = matcher.judge(args);
      if (verdict == Matcher::Verdict::kDiffers) continue;
      if (verdict == Matcher::Verdict::kUnsure) break;
      nb::object result = nb::inst_ptr<Dispatcher>(parts[2])->call_if(
          *nb::inst_ptr<Watch>(parts[1]), matcher.positional(args).ptr(),
          matcher.keywords(args).ptr());
      if (result) return matcher.result(args, std::move(result));
    }
    return checked(PyObject_Call(otherwise.ptr(), args, kwargs));
  }

  // Null, with nothing run, unless the watch holds.
  [[gnu::always_inline]] nb::object call_if(Watch& watch, PyObject* args, PyObject* kwargs) {
    Watch::Values values(watch);
    if (!watch.holds(values, nullptr)) return {};
    if (!signature_) read_signature();
    Invocation invocation(*signature_, library_of_, args, kwargs, values.hidden());
    if (!watch.spares_tables(values, *signature_, invocation.arguments())) return {};
    return invocation.run(library_for(invocation.variant(), invocation.device()));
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

  nb::object versions_, otherwise_;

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
      .def(nb::init<nb::callable>(), nb::arg("select"))
      .def("_route", &Dispatcher::route, nb::arg("versions"), nb::arg("otherwise"));
}

}  // namespace sl::python
