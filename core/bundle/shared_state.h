#pragma once

#include <cstddef>

#include "core/bundle/contents.h"
#include "core/memory/arena.h"

namespace actuon {

/// Refuses a schedule under which a buffer that a prompt's method touches carries values from one
/// chunk to a later one. Replay runs that method again, and counts on it to restore all that such
/// a buffer holds. `schedule` has been verified. Gives the bytes that it used of `scratch`.
Result<std::size_t> verify_shared_state(const Schedule& schedule, const Program& program,
                                        Arena scratch);

}  // namespace actuon
