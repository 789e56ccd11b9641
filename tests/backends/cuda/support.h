// What the CUDA backend's tests share. They link the virtual GPU, which the backend then finds.
#pragma once

#include <cuda.h>
#include <doctest/doctest.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actuon.h"
#include "tests/support/backend_harness.h"
#include "tests/vgpu/control.h"

#define REQUIRE_CUDA(call) REQUIRE((call) == CUDA_SUCCESS)

namespace actuon::cuda {

using Floats = std::vector<float>;
using testing::BackendHarness;

inline const Backend& backend() {
  return backend_of(actuon_backend_cuda());
}

void require_ok(const Status& status);
/// Checks the code, and that the message holds `words`.
void check_failure(const Status& status, Code code, const std::string& words);

CUcontext current_context();

/// How far one of the virtual GPU's counters has moved since this was made.
class Counter {
 public:
  explicit Counter(const char* name) : name_(name), start_(actuon_vgpu_counter(name)) {}
  std::int64_t change() const { return actuon_vgpu_counter(name_) - start_; }

 private:
  const char* name_;
  std::int64_t start_;
};

/// A small program: `total += frame * weight`, and then `result = total`.
///
/// Its end checks that the test left no driver object behind, and the thread's context as it was.
struct Accumulator {
  Accumulator();
  ~Accumulator();

  Result<std::unique_ptr<BackendHarness>> try_open() const;
  std::unique_ptr<BackendHarness> open() const;
  /// Runs the first policy and reads its result.
  Floats run(BackendHarness& harness) const;

  static constexpr std::size_t kRows = 2;
  static constexpr std::size_t kRowBytes = 3 * sizeof(float);
  const Floats ones = Floats(6, 1);
  const Floats weights{1, 2, 3, 4, 5, 6};

  testing::ProgramBuilder builder;
  std::optional<Program> program;
  BufferId frame = kNoBuffer;
  BufferId result = kNoBuffer;
  BackendSettings settings;

  Counter live_objects{"live_objects"};
  Counter reclaimed_objects{"reclaimed_objects"};
  CUcontext context_before = current_context();
};

/// Makes the primary context, or a new one, current for its lifetime.
class CallersContext {
 public:
  enum Kind { kPrimary, kOwn };
  explicit CallersContext(Kind kind);
  ~CallersContext();

  CUcontext handle = nullptr;

 private:
  Kind kind_;
};

/// Floats in device memory of the current context.
class DeviceFloats {
 public:
  explicit DeviceFloats(const Floats& values);
  ~DeviceFloats();

  /// As a frame for the accumulator.
  InputRows rows(std::size_t pitch = Accumulator::kRowBytes, std::size_t offset = 0) const;

  CUdeviceptr address = 0;
};

}  // namespace actuon::cuda
