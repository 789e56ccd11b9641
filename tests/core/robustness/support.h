#pragma once

#include <doctest/doctest.h>

#include <cstring>
#include <string>
#include <vector>

#include "tests/core/toy_bundle.h"

namespace actuon::testing {

/// CUDA's is among them where there is a virtual GPU.
inline std::vector<const actuon_backend*> every_backend() {
  std::vector backends{actuon_backend_reference(), actuon_backend_cpu()};
  if (ACTUON_HAVE_VIRTUAL_GPU) {
    backends.push_back(actuon_backend_cuda());
  }
  return backends;
}

/// Far longer than the virtual GPU takes on a busy machine.
constexpr std::int64_t kPatienceNs = 600'000'000'000;

/// Checks a bundle in barely more memory than its file takes, so that a refusal for any other
/// reason shows that nothing was allocated for what it claims.
inline void check_refused_at_once(std::vector<std::byte> bytes, const std::string& cause) {
  ToyFirmware firmware(std::move(bytes));
  std::vector<std::byte> scratch(firmware.bytes.size());
  INFO(cause);
  CHECK(actuon_check(&firmware.source, scratch.data(), scratch.size(), &firmware.error) ==
        ACTUON_INVALID_BUNDLE);
  CHECK(firmware.said(cause.c_str()));
}

}  // namespace actuon::testing
