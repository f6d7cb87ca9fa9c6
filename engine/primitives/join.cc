#include "engine/primitives/join.h"

namespace penstock::engine {

// One step a result, with no branch that depends on the size of a group.
size_t Join::Next(std::span<Pair> left_out, std::span<Pair> right_out) {
  const Pair* const left = left_.kpa.pairs().data();
  const Pair* const right = right_.kpa.pairs().data();
  size_t count = 0;
  while (count < left_out.size() && (next_match_ < match_count_ || SeekMatchingGroups())) {
    const Match* match = matches_.data() + next_match_;
    const Match* const end = matches_.data() + match_count_;
    uint32_t left_row = left_row_;
    uint32_t right_row = right_row_;
    for (; count < left_out.size() && match != end; ++count) {
      const Match current = *match;
      left_out[count] = left[current.left + left_row];
      right_out[count] = right[current.right + right_row];
      const uint32_t right_done = ++right_row == current.right_size;
      right_row &= right_done - 1;
      left_row += right_done;
      const uint32_t left_done = left_row == current.left_size;
      left_row &= left_done - 1;
      match += left_done;
    }
    next_match_ = static_cast<size_t>(match - matches_.data());
    left_row_ = left_row;
    right_row_ = right_row;
  }
  return count;
}

bool Join::SeekMatchingGroups() {
  const Pair* const left = left_.kpa.pairs().data();
  const Pair* const right = right_.kpa.pairs().data();
  const uint32_t* l = left_.starts.data() + next_left_group_;
  const uint32_t* r = right_.starts.data() + next_right_group_;
  const uint32_t* const left_end = &left_.starts.back();
  const uint32_t* const right_end = &right_.starts.back();
  const bool any_ambiguous = left_.any_ambiguous && right_.any_ambiguous;
  size_t count = 0;
  while (l != left_end && r != right_end && count < matches_.size()) {
    bool not_after = left[*l].key <= right[*r].key;
    bool not_before = left[*l].key >= right[*r].key;
    if (any_ambiguous && not_after && not_before) {
      const int order = CompareKeyColumns(left[*l], right[*r]);
      not_after = order <= 0;
      not_before = order >= 0;
    }
    matches_[count] = {*l, l[1] - *l, *r, r[1] - *r};
    count += not_after & not_before;
    l += not_after;
    r += not_before;
  }
  next_left_group_ = static_cast<size_t>(l - left_.starts.data());
  next_right_group_ = static_cast<size_t>(r - right_.starts.data());
  next_match_ = 0;
  match_count_ = count;
  return count != 0;
}

// In the order in which FindGroups leaves groups that share a resident key.
int Join::CompareKeyColumns(const Pair& left, const Pair& right) const {
  for (const Field& field : key_.fields()) {
    if (const int order = CompareField({field}, left.record, right.record); order != 0) return order;
  }
  return 0;
}

}  // namespace penstock::engine
