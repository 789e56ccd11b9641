// Tensors as matrices whose columns are the last axis and whose rows are all the others.
#pragma once

#include "backends/cpu/context.h"
#include "backends/cpu/layout.h"

namespace actuon::cpu {

class Matrix {
 public:
  Matrix() = default;
  /// `view` may be absent.
  Matrix(const View& view, const Context& context);

  bool present() const { return data_.data != nullptr; }

  /// How many of `rows` lie evenly apart, from the first on. All of them, if it is absent.
  Index even_rows(Range rows) const {
    return present() ? std::min(rows.count, rows_.run_at(rows.first).count) : rows.count;
  }

  /// The part from `row` and `column` on, which holds as far as `even_rows` says.
  Strided at(Index row, Index column) const {
    if (!present()) {
      return {};
    }
    return {data_ + (rows_.offset_of(row) + column * column_stride_), rows_.stride(),
            column_stride_};
  }

  void copy_to(Rows<float> target, Range rows, Range columns, const Kernels& kernels) const;

  /// A block as rows of adjacent float32: in place if it lies so, and else copied to `scratch`,
  /// which has `rows.count * padded(columns.count)` floats.
  Rows<const float> fetch(Range rows, Range columns, float* scratch, const Kernels& kernels) const;

 private:
  Floats data_;
  Layout rows_;
  Index column_stride_ = 0;
};

/// Stores a step's results in its output, through its epilogue if it has one.
class ResultWriter {
 public:
  ResultWriter(const Step& step, const Context& context);

  /// The rows of `values` are read in whole vectors. For a matmul with its columns in pairs,
  /// `columns` counts both sums of each, and the rows are read two vectors at a time.
  void write(Rows<const float> values, Range rows, Range columns) const;

 private:
  const Kernels& kernels_;
  Epilogue epilogue_;
  bool paired_ = false;
  Matrix bias_;
  Matrix gate_;
  Matrix residual_;
  Matrix output_;
};

}  // namespace actuon::cpu
