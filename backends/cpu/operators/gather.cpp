#include <algorithm>
#include <bit>

#include "backends/cpu/operators/elements.h"
#include "backends/cpu/operators/operators.h"

namespace actuon::cpu {
namespace {

template <typename Bits>
struct GatherJob {
  Lines<Bits> data;
  Lines<std::int32_t> indices;
  Lines<Bits> output;
  Bits missing;  ///< What an index out of range gives.
  Index length;
  Index count;
  Index inner_size;
  Blocks rows;

  void run(Index task, float* /*scratch*/) const {
    for (Index row = rows[task].first; row < rows[task].end(); ++row) {
      gather_row(row / count, row % count);
    }
  }

  bool is_valid(Index place) const { return place >= 0 && place < length; }

  void gather_row(Index outer, Index number) const {
    const bool moves_rows =
        indices.inner_stride() == 0 && data.inner_stride() == 1 && output.inner_stride() == 1;
    if (const Index place = indices.at(outer, number, 0); moves_rows && is_valid(place)) {
      std::copy_n(&data.at(outer, place, 0), inner_size, &output.at(outer, number, 0));
      return;
    }
    for (Index inner = 0; inner < inner_size; ++inner) {
      const Index place = indices.at(outer, number, inner);
      output.at(outer, number, inner) = is_valid(place) ? data.at(outer, place, inner) : missing;
    }
  }
};

template <typename Bits>
Status gather(Bits missing, const Step& step, const Context& context) {
  const Dims& shape = step.output.shape;
  const GatherJob<Bits> job{.data = {step.inputs[Gather::kData], context},
                            .indices = {step.inputs[Gather::kIndices], context},
                            .output = {step.output, context},
                            .missing = missing,
                            .length = step.inputs[Gather::kData].shape[1],
                            .count = shape[1],
                            .inner_size = shape[2],
                            .rows = row_tasks(shape[0] * shape[1], shape[2])};
  return context.pool.run(job, job.rows.count());
}

}  // namespace

ScratchNeeds scratch_needs(const Gather& /*op*/, const Step& /*step*/, const Machine& /*machine*/) {
  return {};
}

Status run(const Gather& /*op*/, const Step& step, const Context& context) {
  if (step.output.type == DType::I32) {
    return gather(std::bit_cast<std::uint32_t>(kNotAnInteger), step, context);
  }
  if (step.output.type == DType::U8) {
    return gather(std::uint8_t{0}, step, context);
  }
  return step.output.type == DType::F32 ? gather(nan_bits<std::uint32_t>(), step, context)
                                        : gather(nan_bits<std::uint16_t>(), step, context);
}

}  // namespace actuon::cpu
