#pragma once

#include <cstddef>

namespace penstock::engine::kernels {

// Batcher's bitonic sort of kRows vectors of tags. Sorted order runs down each lane in turn: tag i
// is in row i % kRows and lane i / kRows. Most comparisons are between near neighbours, and this
// way those are between whole vectors and need no shuffle.
//
// Target provides (see targets.h for what may be called here):
//   Tags, kTagLanes              a vector of 32-bit unsigned lanes, and how many
//   Order(low, high)             leaves the lesser of each lane in `low` and the greater in `high`
//   Exchange<kFlip>(own, other)  compares each lane i of `own` with lane i ^ kFlip of `other`, and
//                                returns the lesser where i is the lower lane and else the greater
template <typename Target, size_t kRows>
class BitonicNetwork {
 public:
  using Tags = typename Target::Tags;

  static void Sort(Tags* rows) {
    SortColumns<kRows>(rows);
    MergeColumns<2>(rows);
  }

 private:
  // Sorts each lane of kHeight rows.
  template <size_t kHeight>
  static void SortColumns(Tags* rows) {
    if constexpr (kHeight > 1) {
      SortColumns<kHeight / 2>(rows);
      SortColumns<kHeight / 2>(rows + kHeight / 2);
#pragma GCC unroll 32
      for (size_t row = 0; row < kHeight / 2; ++row) Target::Order(rows[row], rows[kHeight - 1 - row]);
      CleanColumns<kHeight / 2>(rows);
      CleanColumns<kHeight / 2>(rows + kHeight / 2);
    }
  }

  // Sorts each lane of kHeight rows, given that it is bitonic.
  template <size_t kHeight>
  static void CleanColumns(Tags* rows) {
    if constexpr (kHeight > 1) {
#pragma GCC unroll 32
      for (size_t row = 0; row < kHeight / 2; ++row) Target::Order(rows[row], rows[row + kHeight / 2]);
      CleanColumns<kHeight / 2>(rows);
      CleanColumns<kHeight / 2>(rows + kHeight / 2);
    }
  }

  // Merges sorted blocks of kWidth / 2 lanes into blocks of kWidth, and so on up to all the lanes.
  template <unsigned kWidth>
  static void MergeColumns(Tags* rows) {
    if constexpr (kWidth <= Target::kTagLanes) {
#pragma GCC unroll 32
      for (size_t row = 0; row < (kRows + 1) / 2; ++row) {
        const Tags top = rows[row];
        const Tags bottom = rows[kRows - 1 - row];
        rows[row] = CleanRow<kWidth / 4>(Target::template Exchange<kWidth - 1>(top, bottom));
        rows[kRows - 1 - row] = CleanRow<kWidth / 4>(Target::template Exchange<kWidth - 1>(bottom, top));
      }
      CleanColumns<kRows>(rows);
      MergeColumns<kWidth * 2>(rows);
    }
  }

  // Orders the lanes that are kDistance apart, then half that, and so on.
  template <unsigned kDistance>
  static Tags CleanRow(Tags row) {
    if constexpr (kDistance == 0) {
      return row;
    } else {
      return CleanRow<kDistance / 2>(Target::template Exchange<kDistance>(row, row));
    }
  }
};

}  // namespace penstock::engine::kernels
