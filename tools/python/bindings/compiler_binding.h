// What the parts of actuon._compiler share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "tools/compiler/compiler.h"

namespace actuon::compiler::binding {

namespace nb = nanobind;

using Sizes = std::vector<std::int64_t>;
/// In the order of their enumeration.
using Names = std::initializer_list<const char*>;

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void check(const Status& status) {
  if (!status.ok()) {
    throw Error(status.message());
  }
}

template <typename Enum>
Enum parse(const char* what, const std::string& name, Names names, Enum first = Enum{}) {
  std::string expected;
  auto value = static_cast<int>(first);
  for (const char* candidate : names) {
    if (name == candidate) {
      return static_cast<Enum>(value);
    }
    expected += (expected.empty() ? "" : ", ") + std::string(candidate);
    ++value;
  }
  throw Error(
      invalid_argument("%s: expected one of %s; got \"%s\"", what, expected.c_str(), name.c_str())
          .message());
}

inline nb::tuple tuple_of(const Dims& dims) {
  return nb::tuple(nb::cast(Sizes(dims.begin(), dims.end())));
}

/// Adds `Value` and `Builder`.
void bind_builder(nb::module_& module);
/// Adds `Source` and `Recorded`, and to `compiled` all that concerns them.
void bind_provenance(nb::module_& module, nb::class_<Compiled>& compiled);
/// Adds `Prompt`.
void bind_text(nb::module_& module);

}  // namespace actuon::compiler::binding
