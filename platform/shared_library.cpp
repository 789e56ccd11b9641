#include "platform/shared_library.h"

#include <dlfcn.h>

namespace actuon {

Result<SharedLibrary> SharedLibrary::open(const char* name) {
  void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return Status(Code::Unavailable, "%s", dlerror());
  }
  return SharedLibrary(name, handle);
}

Result<void*> SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    return Status(Code::Unavailable, "%s has no symbol %s", name_, symbol);
  }
  return address;
}

}  // namespace actuon
