// Real-time chunking: pulls the start of a new chunk toward what is left of the last.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/bundle/contents.h"
#include "core/memory/arena.h"
#include "core/runtime/backend.h"

namespace actuon {

struct Guidance {
  /// Whole actions in robot units, up to a chunk, from the new chunk's first tick on. With none the
  /// chunk is unguided, and the other members count for nothing.
  std::span<const float> previous;
  std::uint64_t delay = 0;  ///< The actions that will have played before the new chunk takes over.
  GuidanceSettings settings;
};

/// Fills a program's guidance inputs, if it has any.
class Guide {
 public:
  /// `signature` outlives the result.
  static Result<Guide> create(const Signature& signature, Arena& arena);
  static std::size_t bytes_for(const Signature& signature);

  /// Before a chunk's run.
  Status write(Executor& executor, const Guidance& guidance);

 private:
  const Signature* signature_ = nullptr;
  std::span<float> previous_;
  std::span<float> weights_;
};

/// The most values that `Guidance::previous` may have.
inline std::size_t max_previous_values(const Signature& signature) {
  return signature.guidance.present() ? signature.chunk_length * signature.joints.size() : 0;
}

}  // namespace actuon
