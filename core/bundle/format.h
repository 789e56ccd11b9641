// The container: a header, a table of sections, and the sections, which tile the rest of the file.
// All integers are little-endian.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace actuon {

static_assert(std::endian::native == std::endian::little && sizeof(std::size_t) == 8);

constexpr std::array<char, 8> kMagic{'A', 'C', 'T', 'U', 'O', 'N', '\r', '\n'};
constexpr std::uint32_t kFormatVersion = 1;

/// A step other than a pointwise one or a copy has a 16-bit operand or result.
constexpr std::uint64_t kHalfOperandsFeature = 1;
/// A pointwise step has an int32 input or result.
constexpr std::uint64_t kIntegerExpressionsFeature = 2;
/// The signature has a history, draws or carried tensors.
constexpr std::uint64_t kEpisodeFeature = 4;
/// A matmul has scales, or a gather has uint8 data.
constexpr std::uint64_t kByteWeightsFeature = 8;
/// A matmul has its columns in pairs.
constexpr std::uint64_t kPairedColumnsFeature = 16;
/// The signature has a prompt or a fixed task.
constexpr std::uint64_t kTaskFeature = 32;
/// The signature has guidance.
constexpr std::uint64_t kGuidanceFeature = 64;
/// An image is YUYV or NV12.
constexpr std::uint64_t kYuvFeature = 128;
/// A schedule entry repeats its method.
constexpr std::uint64_t kRepetitionFeature = 256;
/// The signature has checks.
constexpr std::uint64_t kChecksFeature = 512;
/// The signature has a buffer of hints.
constexpr std::uint64_t kHintsFeature = 1024;
/// An episode's first chunk plays fewer actions than the others.
constexpr std::uint64_t kShortFirstChunkFeature = 2048;

/// The bits of `Header::required_features` that this runtime has. A writer sets a bit when an
/// earlier runtime would misread the bundle, or take it for a damaged one.
constexpr std::uint64_t kKnownFeatures =
    kHalfOperandsFeature | kIntegerExpressionsFeature | kEpisodeFeature | kByteWeightsFeature |
    kPairedColumnsFeature | kTaskFeature | kGuidanceFeature | kYuvFeature | kRepetitionFeature |
    kChecksFeature | kHintsFeature | kShortFirstChunkFeature;

/// A writer that sets this bit or a later one also stores its name, in printable ASCII padded with
/// zeros, so that an earlier runtime can say what it lacks.
constexpr int kFirstNamedFeature = 8;
using FeatureName = std::array<char, 32>;
constexpr std::array kFeatureNames{FeatureName{"repeated methods"}, FeatureName{"checks"},
                                   FeatureName{"hints"}, FeatureName{"a short first chunk"}};
static_assert(kKnownFeatures == (1 << (kFirstNamedFeature + kFeatureNames.size())) - 1,
              "a new feature needs its name");

/// The header and table fill one page, and every section starts on a page.
constexpr std::size_t kPageBytes = 4096;
constexpr std::size_t kMaxSections = 64;

/// Constants stand in the weights section in buffer order, each on a multiple of this.
constexpr std::size_t kWeightAlignment = 64;

/// A reader checks and then skips a kind that it does not know.
enum class SectionKind : std::uint32_t {
  Program = 1,
  Weights = 2,
  TestCases = 3,
  Provenance = 4,
  Text = 5,
};

struct SectionEntry {
  SectionKind kind;
  std::uint32_t reserved;
  std::uint64_t offset;
  std::uint64_t bytes;     ///< Zeros follow, up to the next page.
  std::uint64_t checksum;  ///< XXH3-64 of the section and those zeros.
};

struct Header {
  std::array<char, 8> magic;
  std::uint32_t format_version;
  std::uint32_t section_count;
  std::uint64_t checksum;  ///< XXH3-64 of this page, with this field zero.
  std::uint64_t required_features;
  std::uint64_t file_bytes;
  std::array<SectionEntry, kMaxSections> sections;
  std::array<FeatureName, 64 - kFirstNamedFeature> feature_names;
  std::array<std::byte, 216> reserved;
};
static_assert(sizeof(Header) == kPageBytes);

}  // namespace actuon
