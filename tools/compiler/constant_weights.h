// A lowered program's constants, for a backend or the bundle's writer.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "core/runtime/backend.h"
#include "tools/compiler/constant_data.h"

namespace actuon::compiler {

/// Computes each piece as it is asked for. A piece is whole elements, and aligned for them.
class ConstantWeights final : public WeightSource {
 public:
  /// By buffer.
  explicit ConstantWeights(std::span<const SharedData> constants) : constants_(constants) {}

  Status read(BufferId constant, std::span<std::byte> destination) override {
    if (std::exchange(constant_, constant) != constant) {
      next_ = 0;
    }
    const ConstantData& data = *constants_[constant];
    const auto count = static_cast<std::int64_t>(destination.size() / size_of(data.type()));
    data.read(std::exchange(next_, next_ + count), count, destination.data());
    return ok();
  }

 private:
  std::span<const SharedData> constants_;
  BufferId constant_ = kNoBuffer;
  std::int64_t next_ = 0;
};

}  // namespace actuon::compiler
