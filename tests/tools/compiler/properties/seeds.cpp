#include "tests/tools/compiler/properties/seeds.h"

#include <doctest/doctest.h>

#include <charconv>
#include <cstdlib>
#include <string>

namespace actuon::compiler {
namespace {

struct Range {
  unsigned first = 1;
  unsigned last = 0;
};

Range range_of(unsigned count) {
  const char* variable = std::getenv("ACTUON_SEEDS");
  if (variable == nullptr) {
    return {1, count};
  }
  const std::string text = variable;
  const char* const end = text.data() + text.size();
  Range range;
  std::from_chars_result read = std::from_chars(text.data(), end, range.first);
  range.last = range.first;
  if (read.ec == std::errc() && read.ptr != end && *read.ptr == '-') {
    read = std::from_chars(read.ptr + 1, end, range.last);
  }
  const bool valid = read.ec == std::errc() && read.ptr == end && range.first <= range.last;
  REQUIRE_MESSAGE(valid, "ACTUON_SEEDS: expected FIRST or FIRST-LAST, got ", text);
  return range;
}

}  // namespace

void for_each_seed(unsigned count, const std::function<void(unsigned)>& check) {
  const Range range = range_of(count);
  for (std::size_t seed = range.first; seed <= range.last; ++seed) {
    INFO("ACTUON_SEEDS=", seed);
    check(static_cast<unsigned>(seed));
  }
}

bool runs_at_least(unsigned count) {
  const Range range = range_of(count);
  const bool enough = range.last - range.first >= count - 1;
  if (!enough) {
    MESSAGE("skipped: with under ", count, " seeds, the check of what they reach between them");
  }
  return enough;
}

}  // namespace actuon::compiler
