#include "core/recorder/imposing_executor.h"

#include <utility>

namespace actuon {

Status ImposingExecutor::run(MethodId /*method*/) {
  const std::optional<RecordedStart> start = std::exchange(start_, std::nullopt);
  const Status status = start ? compute(*start) : ok();
  // The policy above finds that for itself, in the chunk that it reads.
  return status.code() == Code::NonFiniteAction ? ok() : status;
}

Status ImposingExecutor::compute(const RecordedStart& start) {
  const std::span<const Input> inputs = bundle_.signature.inputs;
  std::span<const std::byte> windows = start.windows;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const std::size_t bytes = inputs[index].history * inputs[index].tick_bytes();
    ACTUON_TRY(predictor_.write(index, dense_rows(windows.first(bytes))));
    windows = windows.subspan(bytes);
  }
  ChunkState& state = predictor_.state();
  state.reset(start.seed);  // For the zeros that an empty `carried` stands for.
  state.restore(start.seed, start.number, start.carried);
  return predictor_.predict({start.supplied, start.task, start.guidance}).status();
}

}  // namespace actuon
