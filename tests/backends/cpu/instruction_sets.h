#pragma once

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

#include "backends/cpu/cpu_backend.h"

namespace actuon::cpu {

struct NamedBackend {
  std::string name;
  const Backend* backend;
};

/// Those that this processor runs. It says which it leaves out.
inline std::vector<NamedBackend> runnable_backends() {
  std::vector<NamedBackend> backends;
  for (NamedBackend candidate : {NamedBackend{"portable", backend_for(InstructionSet::Portable)},
                                 NamedBackend{"AVX2", backend_for(InstructionSet::Avx2)},
                                 NamedBackend{"AVX-512", backend_for(InstructionSet::Avx512)}}) {
    if (candidate.backend != nullptr) {
      backends.push_back(std::move(candidate));
    } else {
      MESSAGE("skipped: this processor lacks ", candidate.name);
    }
  }
  return backends;
}

}  // namespace actuon::cpu
