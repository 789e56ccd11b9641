// The algebra of strided views. Every function returns views in canonical form.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>

#include "core/program/tensor.h"

namespace actuon::compiler {

/// The same view with stride 0 on each axis of size 1, so that equal views compare equal.
View canonical(View view);

/// Axis `i` of the result is axis `axes[i]` of `view`.
View permuted(const View& view, const Dims& axes);
Dims inverse_permutation(const Dims& axes);

View sliced(View view, int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);

/// Broadcasts as NumPy does, if the shapes allow it.
std::optional<View> expanded(const View& view, const Dims& shape);

/// `outer` addresses a row-major tensor whose elements are really those of `inner`. Gives the view
/// of `inner`'s buffer that reaches the same elements, if strides can express it.
std::optional<View> composed(const View& outer, const View& inner);

/// The same elements in another shape of the same count, if strides can express it.
std::optional<View> reshaped(const View& view, const Dims& shape);

/// The concatenation of views that differ in shape along `axis` alone, if it is itself a view.
std::optional<View> joined(const View& first, const View& second, int axis);
std::optional<View> joined(std::span<const View> views, int axis);

/// The axes of size 1, then the others by falling stride.
Dims storage_order(const View& view);

/// Whether `view` reaches each element of a buffer of `elements` exactly once.
bool covers(const View& view, std::int64_t elements);

/// `whole` covers a row-major tensor of `shape`, and `other` has the shape of `whole`. Gives
/// `other` as indexed by that tensor's own axes, if strides can express it.
std::optional<View> aligned(const View& other, const View& whole, const Dims& shape);

/// The view with each broadcast axis cut to size 1.
View without_broadcast(View view);

/// The values along the last axis, if the view varies along no other.
std::optional<View> per_channel(const View& view);

/// A view of no buffer, in which each element's place is its own index along `axis`.
View own_indices(const Dims& shape, int axis);

/// `view` addresses a row-major tensor of `shape`. Gives, as places, the indices along that
/// tensor's `axis` of the elements that it reaches, if strides can express them.
std::optional<View> indices_along(const View& view, const Dims& shape, int axis);

/// The same addressing in another buffer.
View in_buffer(View view, BufferId buffer);

/// A hash of `hash` and then `value`.
constexpr std::size_t mixed(std::size_t hash, std::uint64_t value) {
  return hash * 1'000'003 + value;
}

struct ViewHash {
  std::size_t operator()(const View& view) const;
};

/// Its order differs between standard libraries, so a bundle must not depend on that.
template <typename T>
using ViewMap = std::unordered_map<View, T, ViewHash>;

}  // namespace actuon::compiler
