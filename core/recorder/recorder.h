#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>

#include "core/recorder/format.h"
#include "core/recorder/ring.h"
#include "core/runtime/guard.h"
#include "core/runtime/witness.h"

namespace actuon {

class Model;

/// What a recording says of the model that made it.
StoredDescription description_of(const Model& model);

/// The flight recorder: writes what a policy does into a ring, on the stepping thread.
class Recorder final : public Witness {
 public:
  /// The memory from which the last `chunks` chunks replay, whenever the writer stops.
  static Result<std::size_t> bytes_for(const Model& model, std::size_t chunks);
  /// Refuses memory that is misaligned or too small, or that holds a recording unless `overwrite`.
  static Status check(const Model& model, std::span<const std::byte> memory, bool overwrite);

  /// `memory` has passed `check`. It and the policy's `guard` outlive this.
  Recorder(const Model& model, const Guard& guard, std::span<std::byte> memory);

  void on_reset(std::uint64_t seed) override;
  /// The windows are in host memory.
  void on_chunk_start(const ChunkStart& start) override;
  void on_chunk_end(std::span<const float> chunk) override;
  void on_tick(const TickReport& report) override;
  void on_prediction() override;
  void on_fault(const Status& fault) override;

 private:
  void write(RecordKind kind, std::initializer_list<std::span<const std::byte>> pieces,
             std::span<const InputRows> windows = {}, std::string_view task = {});

  const Guard& guard_;
  RingWriter ring_;
};

}  // namespace actuon
