#include "core/memory/arena.h"

#include <doctest/doctest.h>

#include <array>

namespace actuon {
namespace {

TEST_CASE("an arena hands out whole, aligned cache lines until it is full") {
  alignas(64) std::array<std::byte, 256> block{};
  block.fill(std::byte{0xff});
  Arena arena({&block[1], block.size() - 1});
  CHECK(arena.remaining() == 192);

  const auto numbers = arena.allocate<int>(17);
  REQUIRE(numbers.ok());
  CHECK(static_cast<void*>(numbers.value().data()) == &block[64]);
  CHECK(numbers.value()[16] == 0);
  CHECK(arena.used() == Arena::bytes_for<int>(17));

  CHECK(arena.allocate_bytes(65).status().code() == Code::OutOfMemory);
  CHECK(arena.allocate<int>(SIZE_MAX / 4 + 2).status().code() == Code::OutOfMemory);
  CHECK(Arena(arena).allocate_bytes(64).ok());
  CHECK(arena.split(1).value().remaining() == 64);
  CHECK(arena.remaining() == 0);
}

}  // namespace
}  // namespace actuon
