#pragma once

#include <cstddef>
#include <span>

#include "core/text/buffer.h"
#include "core/text/tables.h"

namespace actuon::text {

/// The rows of a table of strings that a text starts with, from the shortest.
class Prefixes {
 public:
  /// `rows` are sorted by content, and none has an empty one.
  Prefixes(const Tables& tables, std::span<const AddedToken> rows, Text text)
      : tables_(tables), candidates_(rows), text_(text) {}

  /// Null after the last.
  const AddedToken* next();

 private:
  const Tables& tables_;
  /// They all start with the text's first `size_` characters, and are longer than that.
  std::span<const AddedToken> candidates_;
  Text text_;
  std::size_t size_ = 0;
};

}  // namespace actuon::text
