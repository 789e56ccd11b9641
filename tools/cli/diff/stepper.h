// An open policy's program, run one step at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/runtime/model.h"
#include "tools/cli/session.h"

namespace actuon::cli {

/// The bytes of a buffer from a view's first element to its last.
struct Stretch {
  View view;
  std::vector<std::byte> bytes;

  /// The view's elements 0, `spacing`, and so on, counted row-major.
  std::vector<float> elements(std::int64_t spacing = 1) const;
};

/// The indices of a tensor's element, from its number in row-major order.
Dims indices_of(std::int64_t element, const Dims& shape);

/// The policy itself must not run meanwhile, and needs a reset afterwards.
class Stepper {
 public:
  static Result<std::unique_ptr<Stepper>> of(const Session& session);
  virtual ~Stepper() = default;

  virtual Status run(MethodId method, std::size_t index) = 0;
  /// `first` counts bytes from the start of the buffer, which is no constant.
  virtual Status store(BufferId buffer, std::size_t first, std::span<const std::byte> bytes) = 0;

  Result<Stretch> fetch(const View& view);

 private:
  virtual Status load(BufferId buffer, std::size_t first, std::span<std::byte> bytes) = 0;
};

}  // namespace actuon::cli
