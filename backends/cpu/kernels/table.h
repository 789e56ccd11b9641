#pragma once

#include "backends/cpu/kernels/copies.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/finish.h"
#include "backends/cpu/kernels/line_winograd.h"
#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/random.h"
#include "backends/cpu/kernels/reductions.h"
#include "backends/cpu/kernels/scores.h"
#include "backends/cpu/kernels/statistics.h"
#include "backends/cpu/kernels/winograd.h"

namespace actuon::cpu {
namespace {

/// The kernels as compiled for the including file's instruction set.
constexpr Kernels make_kernels(const char* name, const Bf16Products* bf16 = nullptr) {
  return {.name = name,
          .panel_columns = kPanelVectors * kLanes,
          .bf16 = bf16,
          .multiply = multiply,
          .finish = finish,
          .pool = pool,
          .read_rows = read_rows,
          .write_row = write_row,
          .read_runs = read_runs,
          .write_runs = write_runs,
          .dequantise = dequantise,
          .transpose = transpose,
          .measure_group = measure_group,
          .standardise = standardise,
          .reduce_lines = reduce_lines,
          .draw = draw,
          .transform_patch = transform_patch,
          .transform_weights = transform_weights,
          .transform_sums = transform_sums,
          .transform_line_patch = transform_line_patch,
          .multiply_line = multiply_line,
          .transform_line_sums = transform_line_sums,
          .normalise = normalise,
          .softmax = softmax,
          .weigh_scores = weigh_scores,
          .divide_rows = divide_rows,
          .evaluate = evaluate,
          .add_weighted = add_weighted};
}

}  // namespace
}  // namespace actuon::cpu
