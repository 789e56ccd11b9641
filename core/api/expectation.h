#pragma once

#include <actuon.h>

#include "core/bundle/bundle.h"

namespace actuon {

/// `CheckFailed`, naming the difference, unless the bundle is what the firmware expects.
Status check_expectation(const actuon_expectation& theirs, const Bundle& bundle);

}  // namespace actuon
