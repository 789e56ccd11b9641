#include "backends/cpu/operators/matrix.h"

namespace actuon::cpu {

Matrix::Matrix(const View& view, const Context& context) : data_(context.floats(view)) {
  if (view.present()) {
    const int last = view.shape.rank - 1;
    rows_ = Layout(view, 0, last);
    column_stride_ = view.shape[last] == 1 ? 1 : view.strides[last];
  }
}

void Matrix::copy_to(Rows<float> target, Range rows, Range columns, const Kernels& kernels) const {
  rows_.for_each_run(rows, [&](Index done, Layout::Run run) {
    kernels.read_rows(at(rows.first + done, columns.first),
                      {target.data + done * target.stride, target.stride}, run.count,
                      columns.count);
  });
}

Rows<const float> Matrix::fetch(Range rows, Range columns, float* scratch,
                                const Kernels& kernels) const {
  if (data_.type == DType::F32 && column_stride_ == 1 && even_rows(rows) == rows.count) {
    return {static_cast<const float*>(at(rows.first, columns.first).first.data), rows_.stride()};
  }
  copy_to({scratch, padded(columns.count)}, rows, columns, kernels);
  return {scratch, padded(columns.count)};
}

ResultWriter::ResultWriter(const Step& step, const Context& context)
    : kernels_(context.machine.kernels), output_(step.output, context) {
  if (const Epilogue* epilogue = epilogue_of(step.op)) {
    epilogue_ = *epilogue;
    bias_ = Matrix(step.inputs[Epilogue::kBias], context);
    gate_ = Matrix(step.inputs[Epilogue::kGate], context);
    residual_ = Matrix(step.inputs[Epilogue::kResidual], context);
  }
  if (const auto* matmul = std::get_if<Matmul>(&step.op)) {
    paired_ = matmul->paired;
  }
}

void ResultWriter::write(Rows<const float> values, Range rows, Range columns) const {
  if (paired_) {
    columns = {columns.first / 2, columns.count / 2};
  }
  while (rows.count > 0) {
    const Index count =
        std::min({output_.even_rows(rows), gate_.even_rows(rows), residual_.even_rows(rows)});
    kernels_.finish({.values = values,
                     .rows = count,
                     .columns = columns.count,
                     .epilogue = epilogue_,
                     .paired = paired_,
                     .bias = bias_.at(0, columns.first),
                     .gate = gate_.at(rows.first, columns.first),
                     .residual = residual_.at(rows.first, columns.first),
                     .output = output_.at(rows.first, columns.first)});
    values.data += count * values.stride;
    rows = {rows.first + count, rows.count - count};
  }
}

}  // namespace actuon::cpu
