#include "tests/tools/compiler/scaling/work_counter.h"

namespace actuon::compiler {
namespace {

std::uint64_t blocks = 0;

}  // namespace

/// What `-fsanitize-coverage=trace-pc` calls.
extern "C" void __sanitizer_cov_trace_pc() {
  ++blocks;
}

std::uint64_t blocks_run() {
  return blocks;
}

}  // namespace actuon::compiler
