// The names of an action's joints and of a vector's elements, and how two lists of them match.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/bundle/contents.h"

namespace actuon {

constexpr std::size_t kMaxElementNames = 4096;
constexpr std::size_t kMaxNameBytes = 255;

/// A view of names, none of which is null.
class NameList {
 public:
  NameList() = default;
  NameList(std::span<const char* const> names) : names_(names) {}
  NameList(std::span<const Joint> joints) : joints_(joints) {}

  std::size_t size() const { return names_.size() + joints_.size(); }
  const char* operator[](std::size_t index) const {
    return names_.empty() ? joints_[index].name : names_[index];
  }

  /// False if there are no names, or only the empty ones that stand for "unknown".
  bool known() const;
  /// The first place of `name`.
  std::optional<std::size_t> find(const char* name) const;
  /// `failure`, and after its message as many of the names as leave room to say where it happened.
  Status append_to(const Status& failure) const;

 private:
  std::span<const char* const> names_;
  std::span<const Joint> joints_;
};

/// Refuses an empty name, an overlong one, and one that is repeated.
Status check_distinct(NameList names);

/// What `Input::names` may be for an input of this kind and shape.
Status check_element_names(NameList names, InputKind kind, const Dims& shape);

/// Succeeds if `given` has each of the bundle's names once, and no other.
Status check_permutation(NameList given, NameList bundles);

}  // namespace actuon
