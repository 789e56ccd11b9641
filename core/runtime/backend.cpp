#include "core/runtime/backend.h"

#include <cstring>

namespace actuon {

void copy_host_rows(const InputRows& rows, std::byte* destination) {
  if (rows.pitch == rows.row_bytes && rows.chroma.rows == 0) {
    std::memcpy(destination, rows.data, rows.bytes());
    return;
  }
  for (const InputPlane& plane : rows.planes()) {
    for (std::size_t row = 0; row < plane.rows; ++row, destination += rows.row_bytes) {
      std::memcpy(destination, plane.data + row * plane.pitch, rows.row_bytes);
    }
  }
}

}  // namespace actuon
