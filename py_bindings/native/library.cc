#include "library.h"

#include <dlfcn.h>

#include <algorithm>

namespace sl::python {
namespace {

bool agrees(const Parameter& compiled, const Signature::Entry& declared) {
  return compiled.role == declared.role && compiled.element.dtype == declared.dtype &&
         static_cast<int>(compiled.axes.size()) == declared.rank &&
         runtime::holds_indices(compiled) == declared.holds_indices;
}

}  // namespace

void Library::Closer::operator()(void* handle) const { dlclose(handle); }

const Kernel* Library::open(nb::handle path, const char* name) {
  const nb::module_ os = nb::module_::import_("os");
  // dlopen would search the system's folders for a bare file name.
  const nb::bytes file(os.attr("fsencode")(os.attr("path").attr("abspath")(path)));
  handle_.reset(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
  const void* kernel = handle_ ? dlsym(handle_.get(), "sureloop_kernel") : nullptr;
  if (kernel) return static_cast<const Kernel*>(kernel);
  PyErr_Format(PyExc_OSError, "%s: cannot load the compiled kernel: %s", name, dlerror());
  throw nb::python_error();
}

Library::Library(nb::handle place, const Signature& signature, bool on_device) {
  const char* name = signature.kernel_name.c_str();
  kernel_ = PyLong_Check(place.ptr()) ? reinterpret_cast<const Kernel*>(nb::cast<uintptr_t>(place))
                                      : open(place, name);
  if (!std::ranges::equal(kernel_->parameters, signature.parameters, agrees) ||
      kernel_->sizes.size() > kMaxSizes || (on_device && !kernel_->device)) {
    PyErr_Format(PyExc_RuntimeError, "%s: %S was compiled for another signature", name,
                 place.ptr());
    throw nb::python_error();
  }
  const auto& names = kernel_->sizes;
  for (const std::string& size : signature.sizes) {
    const auto found = std::find(names.begin(), names.end(), size);
    size_positions_.push_back(found == names.end() ? -1 : static_cast<int>(found - names.begin()));
  }
}

}  // namespace sl::python
