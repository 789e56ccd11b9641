#pragma once

#include "actuon.h"
#include "platform/status.h"

namespace actuon {

/// Calls a function of the C API, whose last parameter is the error.
template <typename Function, typename... Arguments>
Status call(Function function, Arguments... arguments) {
  actuon_error error;
  const actuon_status status = function(arguments..., &error);
  return status == ACTUON_OK ? ok() : Status(static_cast<Code>(status), "%s", error.message);
}

}  // namespace actuon
