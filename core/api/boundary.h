// What every function of the C API does on the way in and on the way out.
#pragma once

#include <actuon.h>

#include <cstring>
#include <type_traits>

#include "core/runtime/model.h"

namespace actuon {

/// Gives an outcome to a C caller.
actuon_status report_to(actuon_error* error, const Status& status);

Status check_not_null(const char* name, const void* pointer);

/// `size` is the first member of a caller's struct.
Status check_size(const char* name, const std::size_t* size, std::size_t expected);

template <typename Struct>
Status check_struct(const char* name, const Struct* value) {
  return check_size(name, reinterpret_cast<const std::size_t*>(value), sizeof(Struct));
}

template <typename Struct>
Status check_optional_struct(const char* name, const Struct* value) {
  return value != nullptr ? check_struct(name, value) : ok();
}

/// A C caller may store any number in an enum, which C++ may not load as one.
template <typename Enum>
unsigned number_in(const Enum& member) {
  std::underlying_type_t<Enum> number;
  std::memcpy(&number, &member, sizeof(number));
  return number;
}

/// The model behind a handle, if it is usable.
Result<const Model*> model_of(const actuon_model* handle);

const char* name_of(PixelFormat format);

/// The index of the named input, or a refusal that lists the right names.
Result<std::size_t> find_input(const Signature& signature, const char* name);

}  // namespace actuon
