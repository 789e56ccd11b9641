#include "backends/cuda/gemm/access.h"

#include <algorithm>

#include "backends/cuda/gemm/partial_sums.h"
#include "backends/cuda/gemm/tensor_map.h"
#include "backends/cuda/operands.h"

namespace actuon::cuda::gemm {
namespace {

constexpr std::size_t kAccessBytes = 16;

/// The one stride that walks through the axes from `first` to before `end`, if there is one.
std::optional<std::int64_t> merged_stride(const View& view, int first, int end) {
  std::int64_t stride = 0;
  std::int64_t count = 1;
  for (int axis = end - 1; axis >= first; --axis) {
    if (count == 1) {
      stride = view.strides[axis];
    } else if (view.shape[axis] > 1 && view.strides[axis] != stride * count) {
      return std::nullopt;
    }
    count *= view.shape[axis];
  }
  return count > 1 ? stride : 0;
}

bool is_convolution(const Step& step) {
  return std::holds_alternative<Convolution>(step.op);
}

/// The right operand as [batch, column, depth], if its axes merge so.
std::optional<View> weights_of(const Step& step) {
  View weights = step.inputs[1];
  if (!is_convolution(step)) {
    return weights;
  }
  const std::optional<std::int64_t> depth_stride = merged_stride(weights, 1, 5);
  if (!depth_stride) {
    return std::nullopt;
  }
  const Extent extent = extent_of(step);
  weights.shape = {extent.batch, extent.columns, extent.depth};
  weights.strides = {extent.columns * weights.strides[0], weights.strides[0], *depth_stride};
  return weights;
}

/// A view of the output's shape as [batch, row, column], if its axes merge so.
std::optional<View> matrices_of(const Step& step, View view) {
  if (!is_convolution(step)) {
    return view;
  }
  const std::optional<std::int64_t> row_stride = merged_stride(view, 0, 4);
  if (!row_stride) {
    return std::nullopt;
  }
  const Extent extent = extent_of(step);
  view.shape = {extent.batch, extent.rows, extent.columns};
  view.strides = {extent.columns * view.strides[4], *row_stride, view.strides[4]};
  return view;
}

/// Whether each run of `length` along the last axis is made of whole, aligned accesses.
bool in_chunks(const View& view, std::int64_t length) {
  return length * size_of(view.type) % kAccessBytes == 0 && has_aligned_rows(view, kAccessBytes);
}

bool finishes(const Step& step) {
  const Activation last = epilogue_of(step.op)->last;
  const auto suits = [&](const View& view) {
    if (!view.present()) {
      return true;
    }
    const std::optional<View> matrices = matrices_of(step, view);
    return (view.type == DType::F32 || view.type == step.inputs[0].type) && matrices &&
           in_chunks(*matrices, matrices->shape[2]);
  };
  if (is_paired(step) && (last != Activation::None || step.inputs[Epilogue::kResidual].present())) {
    return false;
  }
  if (has_byte_weights(step) && !has_aligned_rows(step.inputs[Matmul::kScales], kAccessBytes)) {
    return false;
  }
  return (last == Activation::None || last == Activation::Relu) && suits(step.output) &&
         suits(repeated(step.inputs[Epilogue::kBias], step.output.shape)) &&
         suits(step.inputs[Epilogue::kGate]) && suits(step.inputs[Epilogue::kResidual]);
}

/// How many bits of a mask stand for the taps along one axis of a convolution.
std::int64_t tap_bits_of(const Step& step, int axis) {
  const auto* convolution = std::get_if<Convolution>(&step.op);
  const bool padded = convolution != nullptr && (convolution->window.pad_before[axis] > 0 ||
                                                 convolution->window.pad_after[axis] > 0);
  return padded ? step.inputs[Convolution::kWeight].shape[1 + axis] : 0;
}

TileOrder order_of(const GemmArguments& product, const Tile& tile) {
  const std::int64_t row_tiles = product.row_tiles.value;
  const std::int64_t column_tiles = product.column_tiles.value;
  const std::int64_t height = std::min(divide_up(kBandRows, tile.rows), row_tiles);
  const std::int64_t last_band = (row_tiles - 1) / height;
  return {.plane_tiles = divisor_of(row_tiles * column_tiles),
          .band_tiles = divisor_of(height * column_tiles),
          .band_height = divisor_of(height),
          .last_band_height = divisor_of(row_tiles - last_band * height),
          .last_band = static_cast<uint32_t>(last_band)};
}

Destination own_destination(const Step& step, const Addresses& addresses) {
  const auto operand = [&](const View& view) {
    return operand_of(view.present() ? matrices_of(step, view).value_or(View{}) : view, addresses);
  };
  return {operand(step.output), operand(repeated(step.inputs[Epilogue::kBias], step.output.shape)),
          operand(step.inputs[Epilogue::kGate]), operand(step.inputs[Epilogue::kResidual]),
          *epilogue_of(step.op)};
}

Destination workspace_destination(const PartialSums& sums) {
  return {.output = {.data = sums.data, .strides = {sums.batch_stride, sums.row_stride}}};
}

}  // namespace

std::optional<Access> access_of(const Step& step) {
  if (!is_convolution(step) && !std::holds_alternative<Matmul>(step.op)) {
    return std::nullopt;
  }
  const std::optional<View> weights = weights_of(step);
  if (!weights || tap_bits_of(step, 0) + tap_bits_of(step, 1) + tap_bits_of(step, 2) > kTapBits) {
    return std::nullopt;
  }
  const Dims& right = step.inputs[1].shape;
  return Access{
      .left_in_chunks = in_chunks(step.inputs[0], right[right.rank - 1]),
      .right_in_chunks = in_chunks(*weights, weights->shape[2]),
      .finishes = finishes(step),
      .mappable = !is_convolution(step) && can_map(step.inputs[0]) && can_map(step.inputs[1])};
}

std::int64_t part_stages_of(const Extent& extent, const Variant& variant) {
  return divide_up(extent.depth, stage_depth_of(variant.entry->precision) * variant.parts);
}

std::int64_t blocks_of(const Extent& extent, const Variant& variant) {
  return extent.tiles(variant.entry->tile.rows, variant.entry->tile.columns) * variant.parts;
}

Arguments arguments_of(const Problem& problem, const Access& access, const Variant& variant,
                       const Addresses& addresses) {
  const Step& step = problem.step;
  const Extent extent = extent_of(step);
  const Tile& tile = variant.entry->tile;
  Arguments arguments{.product = gemm_arguments_of(step, addresses, tile.rows, tile.columns),
                      .batches = divisor_of(extent.batch),
                      .part_depth = static_cast<uint32_t>(part_stages_of(extent, variant) *
                                                          stage_depth_of(variant.entry->precision)),
                      .right_is_constant = problem.is_constant(step.inputs[1]),
                      .left_in_chunks = access.left_in_chunks,
                      .right_in_chunks = access.right_in_chunks};
  arguments.order = order_of(arguments.product, tile);

  GemmArguments& product = arguments.product;
  product.right = operand_of(weights_of(step).value_or(View{}), addresses);
  if (!is_convolution(step)) {
    product.channels = divisor_of(extent.depth);
  }
  std::int64_t used_bits = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t bits = tap_bits_of(step, axis);
    const uint32_t first_bit = bits > 0 ? 1U << used_bits : 0;
    arguments.taps[axis] = {product.window[axis].dilation * product.left.strides[2 + axis],
                            first_bit, first_bit << bits};
    used_bits += bits;
  }

  Destination& destination = product.destination;
  if (access.uses_workspace(variant)) {
    destination = workspace_destination(partial_sums_of(step, addresses, variant.parts));
    product.scales = {};
    product.paired = false;
  } else {
    destination = own_destination(step, addresses);
  }
  arguments.destination_in_octets = destination.output.packed_octets ||
                                    destination.gate.packed_octets ||
                                    destination.residual.packed_octets;
  return arguments;
}

}  // namespace actuon::cuda::gemm
