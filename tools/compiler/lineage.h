// What a node of the graph descends from, while the passes are at work.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tools/compiler/provenance.h"

namespace actuon::compiler {

/// One run of a pass. Numbers rise with time.
struct Turn {
  std::uint32_t number = 0;
  std::string_view pass;  ///< A literal.
};

struct Lineage {
  std::vector<SourceId> sources;  ///< May repeat one.
  std::vector<Turn> turns;        ///< The first of each pass.

  void add(const Turn& turn);
  void absorb(const Lineage& other);
  /// Each source once, in the order of tracing, and the passes in the order in which they acted.
  Origin settled() const;
};

}  // namespace actuon::compiler
