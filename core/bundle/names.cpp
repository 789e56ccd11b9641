#include "core/bundle/names.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>

namespace actuon {
namespace {

constexpr std::size_t kListingBytes = 400;

/// A name that is in the list twice, or null. With no heap, it sorts a block of them at a time and
/// looks the later ones up in that.
const char* find_repeated(NameList names) {
  std::array<std::uint16_t, kMaxElementNames> places;
  for (std::size_t first = 0; first < names.size(); first += places.size()) {
    const auto block = std::span(places).first(std::min(places.size(), names.size() - first));
    const auto name_at = [&](std::size_t place) { return names[first + place]; };
    const auto precedes = [](const char* left, const char* right) {
      return std::strcmp(left, right) < 0;
    };
    std::iota(block.begin(), block.end(), 0);
    std::ranges::make_heap(block, precedes, name_at);
    std::ranges::sort_heap(block, precedes, name_at);
    for (std::size_t place = 1; place < block.size(); ++place) {
      if (!precedes(name_at(block[place - 1]), name_at(block[place]))) {
        return name_at(block[place]);
      }
    }
    for (std::size_t later = first + block.size(); later < names.size(); ++later) {
      if (std::ranges::binary_search(block, names[later], precedes, name_at)) {
        return names[later];
      }
    }
  }
  return nullptr;
}

}  // namespace

bool NameList::known() const {
  for (std::size_t index = 0; index < size(); ++index) {
    if (*(*this)[index] != '\0') {
      return true;
    }
  }
  return false;
}

std::optional<std::size_t> NameList::find(const char* name) const {
  for (std::size_t index = 0; index < size(); ++index) {
    if (std::strcmp((*this)[index], name) == 0) {
      return index;
    }
  }
  return std::nullopt;
}

Status NameList::append_to(const Status& failure) const {
  Status listed = failure;
  for (std::size_t index = 0; index < size(); ++index) {
    const char* name = (*this)[index];
    if (std::strlen(listed.message()) + std::strlen(name) > kListingBytes) {
      return {failure.code(), "%s and %zu more, which `actuon inspect` lists", listed.message(),
              size() - index};
    }
    listed = {failure.code(), "%s%s %s", listed.message(), index == 0 ? "" : ",", name};
  }
  return listed;
}

Status check_distinct(NameList names) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::size_t bytes = strnlen(names[index], kMaxNameBytes + 1);
    if (bytes == 0 || bytes > kMaxNameBytes) {
      return invalid_argument("name %zu: expected 1 to %zu bytes, got %s", index, kMaxNameBytes,
                              bytes == 0 ? "none" : "more");
    }
  }
  const char* repeated = find_repeated(names);
  return repeated == nullptr ? ok()
                             : invalid_argument("expected each name once, got %s twice", repeated);
}

Status check_element_names(NameList names, InputKind kind, const Dims& shape) {
  if (names.size() == 0) {
    return ok();
  }
  if (kind != InputKind::Vector || shape.rank != 1 ||
      names.size() != static_cast<std::size_t>(shape[0])) {
    return invalid_argument(
        "expected a name for each element of a vector with one axis, or none; got %zu for %s",
        names.size(), text_of(shape).c_str());
  }
  if (names.size() > kMaxElementNames) {
    return invalid_argument("expected at most %zu names, got %zu", kMaxElementNames, names.size());
  }
  return check_distinct(names);
}

Status check_permutation(NameList given, NameList bundles) {
  if (!bundles.known()) {
    return invalid_argument("the bundle has no names for these; export it with --dataset");
  }
  // The verifier lets such joints pass, as bundles that have them must still open.
  ACTUON_TRY(check_distinct(bundles).within("the bundle's names cannot be told apart"));
  const auto refuse = [&](const char* name, const char* fault) {
    return bundles.append_to(invalid_argument("%.100s is %s; the bundle has", name, fault));
  };
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (!bundles.find(given[index])) {
      return refuse(given[index], "unknown");
    }
    if (given.find(given[index]) != index) {
      return refuse(given[index], "listed twice");
    }
  }
  for (std::size_t index = 0; index < bundles.size(); ++index) {
    if (!given.find(bundles[index])) {
      return refuse(bundles[index], "missing");
    }
  }
  return ok();
}

}  // namespace actuon
