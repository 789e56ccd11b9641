#pragma once

#include <cfenv>

namespace actuon::cpu {

/// While it lives, the thread rounds to nearest, keeps subnormals and traps on nothing. Afterwards
/// the thread has its own mode and exception flags again.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatMode() { std::fesetenv(&saved_); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace actuon::cpu
