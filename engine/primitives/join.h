#pragma once

#include <cstddef>
#include <span>

#include "engine/primitives/refine.h"

namespace penstock::engine {

// Join: walks two sorted KPAs in one pass and lists the pairs of records that have the same key. It
// can stop after any match and go on later, so that a join of any size needs one batch of room.
// Borrows its arguments. Both keys have one codec, and NULL matches NULL.
class Join {
 public:
  Join(const Groups& left, const RecordKey& left_key, const Groups& right, const RecordKey& right_key)
      : left_(left), right_(right), left_key_(left_key), right_key_(right_key) {}

  // Fills both spans with up to their common size of matches. Returns how many: 0 at the end.
  size_t Next(std::span<Pair> left_out, std::span<Pair> right_out);

 private:
  bool SeekMatchingGroups();
  int CompareKeyColumns(const Pair& left, const Pair& right) const;

  const Groups& left_;
  const Groups& right_;
  const RecordKey& left_key_;
  const RecordKey& right_key_;
  size_t next_left_group_ = 0;
  size_t next_right_group_ = 0;
  // The two groups being multiplied: what is left of the one, and all of the other.
  std::span<const Pair> left_rows_;
  std::span<const Pair> right_rows_;
  size_t next_right_row_ = 0;
};

}  // namespace penstock::engine
