#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "engine/operators/ordered_operator.h"
#include "engine/state/carry_over.h"

namespace penstock::engine {

// SESSION. Whether a row joins a session depends on whether that had closed when the row came, so rows are
// replayed in the order in which they came. The input's columns after the key are therefore a release time
// from ReleaseTimeStep, the event time, and the place in the input.
//
// With reductions, it has a result for each session: the key and those three columns of some row of it, its
// start, and the reductions'. Otherwise it has one for each row: all its columns, and its session's start.
class SessionWindows final : public OrderedOperator {
 public:
  static constexpr size_t kLeadingColumns = 3;

  // A session closes `grace_ms` after its last millisecond. `text` is for EXPLAIN.
  SessionWindows(const KeyedSchema& input, int64_t gap_ms, int64_t grace_ms,
                 const std::optional<std::vector<Reduction>>& reductions, std::string text);

  void Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) override;
  std::optional<Awaited> NextOutput(bool cursors_are_done) override;
  int64_t OutputLag() const override { return grace_ms_; }
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class SessionCursor;

  struct Member {
    const std::byte* record;
    bool kept;  // Otherwise it is the current turn's.
  };
  struct Session {
    EventTime start;
    EventTime end;
    std::pmr::vector<Member> members;  // Between turns, just one if the reductions are mergeable.
    size_t kept_count = 0;             // At least so many at the front are.
  };
  // One key's. A long delay or a file in no order can leave very many open.
  struct OpenSessions {
    using ByTime = std::pmr::map<EventTime, Session>;  // By some time within each.

    explicit OpenSessions(SmallObjects* memory) : all(memory) {}
    ByTime::iterator FirstThatReaches(EventTime time);

    ByTime all;
    IntRange joined{kEndOfTime, kBeforeTime};  // The times of the current turn's members.
  };
  using Sessions = CarryOver<OpenSessions>;

  CursorPtr CursorFor(Turn turn) override;
  Carried Survey() const override { return {sessions_.size(), sessions_.NextDue()}; }
  void ClearCarryOver() override { sessions_.Clear(); }
  void SaveCarryOver(size_t partition, EventTime watermark, Workspace& workspace,
                     const SaveRecordsOf& save) const override;
  void RestoreCarryOver(uint32_t store, SavedRun& saved, Workspace& workspace) override;

  EventTime ClosesAt(EventTime end) const { return end - 1 + grace_ms_; }
  // Adds a member to the session that covers its bounds, merging all that they touch. False if there is
  // none, and a new one would have closed by `watermark`.
  bool Join(Sessions::Entry& entry, Member member, EventTime start, EventTime end, EventTime watermark) const;
  // Keeps what the key's open sessions need of the turn's rows, and ends the visit.
  void Settle(Sessions::Entry& entry);
  void Fold(Session& session, SmallObjects& memory) const;
  // Of a row that came after its own session would have closed, whether it proves late or joins another.
  std::optional<Rejection> TakeSuspect(const Pair& row);
  Rejection DescribeLate(const Pair& row, EventTime watermark);

  const int64_t gap_ms_;
  const int64_t grace_ms_;
  const bool aggregates_;
  const std::optional<std::vector<const FoldingReducer*>> folding_;
  const std::string text_;
  const RecordKeeper keeper_;
  Sessions sessions_;

  // Such rows as they came, by resident key, time and place, since their records will not show that.
  std::mutex suspects_mutex_;
  std::multimap<std::tuple<uint64_t, EventTime, int64_t>, Rejection> suspects_;
  size_t suspect_bytes_ = 0;
  size_t suspect_count_ = 0;  // With those that there was no room to describe.
};

}  // namespace penstock::engine
