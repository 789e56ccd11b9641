// Convolution and pooling.
#include "backends/reference/functions.h"
#include "backends/reference/operators.h"

namespace actuon::reference {
namespace {

using Position = std::array<std::int64_t, 3>;  ///< Depth, height and width.

/// Calls `visit(tap, pixel)` for each tap of the window of the output element `index` that falls on
/// a pixel of the input rather than on padding.
template <typename Visit>
void for_each_tap(const Window& window, const Position& size, const Tensor& input,
                  const Dims& index, Visit visit) {
  Position tap{};
  Position pixel{};
  const auto lands_inside = [&](int axis) {
    pixel[axis] = index[axis + 1] * window.stride[axis] + tap[axis] * window.dilation[axis] -
                  window.pad_before[axis];
    return pixel[axis] >= 0 && pixel[axis] < input.size(axis + 1);
  };
  for (tap[0] = 0; tap[0] < size[0]; ++tap[0]) {
    if (!lands_inside(0)) {
      continue;
    }
    for (tap[1] = 0; tap[1] < size[1]; ++tap[1]) {
      if (!lands_inside(1)) {
        continue;
      }
      for (tap[2] = 0; tap[2] < size[2]; ++tap[2]) {
        if (lands_inside(2)) {
          visit(tap, pixel);
        }
      }
    }
  }
}

}  // namespace

void compute(const Convolution& convolution, const Call& call) {
  const Tensor input = call.input(Convolution::kInput);
  const Tensor weight = call.input(Convolution::kWeight);
  const Position size{weight.size(1), weight.size(2), weight.size(3)};
  const std::int64_t group_channels = weight.size(4);
  const std::int64_t group_filters = weight.size(0) / convolution.groups;
  for_each_index(call.output_shape(), [&](const Dims& index) {
    const std::int64_t filter = index[4];
    const std::int64_t first_channel = filter / group_filters * group_channels;
    double sum = 0;
    const auto add_tap = [&](const Position& tap, const Position& pixel) {
      sum += dot(input.line_from(index[0], pixel[0], pixel[1], pixel[2], first_channel),
                 weight.line_from(filter, tap[0], tap[1], tap[2], 0), group_channels);
    };
    for_each_tap(convolution.window, size, input, index, add_tap);
    finish(convolution.epilogue, call, index, sum);
  });
}

void compute(const Pool& pool, const Call& call) {
  const Tensor input = call.input(0);
  const Position size{pool.size[0], pool.size[1], pool.size[2]};
  for_each_index(call.output_shape(), [&](const Dims& index) {
    double largest = kMinusInfinity;
    const auto take_tap = [&](const Position& /*tap*/, const Position& pixel) {
      largest = maximum(largest, input[{index[0], pixel[0], pixel[1], pixel[2], index[4]}]);
    };
    for_each_tap(pool.window, size, input, index, take_tap);
    call.store(index, largest);
  });
}

}  // namespace actuon::reference
