// From plain structs to the FlatBuffers of a bundle's sections.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tools/compiler/bundle_file.h"

namespace actuon::compiler {

/// `weight_offsets` is by buffer.
std::vector<std::byte> encode_program(const BundleContents& contents,
                                      std::span<const std::uint64_t> weight_offsets);
std::vector<std::byte> encode_tests(const TestCases& tests);

}  // namespace actuon::compiler
