#include "platform/pages.h"

#include <sys/mman.h>

namespace actuon {

Status Pages::map(std::size_t bytes) {
  unmap();
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    return {Code::OutOfMemory, "cannot map %zu bytes of host memory: %m", bytes};
  }
  bytes_ = {static_cast<std::byte*>(start), bytes};
  return ok();
}

void Pages::unmap() {
  if (!bytes_.empty()) {
    ::munmap(bytes_.data(), bytes_.size());
    bytes_ = {};
  }
}

}  // namespace actuon
