// Real-time chunking's part of the C API: a call's guidance, and the control loop's options.
#pragma once

#include <actuon.h>

#include "core/bundle/contents.h"
#include "core/runtime/control.h"

namespace actuon {

/// Checks a caller's guidance, which may be null, against the signature.
Result<actuon_guidance> check_guidance(const actuon_guidance* theirs, const Signature& signature);

/// Sets `settings.guides` and `settings.guidance`.
Status read_guidance_options(const actuon_control& control, const Signature& signature,
                             ControlSettings& settings);

}  // namespace actuon
