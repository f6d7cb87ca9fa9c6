#include "engine/primitives/join.h"

namespace penstock::engine {

size_t Join::Next(std::span<Pair> left_out, std::span<Pair> right_out) {
  size_t count = 0;
  while (count < left_out.size() && (!left_rows_.empty() || SeekMatchingGroups())) {
    size_t left_row = 0;
    size_t right_row = next_right_row_;
    for (; count < left_out.size() && left_row < left_rows_.size(); ++count) {
      left_out[count] = left_rows_[left_row];
      right_out[count] = right_rows_[right_row];
      if (++right_row == right_rows_.size()) {
        right_row = 0;
        ++left_row;
      }
    }
    left_rows_ = left_rows_.subspan(left_row);
    next_right_row_ = right_row;
  }
  return count;
}

bool Join::SeekMatchingGroups() {
  while (next_left_group_ < left_.size() && next_right_group_ < right_.size()) {
    const Pair& left = left_.first(next_left_group_);
    const Pair& right = right_.first(next_right_group_);
    int order = (left.key > right.key) - (left.key < right.key);
    if (order == 0 && left_key_.codec.IsAmbiguous(left.key)) order = CompareKeyColumns(left, right);
    if (order == 0) {
      left_rows_ = left_[next_left_group_++];
      right_rows_ = right_[next_right_group_++];
      return true;
    }
    next_left_group_ += order < 0;
    next_right_group_ += order > 0;
  }
  return false;
}

// In the order in which FindGroups leaves groups that share a resident key.
int Join::CompareKeyColumns(const Pair& left, const Pair& right) const {
  for (size_t i = 0; i < left_key_.fields.size(); ++i) {
    const int order = CompareFields({left_key_.fields[i]}, left.record, right_key_.fields[i], right.record);
    if (order != 0) return order;
  }
  return 0;
}

}  // namespace penstock::engine
