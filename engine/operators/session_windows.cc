#include "engine/operators/session_windows.h"

#include <algorithm>
#include <bit>

#include "engine/base/value_text.h"

namespace penstock::engine {

class SessionWindows::SessionCursor final : public Cursor {
 public:
  SessionCursor(SessionWindows& owner, Turn turn) : owner_(owner), turn_(std::move(turn)) {}

  bool Next(Frame& frame, Task& task) override {
    if (!rows_) Replay(task);
    const size_t results = owner_.aggregates_ ? closed_.size() : closed_.kpa.size();
    const size_t count = std::min(task.batch_rows, results - next_result_);
    if (count == 0) {
      for (const auto& [record, memory] : std::exchange(spent_, {})) owner_.keeper_.Drop(record, *memory);
      for (Sessions::Entry* entry : std::exchange(visited_, {})) owner_.Settle(*entry);
      return false;
    }
    Pair rows[kBatchRows];
    IntRange bounds[kBatchRows];
    for (size_t i = 0; i < count; ++i) {
      const size_t row = owner_.aggregates_ ? closed_.starts[next_result_ + i] : next_result_ + i;
      if (row == closed_.starts[session_ + 1]) ++session_;
      rows[i] = closed_.kpa.pairs()[row];
      bounds[i] = bounds_[session_];
    }
    frame.Reset(nullptr, 0, count);
    const std::span<Vector> out = owner_.input(0).shape.Load({rows, count}, frame);
    for (size_t i = 0; i < count; ++i) {
      out[0].values<EventTime>()[i] = bounds[i].least;
      frame[kWindowEndSlot].values<EventTime>()[i] = bounds[i].greatest;
    }
    KeyedReduce(owner_.input(0).reducers, closed_, next_result_, count, out.subspan(1), frame.texts(),
                task.workspace);
    next_result_ += count;
    return true;
  }

 private:
  void Replay(Task& task) {
    const Input& input = owner_.input(0);
    Groups& groups = rows_.emplace(owner_.Gather(turn_, 0, task));
    for (size_t g = 0; g < groups.size(); ++g) {
      Sessions::Entry& entry = owner_.sessions_.Visit(groups.first(g), task.workspace.allocator, visited_);
      for (const Pair& row : groups[g]) {
        const EventTime watermark = input.TimeOf(row.record) - 1;
        const EventTime time = input.TimeOf(row.record, 1);
        Close(entry, watermark, task);
        if (!owner_.Join(entry, {row.record, false}, time, time + owner_.gap_ms_, watermark)) {
          task.late_rows.Add(owner_.DescribeLate(row, watermark));
        } else if (owner_.ClosesAt(time + owner_.gap_ms_) <= watermark) {
          owner_.TakeSuspect(row);
        }
      }
    }
    owner_.sessions_.VisitDue(turn_.share, turn_.through, visited_);
    for (Sessions::Entry* entry : visited_) Close(*entry, turn_.through, task);
  }

  void Close(Sessions::Entry& entry, EventTime watermark, Task& task) {
    OpenSessions::ByTime& all = entry.state.all;
    for (; !all.empty() && owner_.ClosesAt(all.begin()->second.end) <= watermark; all.erase(all.begin())) {
      const Session* const open = &all.begin()->second;
      for (const Member& member : open->members) {
        if (member.kept) spent_.emplace_back(member.record, &entry.memory());
      }
      // It may have begun with rows that the job has missed.
      if (open->start - 1 + owner_.grace_ms_ <= owner_.withheld_through()) {
        task.counters.withheld_rows.Add(open->members.size());
        continue;
      }
      const size_t first = closed_.kpa.size();
      const size_t end = first + open->members.size();
      closed_.kpa.Reserve(std::bit_ceil(end), task.workspace.allocator);
      closed_.kpa.Resize(end, task.workspace.allocator);
      std::transform(open->members.begin(), open->members.end(), &closed_.kpa.pairs()[first],
                     [&](const Member& member) { return Pair{entry.key, member.record}; });
      closed_.starts.push_back(static_cast<uint32_t>(end));
      bounds_.push_back({open->start, open->end});
    }
  }

  SessionWindows& owner_;
  const Turn turn_;
  std::optional<Groups> rows_;
  Sessions::Visited visited_;
  Groups closed_;                 // The members of each session that has closed.
  std::vector<IntRange> bounds_;  // And its start and end.
  std::vector<std::pair<const std::byte*, SmallObjects*>> spent_;
  size_t next_result_ = 0;
  size_t session_ = 0;  // Of the last result.
};

SessionWindows::SessionWindows(const KeyedSchema& input, int64_t gap_ms, int64_t grace_ms,
                               const std::optional<std::vector<Reduction>>& reductions, std::string text)
    : OrderedOperator(
          One({input,
               reductions ? input.codec.column_count() + kLeadingColumns : input.columns.size(),
               {{input.codec.column_count() + kLeadingColumns - 1}, {input.codec.column_count() + 1}},
               reductions.value_or(std::vector<Reduction>())}),
          std::max<int64_t>(gap_ms - 1 + grace_ms, 1)),
      gap_ms_(gap_ms),
      grace_ms_(grace_ms),
      aggregates_(reductions.has_value()),
      folding_(aggregates_ ? AsFolding(this->input(0).reducers) : std::nullopt),
      text_(std::move(text)),
      keeper_(*this->input(0).shape.layout),
      sessions_(this->input(0).shape) {}

void SessionWindows::Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) {
  const size_t first_leading = input(0).shape.key_count();
  const auto* release_times = rows.columns[first_leading]->values<EventTime>();
  const auto* times = rows.columns[first_leading + 1]->values<EventTime>();
  const auto* places = rows.columns[first_leading + 2]->values<int64_t>();
  const size_t most_bytes =
      FullDetail::is_wanted() ? task.workspace.allocator.pool->limit_bytes() / 64 : 1 << 18;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (ClosesAt(times[row] + gap_ms_) >= release_times[row]) continue;
    const std::lock_guard lock(suspects_mutex_);
    ++suspect_count_;
    if (task.arrival == nullptr || suspect_bytes_ > most_bytes) continue;
    Rejection suspect = task.arrival->Describe(rows.frame->RecordOf(row), {});
    suspect_bytes_ += BytesOf(suspect);
    suspects_.emplace(std::tuple(input(0).shape.keyed() ? rows.keys[row] : 0, times[row], places[row]),
                      std::move(suspect));
  }
  OrderedOperator::Consume(port, windows, rows, task);
}

std::optional<Rejection> SessionWindows::TakeSuspect(const Pair& row) {
  const std::lock_guard lock(suspects_mutex_);
  suspect_count_ -= std::min<size_t>(suspect_count_, 1);  // Those of a checkpoint were never counted.
  auto found = suspects_.extract({row.key, input(0).TimeOf(row.record, 1), input(0).TimeOf(row.record, 2)});
  if (found.empty()) return std::nullopt;
  suspect_bytes_ -= BytesOf(found.mapped());
  return std::move(found.mapped());
}

Rejection SessionWindows::DescribeLate(const Pair& row, EventTime watermark) {
  Rejection late = TakeSuspect(row).value_or(Rejection());
  late.cause = "the watermark, at " + TimestampText(watermark) + ", had closed its session, which ends at " +
               TimestampText(input(0).TimeOf(row.record, 1) + gap_ms_);
  return late;
}

std::optional<Operator::Awaited> SessionWindows::NextOutput(bool cursors_are_done) {
  const EventTime due = cursors_are_done ? sessions_.NextDue() : kEndOfTime;
  std::optional<Awaited> next = due != kEndOfTime && sessions_.size() != 0
                                    ? Awaited{due}
                                    : OrderedOperator::NextOutput(cursors_are_done);
  const std::lock_guard lock(suspects_mutex_);
  if (next) next->doubtful_rows = suspect_count_;
  return next;
}

CursorPtr SessionWindows::CursorFor(Turn turn) {
  return std::make_unique<SessionCursor>(*this, std::move(turn));
}

SessionWindows::OpenSessions::ByTime::iterator SessionWindows::OpenSessions::FirstThatReaches(
    EventTime time) {
  const auto at = all.lower_bound(time);
  return at != all.begin() && std::prev(at)->second.end >= time ? std::prev(at) : at;
}

bool SessionWindows::Join(Sessions::Entry& entry, Member member, EventTime start, EventTime end,
                          EventTime watermark) const {
  OpenSessions& open = entry.state;
  auto at = open.FirstThatReaches(start);
  if (at == open.all.end() || at->second.start > end) {
    if (ClosesAt(end) <= watermark) return false;
    at = open.all.emplace_hint(at, start, Session{start, end, std::pmr::vector<Member>(&entry.memory())});
  }
  open.joined.Include(start);
  Session& session = at->second;
  session.start = std::min(session.start, start);
  session.members.push_back(member);
  if (end <= session.end) return true;
  session.end = end;
  ++at;
  if (at != open.all.end() && at->second.start <= end) {
    Session& next = at->second;
    if (next.members.size() > session.members.size()) {
      session.members.swap(next.members);
      session.kept_count = next.kept_count;
    }
    session.members.insert(session.members.end(), next.members.begin(), next.members.end());
    session.end = next.end;
    open.all.erase(at);
  }
  return true;
}

void SessionWindows::Fold(Session& session, SmallObjects& memory) const {
  thread_local std::vector<std::byte> total;
  thread_local std::vector<FoldingReducer::Combination> merges;
  total.assign(session.members[0].record, session.members[0].record + input(0).shape.stride());
  merges.clear();
  for (const Member& member : std::span(session.members).subspan(1))
    merges.push_back({total.data(), total.data(), member.record});
  for (const FoldingReducer* reducer : *folding_) reducer->Combine(merges);

  std::pmr::vector<Member> folded({{keeper_.Keep(total.data(), memory), true}}, &memory);
  for (const Member& member : std::exchange(session.members, std::move(folded))) {
    if (member.kept) keeper_.Drop(member.record, memory);
  }
}

void SessionWindows::Settle(Sessions::Entry& entry) {
  OpenSessions::ByTime& all = entry.state.all;
  const IntRange joined = std::exchange(entry.state.joined, {kEndOfTime, kBeforeTime});
  for (auto at = entry.state.FirstThatReaches(joined.least);
       at != all.end() && at->second.start <= joined.greatest; ++at) {
    Session& session = at->second;
    if (folding_ && session.members.size() > 1) Fold(session, entry.memory());
    for (Member& member : std::span(session.members).subspan(session.kept_count)) {
      if (!member.kept) member = {keeper_.Keep(member.record, entry.memory()), true};
    }
    session.kept_count = session.members.size();
  }
  sessions_.Leave(entry, all.empty() ? std::nullopt : std::optional(ClosesAt(all.begin()->second.end)));
}

// A member's release time has served its purpose, so its session's start goes there. A folded member stands
// for the session's last row.
void SessionWindows::SaveCarryOver(size_t partition, EventTime /*watermark*/, Workspace& workspace,
                                   const SaveRecordsOf& save) const {
  const RecordShape& shape = input(0).shape;
  RunBuilder records(shape, workspace.allocator);
  sessions_.ForEach(partition, [&](const Sessions::Entry& entry) {
    for (const auto& [time, session] : entry.state.all) {
      for (const Member& member : session.members) {
        const Pair pair{entry.key, member.record};
        std::byte* const record = records.AppendCopies({&pair, 1}, false);
        StoreUnaligned(record + shape.values[0].offset, session.start);
        if (folding_) StoreUnaligned(record + shape.values[1].offset, session.end - gap_ms_);
      }
    }
  });
  save(0, shape, records);
}

void SessionWindows::RestoreCarryOver(uint32_t /*store*/, SavedRun& saved, Workspace& workspace) {
  Sessions::Visited visited;
  for (const Pair& row : saved.Read(input(0).shape)) {
    Join(sessions_.Visit(row, workspace.allocator, visited), {row.record, false}, input(0).TimeOf(row.record),
         input(0).TimeOf(row.record, 1) + gap_ms_, kBeforeTime);
  }
  for (Sessions::Entry* entry : visited) Settle(*entry);
}

void SessionWindows::ExplainAdvance(std::vector<PlanLine>& lines) const {
  ExplainGather("the watermark that a row met, then input order", lines);
  const bool keyed = input(0).shape.keyed();
  lines.push_back({!aggregates_ ? "Partition"
                   : keyed      ? "KeyedReduce"
                                : "UnkeyedReduce",
                   text_ + ", dropping late rows"});
}

}  // namespace penstock::engine
