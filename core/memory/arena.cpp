#include "core/memory/arena.h"

namespace actuon {

Arena::Arena(std::span<std::byte> block) {
  const auto address = reinterpret_cast<std::uintptr_t>(block.data());
  const std::size_t skipped = align_up(address, kAlignment) - address;
  if (skipped < block.size()) {
    block_ = block.subspan(skipped, (block.size() - skipped) / kAlignment * kAlignment);
  }
}

Result<std::span<std::byte>> Arena::carve(std::size_t count, std::size_t element_size) {
  if (count > remaining() / element_size) {
    return Status(Code::OutOfMemory,
                  "host memory: %zu elements of %zu bytes do not fit in the %zu bytes left", count,
                  element_size, remaining());
  }
  const std::span<std::byte> piece = block_.subspan(used_, count * element_size);
  used_ += align_up(piece.size(), kAlignment);
  return piece;
}

Result<Arena> Arena::split(std::size_t size) {
  ACTUON_ASSIGN(const std::span<std::byte> piece, allocate_bytes(size));
  return Arena({piece.data(), align_up(size, kAlignment)});
}

}  // namespace actuon
