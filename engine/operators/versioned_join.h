#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/operators/ordered_operator.h"
#include "engine/state/carry_over.h"

namespace penstock::engine {

// FOR SYSTEM_TIME AS OF with a stream of versions: each left row meets the latest right row of its key at
// or before its own time. No row is late, but only the latest version is kept, so one that comes behind the
// watermark may find that its own has gone.
//
// Each input's columns after the key are a release time from ReleaseTimeStep and the event time; the right's
// go on with the place in the input. Its results are the left's columns, and the right's after the key.
class VersionedJoin final : public OrderedOperator {
 public:
  // Both inputs have one codec. With `keeps_unmatched`, all the right's other columns are nullable.
  VersionedJoin(const KeyedSchema& left, const KeyedSchema& right, bool keeps_unmatched, std::string text);

  int64_t OutputLag() const override { return 1; }
  bool LooksBack() const override { return true; }
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class VersionCursor;

  struct Version {
    explicit Version(SmallObjects* /*memory*/) {}

    const std::byte* kept = nullptr;
    const std::byte* latest = nullptr;  // That, or one of the current turn's.
    std::span<const Pair> newer;        // The rest of those.
  };
  using Versions = CarryOver<Version>;

  CursorPtr CursorFor(Turn turn) override;
  void ClearCarryOver() override { versions_.Clear(); }
  void SaveCarryOver(size_t partition, EventTime watermark, Workspace& workspace,
                     const SaveRecordsOf& save) const override;
  void RestoreCarryOver(uint32_t store, SavedRun& saved, Workspace& workspace) override;

  // Keeps the latest version, and ends the visit.
  void Settle(Versions::Entry& entry);

  const bool keeps_unmatched_;
  const std::string text_;
  const RecordKeeper keeper_;
  std::vector<std::byte> no_version_;
  Versions versions_;
};

}  // namespace penstock::engine
