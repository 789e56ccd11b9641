// The elements of constants, which are computed a block at a time as they are read.
//
// A model's weights may fill most of the machine's memory. So they stay where the caller has them,
// and what passes derive from them is a description until the bundle is written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/program/operators.h"
#include "core/program/tensor.h"

namespace actuon::compiler {

using Bytes = std::vector<std::byte>;

/// A flat run of elements that never change.
class ConstantData {
 public:
  ConstantData(DType type, std::int64_t size) : type_(type), size_(size) {}
  ConstantData(const ConstantData&) = delete;
  ConstantData& operator=(const ConstantData&) = delete;
  virtual ~ConstantData() = default;

  DType type() const { return type_; }
  /// In elements.
  std::int64_t size() const { return size_; }

  /// Writes `count` elements, from element `first` on, to `target`, which is aligned for them.
  virtual void read(std::int64_t first, std::int64_t count, void* target) const = 0;

  /// A copy of every element.
  Bytes bytes() const;
  /// Equal for equal elements. It reads only samples of a large constant, and those once.
  std::size_t hash() const;

 private:
  DType type_;
  std::int64_t size_;
  mutable std::optional<std::size_t> hash_;
};

using SharedData = std::shared_ptr<const ConstantData>;

/// Whether the two have one type and the same bits.
bool same_elements(const ConstantData& left, const ConstantData& right);

/// The first element of float32 data for which `matches` holds.
std::optional<float> find_element(const ConstantData& data, bool (*matches)(float));

SharedData stored_data(DType type, Bytes bytes);

/// Float32 values in the caller's memory, which must not change while `owner` lives.
struct Borrowed {
  enum class Encoding : std::uint8_t { F32, F16, BF16, ScaledInt8 };

  Encoding encoding = Encoding::F32;
  const void* elements = nullptr;
  std::int64_t size = 0;
  /// For `ScaledInt8`, which is that many equal runs: each element is multiplied by its run's.
  std::span<const float> scales;
  std::shared_ptr<const void> owner;
};
SharedData borrowed_data(Borrowed borrowed);

/// The elements that `view` addresses in `source`, row-major.
SharedData viewed_data(SharedData source, const View& view);

/// Each of `parts` is `rounds` equal runs. Gives the first run of each, then the second, and so on.
SharedData interleaved_data(std::vector<SharedData> parts, std::int64_t rounds);

/// Float32 data in as many equal runs as there are `factors`, each multiplied or divided by its
/// own.
SharedData scaled_data(SharedData source, Opcode opcode, std::vector<float> factors);

/// Float32 data rounded to a 16-bit float type.
SharedData rounded_data(SharedData source, DType type);

/// If each run of `run` elements of float32 data is whole numbers from -127 to 127 times one scale,
/// but for float32's rounding: those scales.
std::optional<std::vector<float>> byte_scales(const ConstantData& data, std::int64_t run);

/// Those whole numbers, as uint8 around `Matmul::kByteOfZero`.
SharedData byte_data(SharedData source, std::vector<float> scales);

}  // namespace actuon::compiler
