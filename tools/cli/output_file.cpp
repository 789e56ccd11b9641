#include "tools/cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "platform/clock.h"

namespace actuon::cli {
namespace {

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// Reads errno.
Status cannot_write(const std::string& path) {
  return {Code::Io, "cannot write %s: %s", path.c_str(), std::strerror(errno)};
}

bool write_and_sync(std::FILE* file, std::string_view bytes) {
  return std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
         std::fflush(file) == 0 && fsync(fileno(file)) == 0;
}

/// The new file is whole either way, and some file systems cannot sync a folder.
void try_to_sync(const std::string& folder) {
  if (const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY); descriptor >= 0) {
    fsync(descriptor);
    close(descriptor);
  }
}

}  // namespace

Status check_replaceable(const std::string& path) {
  struct stat facts {};
  if (lstat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    return {Code::Io,
            "cannot write %s: expected a regular file, got a folder, link, pipe or device",
            path.c_str()};
  }
  return access(folder_of(path).c_str(), W_OK) == 0 ? ok() : cannot_write(path);
}

Status check_output(const char* flag, const std::string& path, const Invocation& invocation) {
  for (const std::string& input :
       {invocation.bundle, invocation.bundle + ".provenance", invocation.provenance,
        invocation.settings_path, invocation.settings.cuda.plan,
        invocation.settings.recorder.path}) {
    if (same_file(input, path)) {
      return invalid_argument("%s would replace %s", flag, input.c_str());
    }
  }
  return check_replaceable(path);
}

Status replace_file(const std::string& path, std::string_view bytes) {
  const std::string folder = folder_of(path);
  const std::string temporary =
      folder + ".actuon-" + std::to_string(getpid()) + "-" + std::to_string(monotonic_ns());
  std::FILE* file = std::fopen(temporary.c_str(), "wbx");
  if (file == nullptr) {
    return cannot_write(path);
  }
  Status status = write_and_sync(file, bytes) ? ok() : cannot_write(path);
  const bool closed = std::fclose(file) == 0;
  if (status.ok() && (!closed || std::rename(temporary.c_str(), path.c_str()) != 0)) {
    status = cannot_write(path);
  }
  if (!status.ok()) {
    std::remove(temporary.c_str());
    return status;
  }
  try_to_sync(folder);
  return ok();
}

bool same_file(const std::string& left, const std::string& right) {
  struct stat first {};
  struct stat second {};
  return stat(left.c_str(), &first) == 0 && stat(right.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool same_place(const std::string& left, const std::string& right) {
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  const std::filesystem::path place = resolved(left);
  return !place.empty() && place == resolved(right);
}

}  // namespace actuon::cli
