// A task takes a block of output tiles and a group of filters. It transforms the tiles' patches
// once, and then for each panel of filters multiplies them at each of the 36 points.
//
// The weights are transformed anew by every task, straight into the cache. Holding them transformed
// would take four times their memory, and reading that much costs about what the transform does.
#include "backends/cpu/operators/winograd.h"

#include <algorithm>
#include <array>

#include "backends/cpu/operators/product.h"
#include "backends/cpu/operators/window.h"

namespace actuon::cpu {
namespace {

constexpr Index kMinChannels = 16;
constexpr Index kMinTiles = kTileRows;
constexpr Index kTileLimit = 8 * kTileRows;
constexpr Index kChannelLimit = 64;

/// The output as a tensor of [batch, depth, tile rows, tile columns].
Dims tile_grid(const Step& step) {
  const Dims& shape = step.output.shape;
  return {shape[0], shape[1], divide_up(shape[2], kWinogradTile),
          divide_up(shape[3], kWinogradTile)};
}

/// How a step is cut into tasks, and a task's scratch into its parts.
struct WinogradBlocks {
  WinogradBlocks(const Step& step, const PanelShape& weights, int threads)
      : grid(tile_grid(step)),
        tiles(Blocks::even(element_count(grid), kTileLimit, 1)),
        channels(Blocks::even(weights.depth / 9, kChannelLimit, kMaxLanes)),
        filters(group_columns(weights, weights.columns, 2 * tiles.count(), threads)),
        width(weights.width) {}

  // From one point to the next. The extra cache line spreads the points over the cache's sets.
  Index patch_stride() const { return tiles.size * channels.size + kMaxLanes; }
  Index weight_stride() const { return channels.size * width + kMaxLanes; }
  Index sum_stride() const { return padded(tiles.size * width) + kMaxLanes; }

  Index patch_floats() const { return channels.count() * kWinogradPoints * patch_stride(); }
  Index weight_floats() const { return kWinogradPoints * weight_stride(); }
  Index sum_floats() const { return kWinogradPoints * sum_stride(); }
  /// For a pixel of padding at first, and then for one tile of results.
  Index pixel_floats() const {
    return std::max(channels.total, kWinogradTile * kWinogradTile * width);
  }

  Dims grid;
  Blocks tiles;
  Blocks channels;
  Blocks filters;
  Index width;
};

struct WinogradJob {
  const Kernels& kernels;
  const Window& window;
  const View& input;
  const Dims& output_shape;
  const float* input_data;
  Panels weights;
  WinogradBlocks blocks;
  ResultWriter writer;

  void run(Index task, float* scratch) const {
    const Range tiles = blocks.tiles[task % blocks.tiles.count()];
    const Range filters = blocks.filters[task / blocks.tiles.count()];
    float* patches = scratch;
    float* transformed_weights = patches + blocks.patch_floats();
    float* sums = transformed_weights + blocks.weight_floats();
    float* pixels = sums + blocks.sum_floats();

    std::fill_n(pixels, blocks.channels.total, 0.f);
    for (Index tile = 0; tile < tiles.count; ++tile) {
      transform_patch(tiles.first + tile, pixels, patches + tile * blocks.channels.size);
    }
    for (Index filter = filters.first; filter < filters.end(); filter += blocks.width) {
      const Range panel{filter, std::min(blocks.width, filters.end() - filter)};
      multiply(patches, tiles.count, panel, transformed_weights, sums);
      for (Index tile = 0; tile < tiles.count; ++tile) {
        kernels.transform_sums({sums + tile * blocks.width, blocks.sum_stride()}, panel.count,
                               {pixels, blocks.width});
        write_tile(tiles.first + tile, panel, pixels);
      }
    }
  }

  /// Into `patches`, which is [channel block, point, tile, channel].
  void transform_patch(Index tile, const float* zeros, float* patches) const {
    const Pixel corner = pixel_at(tile, blocks.grid);
    const float* plane =
        input_data + corner.image * input.strides[0] + corner.place[0] * input.strides[1];
    std::array<const float*, kWinogradPoints> pixels;
    for (Index row = 0; row < kWinogradPatch; ++row) {
      const Index y = tap_place(window, 1, corner.place[1] * kWinogradTile, row);
      for (Index column = 0; column < kWinogradPatch; ++column) {
        const Index x = tap_place(window, 2, corner.place[2] * kWinogradTile, column);
        const bool within = y >= 0 && y < input.shape[2] && x >= 0 && x < input.shape[3];
        pixels[row * kWinogradPatch + column] =
            within ? plane + y * input.strides[2] + x * input.strides[3] : zeros;
      }
    }
    for (Index block = 0; block < blocks.channels.count(); ++block) {
      const Range channels = blocks.channels[block];
      kernels.transform_patch(
          pixels.data(), channels.first, channels.count,
          {patches + block * kWinogradPoints * blocks.patch_stride(), blocks.patch_stride()});
    }
  }

  /// Into `sums`, which is [point, tile, filter].
  void multiply(const float* patches, Index tiles, Range panel, float* transformed_weights,
                float* sums) const {
    for (Index block = 0; block < blocks.channels.count(); ++block) {
      const Range channels = blocks.channels[block];
      kernels.transform_weights(
          {weights.at(0, panel, channels.first).data, blocks.channels.total * panel.count},
          channels.count * panel.count, {transformed_weights, blocks.weight_stride()});
      for (Index point = 0; point < kWinogradPoints; ++point) {
        const float* left = patches + (block * kWinogradPoints + point) * blocks.patch_stride();
        kernels.multiply(
            {.left = {left, blocks.channels.size},
             .panel = {transformed_weights + point * blocks.weight_stride(), panel.count},
             .sums = {sums + point * blocks.sum_stride(), blocks.width},
             .rows = tiles,
             .columns = panel.count,
             .depth = channels.count,
             .accumulate = block > 0});
      }
    }
  }

  void write_tile(Index tile, Range panel, const float* pixels) const {
    const Pixel corner = pixel_at(tile, blocks.grid);
    const Range rows = Blocks{output_shape[2], kWinogradTile}[corner.place[1]];
    const Range columns = Blocks{output_shape[3], kWinogradTile}[corner.place[2]];
    const Index plane = corner.image * output_shape[1] + corner.place[0];
    for (Index row = 0; row < rows.count; ++row) {
      const Index line = plane * output_shape[2] + rows.first + row;
      writer.write({pixels + row * kWinogradTile * blocks.width, blocks.width},
                   {line * output_shape[3] + columns.first, columns.count}, panel);
    }
  }
};

}  // namespace

bool suits_winograd(const Convolution& op, const Step& step) {
  const View& input = step.inputs[Convolution::kInput];
  const Dims& weight = step.inputs[Convolution::kWeight].shape;
  const Window& window = op.window;
  constexpr Window::Axes kOnes{1, 1, 1};
  const bool applies = weight[1] == 1 && weight[2] == 3 && weight[3] == 3 && op.groups == 1 &&
                       window.stride == kOnes && window.dilation == kOnes &&
                       window.pad_before[0] == 0 && window.pad_after[0] == 0 &&
                       input.strides[4] == 1;
  return applies && weight[0] >= kMinChannels && weight[4] >= kMinChannels &&
         element_count(tile_grid(step)) >= kMinTiles;
}

Index winograd_thread_floats(const Step& step, const PanelShape& weights, const Machine& machine) {
  const WinogradBlocks blocks(step, weights, machine.threads);
  return blocks.patch_floats() + blocks.weight_floats() + blocks.sum_floats() +
         blocks.pixel_floats();
}

Status run_winograd(const Convolution& op, const Step& step, const Panels& weights,
                    const Context& context) {
  const View& input = step.inputs[Convolution::kInput];
  const WinogradJob job{.kernels = context.machine.kernels,
                        .window = op.window,
                        .input = input,
                        .output_shape = step.output.shape,
                        .input_data = context.floats(input),
                        .weights = weights,
                        .blocks = WinogradBlocks(step, weights.shape, context.machine.threads),
                        .writer = ResultWriter(step, context)};
  return context.pool.run(job, job.blocks.tiles.count() * job.blocks.filters.count());
}

}  // namespace actuon::cpu
