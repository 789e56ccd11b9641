#include <doctest/doctest.h>

#include "tests/backends/cpu/cases.h"
#include "tests/backends/cpu/instruction_sets.h"

namespace actuon::cpu {
namespace {

void check_at_each_thread_count(const std::vector<conformance::Case>& cases) {
  for (const NamedBackend& named : runnable_backends()) {
    for (const conformance::Case& test : cases) {
      INFO(named.name, ", ", test.name);
      const conformance::Outcome alone = run_case(test, *named.backend, {.threads = 1});
      CHECK_MESSAGE(alone.passed(), alone.failure);
      for (const int threads : {2, 5}) {
        CAPTURE(threads);
        const conformance::Outcome shared = run_case(test, *named.backend, {.threads = threads});
        CHECK_MESSAGE(shared.passed(), shared.failure);
        const bool same_bits = shared.output_bytes == alone.output_bytes;
        CHECK(same_bits);
      }
    }
  }
}

TEST_CASE("the standard cases match the reference, with the same bits at any thread count") {
  check_at_each_thread_count(conformance::standard_cases());
}

TEST_CASE("each path matches the reference, with the same bits at any thread count") {
  check_at_each_thread_count(path_cases());
}

}  // namespace
}  // namespace actuon::cpu
