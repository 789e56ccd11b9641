// Assertions that show a status's message.
#pragma once

#include <doctest/doctest.h>

#include <string>

#include "tools/compiler/compiler.h"

namespace actuon::compiler {

inline bool check_ok(const Status& status) {
  CHECK_MESSAGE(status.ok(), std::string(status.message()));
  return status.ok();
}

inline Lowered must_compile(Traced traced) {
  Result<Compiled> compiled = compile(std::move(traced));
  REQUIRE_MESSAGE(compiled.ok(), std::string(compiled.status().message()));
  return std::move(compiled.value().program);
}

}  // namespace actuon::compiler
