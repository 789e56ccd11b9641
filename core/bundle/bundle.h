#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/bundle/container.h"
#include "core/bundle/contents.h"
#include "core/runtime/backend.h"

namespace actuon {

class Prompt;

/// Everything of a bundle but its weights, verified and held in an arena.
struct Bundle {
  Program program;
  Signature signature;
  Schedule schedule;
  TestCases tests;  ///< Empty unless they were kept.
  bool tests_kept = false;
  std::span<const std::uint64_t> weight_offsets;  ///< By buffer.
  std::array<char, 33> content_id{};
  /// The text section, and what it says. They are there if the signature has a prompt.
  std::span<const std::byte> text;
  const Prompt* prompt = nullptr;
  std::size_t scratch_bytes = 0;

  /// Uses `scratch_bytes`, and then the prompt's scratch, beyond what it keeps.
  static Result<Bundle> load(const Container& container, bool keep_tests, Arena& arena);
};

/// Streams a bundle's constants, and checks every byte of the file that `Bundle::load` did not.
class BundleWeights final : public WeightSource {
 public:
  BundleWeights(Container& container, const Bundle& bundle)
      : container_(container),
        bundle_(bundle),
        stream_(container, *container.find(SectionKind::Weights)) {}

  Status read(BufferId constant, std::span<std::byte> destination) override;
  void spare_page_cache() override { container_.spare_page_cache(); }

  /// What was read may be trusted only once this succeeds.
  Status finish();

 private:
  Container& container_;
  const Bundle& bundle_;
  SectionStream stream_;
  BufferId current_ = kNoBuffer;
  std::size_t consumed_ = 0;  ///< Of the current constant.
};

}  // namespace actuon
