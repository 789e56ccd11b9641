#include "tests/fuzz/support.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace actuon::fuzz {

void require(bool kept, const char* promise, const char* detail) {
  if (!kept) {
    std::fprintf(stderr, "broken promise: %s\n%s\n", promise, detail);
    std::abort();
  }
}

bool accepted(const Status& status) {
  require(status.ok() || *status.message() != '\0', "a failure gives its cause");
  return status.ok();
}

bool accepted(actuon_status status, const actuon_error& error) {
  require(status == ACTUON_OK || error.message[0] != '\0', "a failure gives its cause");
  return status == ACTUON_OK;
}

MemoryFile::MemoryFile(std::span<const std::byte> contents)
    : descriptor_(::memfd_create("fuzz", MFD_CLOEXEC)),
      path_("/proc/self/fd/" + std::to_string(descriptor_)) {
  const ssize_t written = ::write(descriptor_, contents.data(), contents.size());
  require(written == static_cast<ssize_t>(contents.size()), "a file can be made in memory");
}

MemoryFile::~MemoryFile() {
  ::close(descriptor_);
}

}  // namespace actuon::fuzz
