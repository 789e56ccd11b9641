// PyTorch's values within one chunk, and where a bundle's program should have each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tools/compiler/bundle_file.h"
#include "tools/compiler/provenance.h"

namespace actuon::compiler {

/// One result of one source.
struct Intermediate {
  SourceId source = 0;
  std::uint32_t iteration = 0;  ///< Of the source's loop, if it is in one.
  std::uint32_t step = 0;       ///< Over all methods. The value is there once this has run.
  View view;                    ///< Of the buffer that the step writes, in PyTorch's shape.
  std::int64_t spacing = 1;     ///< Sample `i` is element `i * spacing`, counted row-major.
  std::vector<float> samples;
  float allowance = 0;  ///< How far rounding may move an element.
  bool operator==(const Intermediate&) const = default;
};

struct Intermediates {
  std::vector<std::vector<std::byte>> inputs;  ///< One for each input buffer, in order.
  std::vector<Intermediate> values;            ///< In the order of their steps.
  bool operator==(const Intermediates&) const = default;
};

std::vector<std::byte> encode_intermediates(const Intermediates& intermediates);

/// Checks everything against the bundle's program, but for the sources' numbers.
Result<Intermediates> decode_intermediates(std::span<const std::byte> bytes,
                                           const BundleContents& bundle);

}  // namespace actuon::compiler
