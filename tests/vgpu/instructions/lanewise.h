// Turns a function of one lane's values into a handler that runs a whole warp.

#pragma once

#include <type_traits>
#include <utility>

#include "tests/vgpu/instructions/table.h"
#include "tests/vgpu/machine/warp.h"
#include "tests/vgpu/ptx/decoder.h"

namespace actuon::vgpu {

#if defined(__x86_64__)
template <Handler handler>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(Warp& warp, const Instruction& instruction,
                                                         LaneMask lanes) {
  handler(warp, instruction, lanes);
}
#endif

/// `handler`, compiled for the widest vectors that this processor has.
template <Handler handler>
Handler vectorized() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return with_avx2<handler>;
  }
#endif
  return handler;
}

/// How a register holds a `T`.
template <typename T>
using Stored = std::conditional_t<(sizeof(T) < 4), std::uint32_t, T>;

template <auto function>
struct Lanewise;

template <typename Result, typename... Inputs, Result (*function)(Inputs...)>
struct Lanewise<function> {
  static constexpr int kInputCount = sizeof...(Inputs);

  static void execute(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    apply(warp, instruction.operands.data(), lanes, std::index_sequence_for<Inputs...>{});
  }

  // Inactive lanes compute on junk too, so `function` must be harmless for any input.
  template <std::size_t... index>
  static void apply(Warp& warp, const Operand* operands, LaneMask lanes,
                    std::index_sequence<index...> /*inputs*/) {
    const bool whole = lanes == kAllLanes && (warp.undefined(operands[1 + index]) | ...) == 0;
    const void* inputs[] = {warp.values<Stored<Inputs>>(operands[1 + index])...};
    auto* results = warp.values<Stored<Result>>(whole ? operands[0] : kScratchResult);
    ACTUON_INDEPENDENT_LANES
    for (int lane = 0; lane < kWarpSize; ++lane) {
      results[lane] =
          function(static_cast<Inputs>(static_cast<const Stored<Inputs>*>(inputs[index])[lane])...);
    }
    if (whole) [[likely]] {
      warp.mark(operands[0], kAllLanes, 0);
    } else {
      warp.deliver_scratch_result(operands[0], lanes);
    }
  }
};

/// The handler that sets operand 0 to `function` of the operands after it.
template <auto function>
Handler lanewise() {
  return vectorized<Lanewise<function>::execute>();
}

/// `Operation<T>::apply` for the unsigned `T` as wide as `type`.
template <template <typename> typename Operation>
Handler by_width(Type type) {
  switch (type.bytes) {
    case 2:
      return lanewise<Operation<std::uint16_t>::apply>();
    case 4:
      return lanewise<Operation<std::uint32_t>::apply>();
    case 8:
      return lanewise<Operation<std::uint64_t>::apply>();
    default:
      return nullptr;
  }
}

template <template <typename> typename Operation>
struct AsSigned {
  template <typename T>
  using Of = Operation<std::make_signed_t<T>>;
};

/// `Operation<T>::apply` for the `T` with the width and the signedness of `type`.
template <template <typename> typename Operation>
Handler by_integer_type(Type type) {
  return type.kind == Kind::Signed ? by_width<AsSigned<Operation>::template Of>(type)
                                   : by_width<Operation>(type);
}

/// Takes the type, and operands that all have it.
template <template <typename> typename Operation>
Type take_uniform_operands(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.output_and_inputs(type, Lanewise<Operation<std::uint32_t>::apply>::kInputCount);
  return type;
}

/// Decodes an opcode without modifiers for which signedness makes no difference.
template <template <typename> typename Operation>
Handler decode_by_width(Decoder& decoder) {
  return by_width<Operation>(take_uniform_operands<Operation>(decoder));
}

template <template <typename> typename Operation>
Handler decode_by_integer_type(Decoder& decoder) {
  return by_integer_type<Operation>(take_uniform_operands<Operation>(decoder));
}

}  // namespace actuon::vgpu
