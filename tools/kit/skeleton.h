// A bundle without its large weights, small enough to carry to a GPU server.
//
// A skeleton is stored as a bundle, so it shares that format's checksums and verifier. The weights
// that were taken out stand as state buffers, which have no bytes in a file, and one more constant
// at the end holds the summary below.
#pragma once

#include <string>
#include <vector>

#include "tools/compiler/bundle_file.h"

namespace actuon::kit {

/// Float32 constants with more elements are taken out. Biases and normalisation statistics stay.
constexpr std::int64_t kMaxKeptElements = 4096;

struct WeightStatistics {
  BufferId buffer = kNoBuffer;
  float mean = 0;
  float deviation = 0;
};

struct Range {
  float low = 0;
  float high = 0;
};

/// What is known of the parts that were taken out.
struct Summary {
  float tolerance = 0;  ///< The loosest of the bundle's test cases.
  std::vector<WeightStatistics> weights;
  std::vector<Range> ranges;  ///< Over the test cases, of each element of each vector input.
};

/// The original bundle but for its test cases, and for the bytes of `summary.weights`.
struct Skeleton {
  compiler::BundleContents contents;
  Summary summary;
  std::shared_ptr<void> storage;
  const char* task = nullptr;  ///< One that the test cases had, if the policy reads text.
};

Status write_skeleton(const compiler::BundleContents& bundle, const std::string& path);
Result<Skeleton> read_skeleton(const std::string& path);

}  // namespace actuon::kit
