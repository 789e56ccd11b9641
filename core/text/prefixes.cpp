#include "core/text/prefixes.h"

#include <algorithm>

namespace actuon::text {

const AddedToken* Prefixes::next() {
  const auto next_of = [&](const AddedToken& row) { return tables_.text(row.content)[size_]; };
  while (size_ < text_.size() && !candidates_.empty()) {
    candidates_ = {std::ranges::lower_bound(candidates_, text_[size_], {}, next_of),
                   std::ranges::upper_bound(candidates_, text_[size_], {}, next_of)};
    ++size_;
    if (!candidates_.empty() && candidates_.front().content.count == size_) {
      const AddedToken* found = &candidates_.front();
      candidates_ = candidates_.subspan(1);
      return found;
    }
  }
  return nullptr;
}

}  // namespace actuon::text
