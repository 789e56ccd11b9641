// Whole bundles in host memory, for tools: writing one, and reading one back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/bundle/contents.h"
#include "core/runtime/backend.h"
#include "platform/status.h"

namespace actuon::compiler {

/// Everything in a bundle. It refers to memory that it does not own.
struct BundleContents {
  std::span<const Buffer> buffers;
  std::span<const Method> methods;
  Signature signature;
  Schedule schedule;
  std::vector<std::span<const std::byte>> constants;  ///< By buffer; empty for other kinds.
  TestCases tests;
  std::span<const std::byte> provenance;  ///< The section's bytes; may be empty.
  std::span<const std::byte> text;        ///< Likewise.
  WeightSource* weights = nullptr;        ///< If set, a writer streams it in place of `constants`.
};

/// Writes `contents` to `path` and syncs it. It does not verify them: opening does.
Status write_bundle(const BundleContents& contents, const std::string& path);

/// A verified bundle and the memory that `contents` refers to.
struct BundleFile {
  BundleContents contents;
  std::string content_id;
  std::shared_ptr<void> storage;
};

/// With `OnlyChecked`, the weights need not fit in memory, and `constants` stays empty.
enum class Constants : std::uint8_t { Kept, OnlyChecked };

Result<BundleFile> read_bundle(const std::string& path, Constants constants = Constants::Kept);

}  // namespace actuon::compiler
