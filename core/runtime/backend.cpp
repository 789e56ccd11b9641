#include "core/runtime/backend.h"

#include <cstring>

namespace actuon {

void copy_host_rows(const InputRows& rows, std::byte* destination) {
  if (rows.pitch == rows.row_bytes) {
    std::memcpy(destination, rows.data, rows.rows * rows.row_bytes);
    return;
  }
  for (std::size_t row = 0; row < rows.rows; ++row) {
    std::memcpy(destination + row * rows.row_bytes, rows.data + row * rows.pitch, rows.row_bytes);
  }
}

}  // namespace actuon
