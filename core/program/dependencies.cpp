#include "core/program/dependencies.h"

#include <algorithm>

namespace actuon {
namespace {

constexpr std::uint32_t kNone = 0xffffffff;

/// A link in the list of a buffer's readers.
struct Read {
  std::uint32_t step = kNone;
  std::uint32_t previous = kNone;
};

struct BufferHistory {
  std::uint32_t writer = kNone;
  std::uint32_t last_read = kNone;  ///< Since that write.
};

std::size_t count_slots(const Method& method) {
  std::size_t slots = 0;
  for (const Step& step : method.steps) {
    slots += step.inputs.size();
  }
  return slots;
}

/// Each read makes at most one edge from a writer and one to a writer; each write one more.
std::size_t most_edges(const Method& method) {
  return 2 * count_slots(method) + method.steps.size();
}

}  // namespace

Result<Dependencies> Dependencies::find(const Program& program, MethodId method_id, Arena& arena) {
  const Method& method = program.methods()[method_id];
  Dependencies found;
  ACTUON_ASSIGN(found.starts_, arena.allocate<std::uint32_t>(method.steps.size() + 1));
  ACTUON_ASSIGN(found.edges_, arena.allocate<std::uint32_t>(most_edges(method)));
  Arena scratch = arena;
  ACTUON_ASSIGN(const auto histories, scratch.allocate<BufferHistory>(program.buffers().size()));
  ACTUON_ASSIGN(const auto reads, scratch.allocate<Read>(count_slots(method)));

  std::uint32_t read_count = 0;
  for (std::uint32_t index = 0; index < method.steps.size(); ++index) {
    const Step& step = method.steps[index];
    std::uint32_t* const first = found.edges_.data() + found.starts_[index];
    std::uint32_t* last = first;
    const auto wait_for = [&last](std::uint32_t earlier) {
      if (earlier != kNone) {
        *last++ = earlier;
      }
    };

    for (const View& input : step.inputs) {
      if (input.present()) {
        BufferHistory& history = histories[input.buffer];
        wait_for(history.writer);
        reads[read_count] = {index, history.last_read};
        history.last_read = read_count++;
      }
    }
    BufferHistory& history = histories[step.output.buffer];
    wait_for(history.writer);
    for (std::uint32_t read = history.last_read; read != kNone; read = reads[read].previous) {
      wait_for(reads[read].step);
    }
    history = {index, kNone};

    std::sort(first, last);
    found.starts_[index + 1] = std::unique(first, last) - found.edges_.data();
  }
  return found;
}

std::size_t Dependencies::bytes_for(const Program& program) {
  std::size_t most = 0;
  for (const Method& method : program.methods()) {
    most = std::max(most, Arena::bytes_for<std::uint32_t>(method.steps.size() + 1) +
                              Arena::bytes_for<std::uint32_t>(most_edges(method)) +
                              Arena::bytes_for<Read>(count_slots(method)));
  }
  return most + Arena::bytes_for<BufferHistory>(program.buffers().size());
}

}  // namespace actuon
