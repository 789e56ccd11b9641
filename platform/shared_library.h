#pragma once

#include "platform/status.h"

namespace actuon {

/// A library that is looked for at run time, so that a program starts without it. It stays loaded
/// until the process ends, since a driver may have started threads that run its code.
class SharedLibrary {
 public:
  /// `Unavailable`, with the loader's reason, if it cannot be loaded. `name` outlives the result.
  static Result<SharedLibrary> open(const char* name);

  /// `Unavailable` if the library has no such symbol.
  Result<void*> find(const char* symbol) const;

 private:
  SharedLibrary(const char* name, void* handle) : name_(name), handle_(handle) {}

  const char* name_;
  void* handle_;
};

}  // namespace actuon
