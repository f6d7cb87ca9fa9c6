#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/data/decoded.h"
#include "engine/pipeline/event_time.h"
#include "engine/runtime/feed.h"

namespace penstock::engine {

// A delivery's rows, ready to be put in order.
struct Bundles {
  struct Piece {
    BundleRef bundle;
    size_t first_row;  // Among the delivery's good rows.
    size_t worker;
    EventTime least_time = kEndOfTime;
    EventTime greatest_time = kBeforeTime;
  };

  // From kEndOfTime to kBeforeTime if they have none.
  IntRange Times() const;
  size_t row_count() const { return decoded.bundle != nullptr ? decoded.bundle->size() : 0; }

  Decoded decoded;  // With the rows that have no event time rejected too.
  std::vector<Piece> pieces;
  // Under ErrorPolicy::kFail, how many pieces come before the first bad row. Otherwise all.
  size_t pieces_before_failure = 0;
  int node = memory::kAnyNode;  // Where they lie.
};

// The part of sequencing that takes time in proportion to the rows, and so runs in parallel: cuts
// them into bundles of at most `bundle_rows` and finds each one's least and greatest event time.
Bundles CutIntoBundles(Decoded decoded, const FeedConfig& config, size_t bundle_rows, memory::Pool& pool);

// The rows whose times are more than `most_ms` ahead of `base` and of all rows before them. With `rejects` it
// takes them out, and may throw memory::OutOfMemory. It looks at rows only if their bounds allow for one.
std::vector<Rejection> FindJumps(Bundles& bundles, JumpBase base, int64_t most_ms, bool rejects,
                                 const FeedConfig& config, const Engine& engine);

// Gives the rows the places that `verdict` says, in time in proportion to the bundles, and the rejections
// their source and lines. The caller adds the lease and the time.
Publication Stamp(Bundles& bundles, const Verdict& verdict, const FeedConfig& config);

}  // namespace penstock::engine
