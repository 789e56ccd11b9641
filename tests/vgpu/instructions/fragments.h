// Which lane holds which element in `mma` and `ldmatrix`, as the PTX manual describes it.
//
// A lane's elements are numbered through its registers. Of two in one register, the first is the
// low half. `packing` is the number in a register: 2 for 16-bit types, and 1 for tf32.

#pragma once

namespace actuon::vgpu {

inline constexpr int kMmaRows = 16;
inline constexpr int kMmaColumns = 8;
inline constexpr int kAccumulators = 4;  ///< For each lane.

struct Place {
  int row;
  int column;
};

/// In A, which has 16 rows and k columns.
constexpr Place place_in_a(int packing, int lane, int element) {
  const int word = element / packing;
  return {lane / 4 + 8 * (word % 2), (lane % 4 + 4 * (word / 2)) * packing + element % packing};
}

/// In B, which has k rows and 8 columns.
constexpr Place place_in_b(int packing, int lane, int element) {
  return {(lane % 4 + 4 * (element / packing)) * packing + element % packing, lane / 4};
}

/// In C and D, which have 16 rows and 8 columns.
constexpr Place place_in_accumulator(int lane, int element) {
  return {lane / 4 + 8 * (element / 2), 2 * (lane % 4) + element % 2};
}

/// The source of an element that `ldmatrix` loads. `row` is the lane that gave the row's address.
constexpr Place place_in_loaded_rows(bool transposed, int lane, int element) {
  const int first_row = 8 * (element / 2);
  const int across = lane / 4;
  const int along = 2 * (lane % 4) + element % 2;
  return transposed ? Place{first_row + along, across} : Place{first_row + across, along};
}

}  // namespace actuon::vgpu
