// Which seeds a property is checked on.
#pragma once

#include <functional>

namespace actuon::compiler {

/// Calls `check` with the seeds 1 to `count`, or with those of `ACTUON_SEEDS=FIRST[-LAST]`. Any
/// failure on the way names its seed.
void for_each_seed(unsigned count, const std::function<void(unsigned)>& check);

/// Whether at least `count` seeds are run. One seed cannot be expected to reach everything.
bool runs_at_least(unsigned count);

}  // namespace actuon::compiler
