#include "backends/cuda/streaming/provider.h"

#include <algorithm>

#include "backends/cuda/gemm/partial_sums.h"
#include "backends/cuda/operands.h"
#include "backends/cuda/recorder.h"
#include "backends/cuda/streaming/schedule.h"

extern "C" const unsigned char actuon_fatbin_streaming[];
extern "C" const unsigned char actuon_fatbin_streaming_int8[];

namespace actuon::cuda {
namespace {

constexpr std::int64_t kMostRows = 64;
constexpr std::size_t kCopyBytes = 16;

/// With a shorter depth there is nothing to stream, and other families waste less.
constexpr std::int64_t kLeastDepthBytes = 256;

/// Fewer weights arrive within one latency of memory, however they are divided.
constexpr std::int64_t kLeastTunedBytes = 64 << 10;

struct Variant {
  StreamingTile tile;
  const char* half_kernel;
  const char* float_kernel = nullptr;  ///< Weights of bytes have none.
};

constexpr Variant kVariants[] = {
    {kStreaming16x16, "actuon_streaming_16x16_half", "actuon_streaming_16x16_float"},
    {kStreaming16x64, "actuon_streaming_16x64_half", "actuon_streaming_16x64_float"},
    {kStreaming32x32, "actuon_streaming_32x32_half", "actuon_streaming_32x32_float"},
    {kStreaming32x64, "actuon_streaming_32x64_half", "actuon_streaming_32x64_float"},
    {kStreaming64x32, "actuon_streaming_64x32_half", "actuon_streaming_64x32_float"},
    {kStreaming64x64, "actuon_streaming_64x64_half", "actuon_streaming_64x64_float"},
    {kStreaming16x64OfBytes, "actuon_streaming_16x64_int8"},
    {kStreaming64x64OfBytes, "actuon_streaming_64x64_int8"},
    {kStreaming64x128OfBytes, "actuon_streaming_64x128_int8"}};

struct Choice {
  std::size_t variant = 0;
  std::int64_t parts = 1;
  bool operator==(const Choice&) const = default;
};

StreamingSchedule schedule_of(const Step& step, const Choice& choice) {
  return {extent_of(step), static_cast<std::int64_t>(size_of(step.inputs[0].type)),
          kVariants[choice.variant].tile, choice.parts};
}

/// Whether the axes after the first are row-major with no gaps.
bool has_dense_filters(View weight) {
  weight.shape[0] = 1;
  return weight.dense();
}

bool can_stream(const Step& step) {
  const bool convolution = std::holds_alternative<Convolution>(step.op);
  if (!convolution && !std::holds_alternative<Matmul>(step.op)) {
    return false;
  }
  const View& weight = step.inputs[1];
  const Extent extent = extent_of(step);
  const std::int64_t channels = weight.shape[weight.shape.rank - 1];
  const std::int64_t element_bytes = size_of(step.inputs[0].type);
  if (has_byte_weights(step) && element_bytes != 2) {
    return false;
  }
  // The kernels count the depth up to two stages past its end, and that must stay below 2^31.
  return extent.rows <= kMostRows && extent.depth <= kMaxElements / 2 &&
         extent.depth * element_bytes >= kLeastDepthBytes &&
         channels * size_of(weight.type) % kCopyBytes == 0 &&
         has_aligned_rows(step.inputs[0], kCopyBytes) && has_aligned_rows(weight, kCopyBytes) &&
         (!convolution || has_dense_filters(weight));
}

/// Calls `visit(choice)` for each tile that the rows more than half fill: with the whole depth,
/// and with the splits that give each multiprocessor at most one block, and at most two.
template <typename Visit>
void for_each_choice(const Problem& problem, Visit visit) {
  for (std::size_t variant = 0; variant < std::size(kVariants); ++variant) {
    const StreamingSchedule whole = schedule_of(problem.step, {variant});
    const bool wasteful =
        whole.tile.rows > kVariants[0].tile.rows && 2 * whole.extent.rows <= whole.tile.rows;
    if (wasteful || whole.tile.takes_bytes != has_byte_weights(problem.step) ||
        whole.shared_bytes() > problem.target.block_shared_bytes) {
      continue;
    }
    visit(Choice{variant});
    const std::int64_t most_parts = std::min(whole.stages() / 2, most_partial_sums(problem));
    std::int64_t previous = 1;
    for (const int turns : {1, 2}) {
      const std::int64_t parts =
          std::min(turns * problem.target.multiprocessors / whole.tiles(), most_parts);
      if (parts > previous) {
        visit(Choice{variant, parts});
        previous = parts;
      }
    }
  }
}

}  // namespace

Status StreamingProvider::list(const Problem& problem, Listing /*listing*/,
                               CandidateList& list) const {
  if (!can_stream(problem.step)) {
    return ok();
  }
  Choice best;
  std::int64_t least_cycles = INT64_MAX;
  for_each_choice(problem, [&](const Choice& choice) {
    const std::int64_t cycles = schedule_of(problem.step, choice).modelled_cycles(problem.target);
    if (cycles < least_cycles) {
      best = choice;
      least_cycles = cycles;
    }
  });
  for_each_choice(problem, [&](const Choice& choice) {
    const StreamingSchedule schedule = schedule_of(problem.step, choice);
    if (choice != best && schedule.weight_bytes() < kLeastTunedBytes) {
      return;
    }
    const Candidate candidate{.preferred = choice == best,
                              .tensor_cores = true,
                              .blocks = schedule.blocks(),
                              .choice = {choice.variant, static_cast<std::uint64_t>(choice.parts)}};
    const StreamingTile& tile = schedule.tile;
    const char* weights = tile.takes_bytes ? "-int8" : "";
    if (choice.parts == 1) {
      list.add(candidate, "%dx%d%s", tile.rows, tile.columns, weights);
    } else {
      list.add(candidate, "%dx%d%s-split%d", tile.rows, tile.columns, weights,
               static_cast<int>(choice.parts));
    }
  });
  return ok();
}

Status StreamingProvider::record(const Problem& problem, const Candidate& candidate,
                                 const Addresses& addresses, Recorder& recorder) const {
  const Step& step = problem.step;
  const Choice choice{candidate.choice[0], static_cast<std::int64_t>(candidate.choice[1])};
  const StreamingSchedule schedule = schedule_of(step, choice);
  const bool split = choice.parts > 1;
  StreamingArguments arguments{
      .gemm = gemm_arguments_of(step, addresses, schedule.tile.rows, schedule.tile.columns),
      .sums = split ? partial_sums_of(step, addresses, choice.parts) : PartialSums{},
      .parts = divisor_of(choice.parts),
      .part_stages = static_cast<uint32_t>(schedule.stages() / choice.parts),
      .longer_parts = static_cast<uint32_t>(schedule.stages() % choice.parts),
      // Where kernels do not overlap, that order would only delay the first stage.
      .early_weights = problem.is_constant(step.inputs[1]) && problem.target.architecture >= 90};
  if (std::holds_alternative<Matmul>(step.op)) {
    arguments.gemm.channels = divisor_of(schedule.extent.depth);
  }
  const Variant& variant = kVariants[choice.variant];
  const char* kernel = schedule.element_bytes == 2 ? variant.half_kernel : variant.float_kernel;
  const unsigned char* fatbin =
      variant.tile.takes_bytes ? actuon_fatbin_streaming_int8 : actuon_fatbin_streaming;
  ACTUON_TRY(recorder.launch(
      {{fatbin, kernel}, schedule.blocks(), kStreamingThreads, schedule.shared_bytes()},
      arguments));
  return split ? finish_partial_sums(step, arguments.sums, addresses, recorder) : ok();
}

}  // namespace actuon::cuda
