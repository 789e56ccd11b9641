#include "platform/status.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace actuon {

struct StatusWriter {
  static Status write(Code code, const char* format, va_list arguments) {
    Status status;
    status.code_ = code;
    std::vsnprintf(status.message_, Status::kMessageCapacity, format, arguments);
    return status;
  }
};

Status::Status(Code code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  *this = StatusWriter::write(code, format, arguments);
  va_end(arguments);
}

Status Status::within(const char* format, ...) const {
  if (ok()) {
    return {};
  }
  va_list arguments;
  va_start(arguments, format);
  const Status place = StatusWriter::write(code_, format, arguments);
  va_end(arguments);
  // A long place, such as a path, must not push the cause off the end.
  const int room = static_cast<int>(kMessageCapacity - std::strlen(message_)) - 3;
  return room > 0 ? Status(code_, "%.*s: %s", room, place.message_, message_) : *this;
}

Status Status::as(Code code) const {
  return ok() ? Status() : Status(code, "%s", message_);
}

#define ACTUON_DEFINE_FAILURE(name, code)                               \
  Status name(const char* format, ...) {                                \
    va_list arguments;                                                  \
    va_start(arguments, format);                                        \
    const Status status = StatusWriter::write(code, format, arguments); \
    va_end(arguments);                                                  \
    return status;                                                      \
  }

ACTUON_DEFINE_FAILURE(invalid_argument, Code::InvalidArgument)
ACTUON_DEFINE_FAILURE(invalid_bundle, Code::InvalidBundle)
ACTUON_DEFINE_FAILURE(unsupported, Code::Unsupported)

}  // namespace actuon
