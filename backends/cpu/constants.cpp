#include "backends/cpu/constants.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "backends/cpu/float_mode.h"
#include "backends/cpu/operators/operators.h"

namespace actuon::cpu {
namespace {

/// The operand that the step can take in panels from the start. It is in slot `kWeightSlot`.
std::optional<PanelOperand> weight_of(const Step& step, const Kernels& kernels) {
  if (const auto* matmul = std::get_if<Matmul>(&step.op)) {
    return weight_of(*matmul, step, kernels);
  }
  if (const auto* convolution = std::get_if<Convolution>(&step.op)) {
    return weight_of(*convolution, step, kernels);
  }
  return std::nullopt;
}

constexpr std::size_t kWeightSlot = Matmul::kRight;
static_assert(kWeightSlot == Convolution::kWeight);

}  // namespace

std::size_t ConstantPlan::scratch_bytes(const Program& program) {
  const std::size_t count = program.buffers().size();
  return 2 * Arena::bytes_for<bool>(count) + Arena::bytes_for<PanelShape>(count);
}

Result<ConstantPlan> ConstantPlan::make(const Program& program, const Kernels& kernels,
                                        Arena& scratch) {
  ConstantPlan plan(program.buffers(), kernels);
  const std::size_t count = program.buffers().size();
  ACTUON_ASSIGN(plan.packed_, scratch.allocate<bool>(count));
  ACTUON_ASSIGN(plan.shapes_, scratch.allocate<PanelShape>(count));
  ACTUON_ASSIGN(const std::span<bool> seen, scratch.allocate<bool>(count));
  for (const Method& method : program.methods()) {
    for (const Step& step : method.steps) {
      plan.note_uses(step, seen);
    }
  }
  return plan;
}

void ConstantPlan::note_uses(const Step& step, std::span<bool> seen) {
  const std::optional<PanelOperand> weight = weight_of(step, *kernels_);
  for (std::size_t slot = 0; slot < step.inputs.size(); ++slot) {
    if (!step.inputs[slot].present()) {
      continue;
    }
    const BufferId buffer = step.inputs[slot].buffer;
    if (slot != kWeightSlot || !weight || !weight->streams(buffers_[buffer])) {
      packed_[buffer] = false;
    } else if (seen[buffer]) {
      packed_[buffer] = packed_[buffer] && shapes_[buffer] == weight->shape;
    } else {
      packed_[buffer] = true;
      shapes_[buffer] = weight->shape;
    }
    seen[buffer] = true;
  }
}

std::size_t ConstantPlan::bytes_of(BufferId buffer) const {
  if (buffers_[buffer].kind != BufferKind::Constant) {
    return 0;
  }
  return packed_[buffer] ? shapes_[buffer].padded_elements() * size_of(buffers_[buffer].type)
                         : buffers_[buffer].bytes();
}

Index ConstantPlan::panel_floats(BufferId buffer) const {
  return padded(shapes_[buffer].panels()[0].count * shapes_[buffer].depth);
}

std::size_t ConstantPlan::stored_bytes() const {
  std::size_t bytes = 0;
  for (BufferId buffer = 0; buffer < buffers_.size(); ++buffer) {
    bytes += Arena::bytes_for(bytes_of(buffer));
  }
  return bytes;
}

std::size_t ConstantPlan::staging_bytes() const {
  Index floats = 0;
  for (BufferId buffer = 0; buffer < buffers_.size(); ++buffer) {
    if (packed_[buffer]) {
      // A panel as it comes, and a 16-bit one also as it is transposed.
      const Index copies = size_of(buffers_[buffer].type) == 2 ? 2 : 1;
      floats = std::max(floats, copies * panel_floats(buffer));
    }
  }
  return Arena::bytes_for<float>(floats);
}

Status ConstantPlan::read(WeightSource& weights, std::span<std::byte*> places, Arena& arena,
                          Arena scratch) const {
  ACTUON_ASSIGN(const std::span<std::byte> staging, scratch.allocate_bytes(staging_bytes()));
  for (BufferId buffer = 0; buffer < buffers_.size(); ++buffer) {
    if (buffers_[buffer].kind != BufferKind::Constant) {
      continue;
    }
    ACTUON_ASSIGN(const std::span<std::byte> place, arena.allocate_bytes(bytes_of(buffer)));
    places[buffer] = place.data();
    if (packed_[buffer]) {
      ACTUON_TRY(read_panels(weights, buffer, {place.data(), buffers_[buffer].type},
                             reinterpret_cast<float*>(staging.data())));
    } else {
      ACTUON_TRY(weights.read(buffer, place));
    }
  }
  return ok();
}

Status ConstantPlan::read_panels(WeightSource& weights, BufferId buffer, Floats target,
                                 float* staging) const {
  const StandardFloatMode mode;
  const PanelShape& shape = shapes_[buffer];
  const std::size_t size = size_of(target.type);
  for (Index matrix = 0; matrix < shape.matrices; ++matrix) {
    for (Index index = 0; index < shape.panels().count(); ++index) {
      const Range panel = shape.panels()[index];
      const Index count = panel.count * shape.depth;
      ACTUON_TRY(weights.read(buffer, {reinterpret_cast<std::byte*>(staging), count * size}));
      const Strided columns{{staging, target.type}, shape.depth, 1};
      const Floats place = target + shape.offset_of(matrix, panel.first);
      if (shape.is_grouped()) {
        copy_into_groups(columns, {0, panel.count}, {0, shape.depth}, place, panel.count);
      } else if (target.type == DType::U8) {
        transpose_bytes(columns, {place.bytes(), panel.count}, panel.count, shape.depth);
      } else if (target.type == DType::F32) {
        kernels_->transpose(columns, {static_cast<float*>(place.data), panel.count}, panel.count,
                            shape.depth);
      } else {
        float* wide = staging + panel_floats(buffer);
        kernels_->transpose(columns, {wide, panel.count}, panel.count, shape.depth);
        kernels_->write_row(wide, place, 1, count);
      }
    }
  }
  std::memset((target + shape.stored_elements()).data, 0,
              (shape.padded_elements() - shape.stored_elements()) * size);
  return ok();
}

}  // namespace actuon::cpu
