#include "backends/cuda/libraries.h"

#include "backends/cuda/gemm/partial_sums.h"
#include "backends/cuda/layout.h"

namespace actuon::cuda {
namespace {

pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;

}  // namespace

LibraryTurn::LibraryTurn() {
  pthread_mutex_lock(&turn_lock);
}

LibraryTurn::~LibraryTurn() {
  pthread_mutex_unlock(&turn_lock);
}

LibraryTask LibraryTask::whole(const Problem& problem) {
  return {problem, 0};
}

std::optional<LibraryTask> LibraryTask::sums(const Problem& problem) {
  // `PartialSums` are dense, with the output's axes, only for whole sectors, a single group and
  // no pairs.
  constexpr std::int64_t kSectorFloats = 8;
  const Step& step = problem.step;
  const auto* convolution = std::get_if<Convolution>(&step.op);
  const bool dense = convolution != nullptr
                         ? convolution->groups == 1
                         : std::holds_alternative<Matmul>(step.op) && !is_paired(step);
  const std::size_t bytes = align_up(element_count(step.output.shape) * sizeof(float), kAlignment);
  if (!dense || extent_of(step).columns % kSectorFloats != 0 || bytes > problem.workspace_bytes) {
    return std::nullopt;
  }
  return LibraryTask(problem, bytes);
}

View LibraryTask::input(int slot) const {
  return is_whole() || slot < Epilogue::kBias ? problem_.input(slot) : View{};
}

Epilogue LibraryTask::epilogue() const {
  return is_whole() ? *epilogue_of(problem_.step.op) : Epilogue{};
}

View LibraryTask::output() const {
  const View& output = problem_.step.output;
  return is_whole() ? output : dense_view(kNoBuffer, DType::F32, output.shape);
}

void* LibraryTask::output_address(const Addresses& addresses) const {
  return is_whole() ? addresses.of(problem_.step.output) : addresses.workspace();
}

void* LibraryTask::workspace_address(const Addresses& addresses) const {
  return workspace_bytes() > 0 ? static_cast<std::byte*>(addresses.workspace()) + sums_bytes_
                               : nullptr;
}

Status LibraryTask::finish(const Addresses& addresses, Recorder& recorder) const {
  const Step& step = problem_.step;
  return is_whole()
             ? ok()
             : finish_partial_sums(step, partial_sums_of(step, addresses, 1), addresses, recorder);
}

}  // namespace actuon::cuda
