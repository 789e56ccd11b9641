#include "platform/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>

namespace actuon {

Status io_error(const char* action) {
  return {Code::Io, "%s: %m", action};
}

InputFile::~InputFile() {
  if (is_open()) {
    ::close(descriptor_);
  }
}

Status InputFile::open(const char* path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  descriptor_ = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat facts {};
  if (!is_open() || ::fstat(descriptor_, &facts) != 0) {
    return io_error("cannot open");
  }
  if (!S_ISREG(facts.st_mode)) {
    return {Code::Io, "expected a file, got %s",
            S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or device"};
  }
  size_ = facts.st_size;
  return ok();
}

Status InputFile::read(std::uint64_t offset, std::span<std::byte> destination) const {
  while (!destination.empty()) {
    const ssize_t count =
        ::pread(descriptor_, destination.data(), destination.size(), static_cast<off_t>(offset));
    if (count > 0) {
      offset += count;
      destination = destination.subspan(count);
    } else if (count == 0) {
      return {Code::Io, "the file was truncated to %" PRIu64 " bytes while being read", offset};
    } else if (errno != EINTR) {
      return io_error("cannot read");
    }
  }
  return ok();
}

}  // namespace actuon
