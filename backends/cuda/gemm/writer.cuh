// From a block's sums, through the epilogue, to global memory.
//
// The sums pass through shared memory, so that a thread gets the same two quads of several rows,
// and a warp's accesses are whole lines. It takes the rows in batches, and a batch's residual is on
// its way while the batch before is finished.
#pragma once

#include "backends/cuda/gemm/readers.cuh"
#include "backends/cuda/kernels/arithmetic.cuh"

namespace actuon::cuda::gemm {

// The largest tiles have no register to spare in their main loop. These read the indices anew, so
// that the compiler keeps nothing that follows from them until the epilogue.

ACTUON_DEVICE uint32_t fresh_block_index() {
  uint32_t index;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(index));
  return index;
}

ACTUON_DEVICE uint32_t fresh_thread_index() {
  uint32_t index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index;
}

/// Like `maximum`, in one instruction.
ACTUON_DEVICE Quad at_least(const Quad& quad, float floor) {
  return each(
      [&](float value) {
        asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(floor));
        return value;
      },
      quad);
}

/// Every operand of the destination is packed, and is float32 or of `kType`. The last activation is
/// ReLU or none. So are the scales packed. Paired sums have no residual and no last activation.
template <DType kType, Tile kTile>
class Writer {
 public:
  ACTUON_DEVICE Writer(const Arguments& arguments, const Origin& origin, char* shared)
      : product_(arguments.product),
        destination_(product_.destination),
        origin_(origin),
        shared_(shared),
        in_octets_(kType != DType::F32 && arguments.destination_in_octets) {}

  /// For a block that will `prepare` only at its end. Bias and scales are rarely in any cache.
  ACTUON_DEVICE void prefetch_vectors() const {
    const uint32_t column = origin_.column + threadIdx.x % kThreadsAcross * 2 * kQuad;
    if (column < product_.columns) {
      prefetch(destination_.bias, {{{origin_.plane}}, column});
      if constexpr (kTile.takes_bytes()) {
        prefetch(product_.scales, {{}, column});
      }
    }
  }

  /// Starts the first loads, which `write` needs.
  ACTUON_DEVICE void prepare() {
    thread_ = fresh_thread_index();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (destination_.bias.data != nullptr && has_column(half)) {
        bias_[half] = *reinterpret_cast<const Quad*>(element_at(
            destination_.bias,
            offset_of(destination_.bias, {{origin_.plane}}) + origin_.column + column_of(half)));
      }
      if (kTile.takes_bytes() && product_.scales.data != nullptr && has_column(half)) {
        scales_[half] = *reinterpret_cast<const Quad*>(
            element_at(product_.scales, origin_.column + column_of(half)));
      }
    }
    fetch(destination_.residual, 0, residual_);
  }

  /// A barrier lies between this and `write`.
  ACTUON_DEVICE void deposit(uint32_t row, uint32_t column, float first, float second) const {
    struct alignas(2 * sizeof(float)) Pair {
      float first;
      float second;
    };
    *reinterpret_cast<Pair*>(sum_at(row, column)) = {first, second};
  }

  ACTUON_DEVICE void write() {
    const Epilogue& epilogue = destination_.epilogue;
    float first_floor = floor_of(epilogue.first);
    if (epilogue.first > Activation::Relu || destination_.gate.data != nullptr || product_.paired) {
      activate_and_gate();
      if (product_.paired) {
        store_pairs();
        return;
      }
      scales_[0] = scales_[1] = quad_of(1);
      bias_[0] = bias_[1] = quad_of(0);
      first_floor = -kInfinity;
    }
#pragma unroll 1
    for (int first = 0; first < kCount; first += kBatch) {
      Batch batch;
      for_each_quad([&](int index, int half) {
        batch[index][half] = at_least(
            scaled(own_sums(first + index, half), scales_[half]) + bias_[half], first_floor);
      });
      if (destination_.residual.data != nullptr) {
        combine(destination_.residual, residual_, [&](int index, int half, const Quad& residual) {
          batch[index][half] = batch[index][half] + residual;
        });
        if (first + kBatch < kCount) {
          fetch(destination_.residual, first + kBatch, residual_);
        }
      }
      if (epilogue.last == Activation::Relu) {
        for_each_quad(
            [&](int index, int half) { batch[index][half] = at_least(batch[index][half], 0); });
      }
      store(first, batch);
    }
  }

 private:
  static constexpr int kThreadsAcross = kTile.columns / (2 * kQuad);
  static constexpr int kSpacing = kTile.threads() / kThreadsAcross;
  static constexpr int kCount = kTile.rows / kSpacing;
  static constexpr int kBatch = kCount / divide_up(kCount, 4);
  static_assert(kCount % kBatch == 0);

  using Batch = Quad[kBatch][2];
  /// A batch of an operand, as it was loaded. All of a 16-bit row is in its first four words.
  using Pending = Words[kBatch][2];

  template <typename Function>
  static ACTUON_DEVICE void for_each_quad(Function function) {
#pragma unroll
    for (int quad = 0; quad < 2 * kBatch; ++quad) {
      function(quad / 2, quad % 2);
    }
  }

  static ACTUON_DEVICE float floor_of(Activation activation) {
    return activation == Activation::Relu ? 0 : -kInfinity;
  }

  static ACTUON_DEVICE bool is_narrow(const Operand& operand) {
    return kType != DType::F32 && operand.type != DType::F32;
  }

  static ACTUON_DEVICE Quad scaled(const Quad& sums, const Quad& scales) {
    return kTile.takes_bytes() ? sums * scales : sums;
  }

  /// For an index that is not a constant, which would move the quads to local memory.
  static ACTUON_DEVICE Quad either(const Quad (&quads)[2], int half) {
    return each([=](float low, float high) { return half == 0 ? low : high; }, quads[0], quads[1]);
  }

  ACTUON_DEVICE uint32_t row_of(int index) const {
    return thread_ / kThreadsAcross + index * kSpacing;
  }

  /// Neighbouring threads take neighbouring 16 bytes: two quads each of 16 bits, or else one. Pairs
  /// need two neighbouring quads as well.
  ACTUON_DEVICE uint32_t column_of(int half) const {
    const uint32_t across = thread_ % kThreadsAcross;
    return in_octets_ || product_.paired ? (2 * across + half) * kQuad
                                         : (across + half * kThreadsAcross) * kQuad;
  }

  ACTUON_DEVICE bool has_column(int half) const {
    return origin_.column + column_of(half) < product_.columns;
  }

  /// Calls `visit(narrow, index, half, address)` for each access of a batch that lies within the
  /// operand. Each width has its own code, in which `narrow` is a constant.
  template <typename Visit>
  ACTUON_DEVICE void for_each_access(const Operand& operand, int first, Visit visit) const {
    const uint32_t row = origin_.row + row_of(first);
    const uint32_t start = offset_of(operand, {{origin_.plane, row}}) + origin_.column;
    const auto visit_all = [&](bool narrow) {
      for_each_quad([&](int index, int half) {
        const uint32_t offset = start + index * kSpacing * operand.strides[1] + column_of(half);
        void* address = narrow ? static_cast<void*>(element_at<std::uint16_t>(operand, offset))
                               : element_at(operand, offset);
        if ((half == 0 || !narrow) && has_column(half) && row + index * kSpacing < product_.rows) {
          visit(narrow, index, half, static_cast<Words*>(address));
        }
      });
    };
    is_narrow(operand) ? visit_all(true) : visit_all(false);
  }

  /// Every other run of eight quads has its pairs swapped, so that eight threads that read every
  /// second quad cover all banks.
  ACTUON_DEVICE float* sum_at(uint32_t row, uint32_t column) const {
    return reinterpret_cast<float*>(shared_ + row * kTile.sums_row_bytes()) +
           (column ^ column / (8 * kQuad) % 2 * kQuad);
  }

  ACTUON_DEVICE Quad& own_sums(int index, int half) const {
    return *reinterpret_cast<Quad*>(sum_at(row_of(index), column_of(half)));
  }

  /// Nothing here uses what it loads, so nothing waits.
  ACTUON_DEVICE void fetch(const Operand& operand, int first, Pending& pending) const {
    if (operand.data != nullptr) {
      for_each_access(operand, first, [&](bool, int index, int half, const Words* address) {
        pending[index][half] = *address;
      });
    }
  }

  /// Calls `use(index, half, quad)` with each quad that was fetched.
  template <typename Use>
  static ACTUON_DEVICE void combine(const Operand& operand, const Pending& pending, Use use) {
    if (is_narrow(operand)) {
      for_each_quad([&](int index, int half) {
        const Words& octet = pending[index][0];
        use(index, half, widen(kType, Words{{octet[2 * half], octet[2 * half + 1]}}));
      });
    } else {
      for_each_quad(
          [&](int index, int half) { use(index, half, widen(DType::F32, pending[index][half])); });
    }
  }

  /// The costly part of an epilogue, in place. It has a pass of its own to keep its code short.
  /// The results of a thread's four pairs take the place of its first quad.
  ACTUON_DEVICE void activate_and_gate() const {
    Pending gate = {};
#pragma unroll 1
    for (int first = 0; first < kCount; first += kBatch) {
      fetch(destination_.gate, first, gate);
#pragma unroll 1
      for (int quad = 0; quad < 2 * kBatch; quad += product_.paired ? 2 : 1) {
        Quad& sums = own_sums(first + quad / 2, quad % 2);
        Quad values = scaled(sums, either(scales_, quad % 2)) + either(bias_, quad % 2);
        Quad partners = quad_of(1);
        if (product_.paired) {
          const Quad high = scaled(own_sums(first + quad / 2, 1), scales_[1]);
          partners = members_of_pairs(values, high, 1);
          values = members_of_pairs(values, high, 0);
        }
        sums = activate(destination_.epilogue.first, values) * partners;
      }
      if (destination_.gate.data != nullptr) {
        combine(destination_.gate, gate, [&](int index, int half, const Quad& factor) {
          Quad& sums = own_sums(first + index, half);
          sums = sums * factor;
        });
      }
    }
  }

  ACTUON_DEVICE void store(int first, const Batch& batch) const {
    for_each_access(destination_.output, first,
                    [&](bool narrow, int index, int half, Words* address) {
                      *address = narrow ? narrowed(batch[index]) : bits_of(batch[index][half]);
                    });
  }

  ACTUON_DEVICE void store_pairs() const {
    const Operand& output = destination_.output;
#pragma unroll 1
    for (int index = 0; index < kCount; ++index) {
      const uint32_t row = origin_.row + row_of(index);
      if (!has_column(0) || row >= product_.rows) {
        break;
      }
      const uint32_t offset =
          offset_of(output, {{origin_.plane, row}}) + (origin_.column + column_of(0)) / 2;
      const Quad quad = own_sums(index, 0);
      if (is_narrow(output)) {
        *reinterpret_cast<std::uint64_t*>(element_at<std::uint16_t>(output, offset)) =
            narrow_pair(kType, quad[0], quad[1]) |
            std::uint64_t{narrow_pair(kType, quad[2], quad[3])} << 32;
      } else {
        *reinterpret_cast<Quad*>(element_at(output, offset)) = quad;
      }
    }
  }

  static ACTUON_DEVICE Words narrowed(const Quad (&octet)[2]) {
    const auto& [low, high] = octet;
    return {{narrow_pair(kType, low[0], low[1]), narrow_pair(kType, low[2], low[3]),
             narrow_pair(kType, high[0], high[1]), narrow_pair(kType, high[2], high[3])}};
  }

  const GemmArguments& product_;
  const Destination& destination_;
  const Origin& origin_;
  char* shared_;
  bool in_octets_;
  uint32_t thread_ = 0;  ///< From `prepare` on.
  Quad scales_[2] = {quad_of(1), quad_of(1)};
  Quad bias_[2] = {};
  Pending residual_ = {};
};

}  // namespace actuon::cuda::gemm
