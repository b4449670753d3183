// A heap that Python owns. It holds a call's arguments and results, or the interpreter's objects.
#include "heaps.h"

#include <utility>
#include <vector>

#include "sureloop/heap_index.h"

namespace sl::python {
namespace {

namespace nb = nanobind;
using namespace sl::heap;

template <class T>
T required(T result, T failure) {
  if (result == failure) throw std::bad_alloc();
  return result;
}

// Each part is a place and a number.
std::vector<KeyWord> key_of(const nb::sequence& parts) {
  std::vector<KeyWord> key;
  for (const nb::handle part : parts) {
    const int place = nb::cast<int>(part[0]);
    const nb::object value = part[1];
    key.push_back(PyFloat_Check(value.ptr()) ? KeyWord(place, nb::cast<double>(value))
                                             : KeyWord(place, nb::cast<int64_t>(value)));
  }
  return key;
}

// `lengths` has an int64 for each. So has the result, which is their references.
nb::bytes pinned(Heap& heap, int stride, int references, const nb::bytes& lengths,
                 bool are_containers) {
  std::vector<int64_t> made(lengths.size() / 8);
  __builtin_memcpy(made.data(), lengths.c_str(), 8 * made.size());
  for (int64_t& each : made) {
    const int64_t length = each;
    each = are_containers ? heap.container(stride, references) : heap.object(stride, references);
    block_of(required<int64_t>(each, 0)).is_pinned = true;
    if (!are_containers) continue;
    required(heap.reserve(each, length), false);
    at(each)[kLength] = length;
  }
  return nb::bytes(reinterpret_cast<const char*>(made.data()), 8 * made.size());
}

// Of items that are there already. Each part of the model is 0 or 0.0, by its word's type.
void index_items(Heap& heap, int64_t container, const nb::sequence& model) {
  std::vector<KeyWord> key = key_of(model);
  Word* own = at(container);
  const int64_t count = std::exchange(own[kLength], 0), stride = block_of(container).stride;
  for (int64_t item = 0; item < count; ++item) {
    for (KeyWord& word : key) {
      const int64_t bits = at(own[kItems])[item * stride + word.place];
      word = word.is_float ? KeyWord(word.place, __builtin_bit_cast(double, bits))
                           : KeyWord(word.place, bits);
    }
    required<int64_t>(Index(container).add(&heap, key), -1);
  }
}

}  // namespace

void define_heap(nb::module_& module) {
  nb::class_<Heap>(module, "Heap")
      .def(nb::init<>())
      .def_prop_ro("address", [](Heap& heap) { return reinterpret_cast<intptr_t>(&heap); })
      .def_static(
          "at", [](intptr_t address) { return reinterpret_cast<Heap*>(address); },
          nb::rv_policy::reference)
      .def("pinned", pinned)
      .def("index_items", index_items)
      .def("object", [](Heap& heap, int stride, int count) { return heap.object(stride, count); })
      .def("container",
           [](Heap& heap, int stride, int count) { return heap.container(stride, count); })
      .def("cells", [](Heap& heap, int64_t bytes) { return heap.cells(1, {bytes}); })
      .def("reserve",
           [](Heap& heap, int64_t list, int64_t more) { return heap.reserve(list, more); })
      .def("reserve_front", [](Heap& heap, int64_t deque) { return heap.reserve_front(deque); })
      .def("find",
           [](Heap&, int64_t dict, const nb::sequence& key) {
             return Index(dict).find(block_of(dict).stride, key_of(key));
           })
      .def("add", [](Heap& heap, int64_t dict,
                     const nb::sequence& key) { return Index(dict).add(&heap, key_of(key)); })
      .def("erase",
           [](Heap&, int64_t dict, const nb::sequence& key) {
             return Index(dict).erase(block_of(dict).stride, key_of(key));
           })
      .def("clear", [](Heap&, int64_t dict) { Index(dict).clear(); })
      .def("compact", [](Heap&, int64_t dict) { return Index(dict).compact(); });
}

}  // namespace sl::python
