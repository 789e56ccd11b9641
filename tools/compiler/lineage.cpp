#include "tools/compiler/lineage.h"

#include <algorithm>

namespace actuon::compiler {

void Lineage::add(const Turn& turn) {
  const auto known = std::find_if(turns.begin(), turns.end(),
                                  [&](const Turn& each) { return each.pass == turn.pass; });
  if (known == turns.end()) {
    turns.push_back(turn);
  } else {
    known->number = std::min(known->number, turn.number);
  }
}

void Lineage::absorb(const Lineage& other) {
  sources.insert(sources.end(), other.sources.begin(), other.sources.end());
  for (const Turn& turn : other.turns) {
    add(turn);
  }
}

Origin Lineage::settled() const {
  Origin origin{sources};
  origin.sort_sources();
  std::vector<Turn> ordered = turns;
  std::sort(ordered.begin(), ordered.end(),
            [](const Turn& left, const Turn& right) { return left.number < right.number; });
  for (const Turn& turn : ordered) {
    origin.passes.emplace_back(turn.pass);
  }
  return origin;
}

}  // namespace actuon::compiler
