#include "tools/tuning/agreement.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstring>
#include <vector>

#include "platform/half.h"

namespace actuon::tuning {
namespace {

/// Calls `visit` with the place of each element in its buffer.
template <typename Visit>
void for_each_element(const View& view, int axis, std::int64_t place, const Visit& visit) {
  if (axis == view.shape.rank) {
    visit(place);
    return;
  }
  for (std::int64_t index = 0; index < view.shape[axis]; ++index) {
    const std::int64_t next = place + index * view.strides[axis];
    if (axis + 1 == view.shape.rank) {
      visit(next);
    } else {
      for_each_element(view, axis + 1, next, visit);
    }
  }
}

template <typename T>
T load(std::span<const std::byte> buffer, std::int64_t place) {
  T value;
  std::memcpy(&value, buffer.data() + place * sizeof(T), sizeof(T));
  return value;
}

double value_at(DType type, std::span<const std::byte> buffer, std::int64_t place) {
  switch (type) {
    case DType::F16:
      return f16_to_float(load<std::uint16_t>(buffer, place));
    case DType::BF16:
      return bf16_to_float(load<std::uint16_t>(buffer, place));
    case DType::U8:
      return load<std::uint8_t>(buffer, place);
    case DType::I32:
      return load<std::int32_t>(buffer, place);
    case DType::F32:
      break;
  }
  return load<float>(buffer, place);
}

/// The largest gap between neighbouring 16-bit values, relative to them. Zero for other types.
double last_place_of(DType type) {
  if (type == DType::F16) {
    return 0x1p-10;
  }
  return type == DType::BF16 ? 0x1p-7 : 0;
}

bool multiplies_matrices(const Operator& op) {
  return std::holds_alternative<Matmul>(op) || std::holds_alternative<Convolution>(op) ||
         std::holds_alternative<Attention>(op);
}

bool only_moves(const Operator& op) {
  return std::holds_alternative<Copy>(op) || std::holds_alternative<Scatter>(op) ||
         std::holds_alternative<Pool>(op);
}

/// How many terms are summed for one element.
std::int64_t terms_of(const Step& step) {
  if (std::holds_alternative<Convolution>(step.op)) {
    const Dims& weight = step.inputs[Convolution::kWeight].shape;
    return element_count(weight) / weight[0];
  }
  if (std::holds_alternative<Attention>(step.op)) {
    const Dims& key = step.inputs[Attention::kKey].shape;
    return key[2] + key[3];
  }
  const bool sums_rows = std::holds_alternative<Matmul>(step.op) ||
                         std::holds_alternative<Norm>(step.op) ||
                         std::holds_alternative<Softmax>(step.op);
  return sums_rows ? step.inputs[0].shape[2] : 1;
}

struct Limit {
  double absolute = 0;
  double relative = 0;

  bool admits(double expected, double actual) const {
    if (!std::isfinite(expected)) {
      return std::isnan(expected) ? std::isnan(actual) : actual == expected;
    }
    return std::abs(actual - expected) <= absolute + relative * std::abs(expected);
  }
};

/// Terms cancel, so a sum's error follows the size of the tensor's values and not its own.
Limit limit_of(const Step& step, bool tf32, double largest) {
  if (only_moves(step.op)) {
    return {};
  }
  // A random walk of float32 roundings, with room for tensor cores, which truncate.
  double error = 0x1p-20 * (4 + std::sqrt(static_cast<double>(terms_of(step))));
  if (tf32 && multiplies_matrices(step.op) && step.inputs[0].type == DType::F32) {
    error += 0x1p-8;
  }
  const double last_place = last_place_of(step.output.type);
  if (std::holds_alternative<Attention>(step.op)) {
    error += last_place;  // The softmax's weights may be rounded.
  }
  const double smallest_step = step.output.type == DType::F16 ? 0x1p-24 : 0x1p-126;
  return {error * largest + smallest_step, last_place};
}

Status check_values(const Step& step, bool tf32, std::span<const std::byte> expected,
                    std::span<const std::byte> actual) {
  const View& view = step.output;
  double largest = 0;
  for_each_element(view, 0, view.offset, [&](std::int64_t place) {
    const double size = std::abs(value_at(view.type, expected, place));
    largest = std::isfinite(size) ? std::max(largest, size) : largest;
  });
  const Limit limit = limit_of(step, tf32, largest);
  std::int64_t wrong = 0;
  std::int64_t first = 0;
  for_each_element(view, 0, view.offset, [&](std::int64_t place) {
    if (!limit.admits(value_at(view.type, expected, place), value_at(view.type, actual, place))) {
      first = wrong++ == 0 ? place : first;
    }
  });
  if (wrong == 0) {
    return ok();
  }
  return {Code::CheckFailed,
          "disagrees with the plain kernel in %" PRId64 " of %" PRId64 " values; at %" PRId64
          ": expected %.9g, got %.9g",
          wrong,
          element_count(view.shape),
          first,
          value_at(view.type, expected, first),
          value_at(view.type, actual, first)};
}

Status check_surroundings(const View& view, std::span<const std::byte> actual) {
  const std::size_t size = size_of(view.type);
  if (element_count(view.shape) * size == actual.size()) {
    return ok();
  }
  std::vector<std::byte> rest(actual.begin(), actual.end());
  for_each_element(view, 0, view.offset,
                   [&](std::int64_t place) { std::fill_n(&rest[place * size], size, kPoison); });
  const auto stray = std::ranges::find_if(rest, [](std::byte byte) { return byte != kPoison; });
  if (stray != rest.end()) {
    return {Code::CheckFailed, "writes outside its output, at %zu", (stray - rest.begin()) / size};
  }
  return ok();
}

}  // namespace

Status check_agreement(const Step& step, bool tf32, std::span<const std::byte> expected,
                       std::span<const std::byte> actual) {
  ACTUON_TRY(check_values(step, tf32, expected, actual));
  return check_surroundings(step.output, actual);
}

double rounding_limit(const Step& step, bool tf32, double largest) {
  const Limit limit = limit_of(step, tf32, largest);
  return limit.absolute + limit.relative * largest;
}

}  // namespace actuon::tuning
