#include "ingress/storage/table_log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <utility>

#include "engine/base/value_text.h"

namespace penstock::storage {
namespace {

namespace fs = std::filesystem;

// A segment that nothing needs is replaced by an empty one, unless that would free less than this.
constexpr uint64_t kWorthFreeingBytes = uint64_t{64} << 10;
// A retention spans at least this many segments, so that rows outlast it by no more than one.
constexpr uint64_t kSegmentsPerRetention = 4;

// Fills in where the rows of `entry` are to lie, and adds its frame. `joined` keeps a body that it makes.
Extent LayOut(LogWriter::Entry& entry, FrameBatch& batch, std::deque<std::string>& joined) {
  if (entry.rows == nullptr || !entry.record.turn) return {batch.Add(Pack(entry.record))};
  TurnRecord& turn = *entry.record.turn;
  const RawRows& rows = *entry.rows;
  std::string_view body = rows.payloads.empty() ? std::string_view() : rows.payloads[0].bytes;
  if (rows.payloads.size() > 1) {
    std::string& all = joined.emplace_back();
    for (const ingress::Payload& payload : rows.payloads) all += payload.bytes;
    body = all;
  }
  turn.payload_bytes.clear();
  for (const ingress::Payload& payload : rows.payloads) {
    if (entry.keeps_rows) turn.payload_bytes.push_back(payload.bytes.size());
  }
  if (rows.header != nullptr) turn.header = *rows.header;

  std::optional<uint64_t> checksum = rows.checksum;
  SessionMessage* const message = rows.message.get();
  if (message != nullptr) turn.session = {message->session_key, message->sequence, message->bookmark};
  if (message != nullptr && body.size() != message->payload.bytes.size()) {
    const auto first = static_cast<uint64_t>(body.data() - message->payload.bytes.data());
    turn.piece = Extent{first == 0 ? 0 : message->stored_at + first, body.size(),
                        checksum ? *checksum : Checksum(body)};
    checksum.reset();
    if (rows.sequel) turn.session->unfinished = {*rows.sequel, message->signals, first + body.size()};
    body = first == 0 ? message->payload.bytes : std::string_view();
  }
  const uint64_t offset = batch.Add(Pack(entry.record), body, checksum);
  if (message != nullptr && !body.empty()) message->stored_at = offset;
  return {offset, body.size()};
}

}  // namespace

std::shared_ptr<TableLog> TableLog::Open(std::shared_ptr<LogWriter> writer, LogConfig config) {
  auto log = std::make_shared<TableLog>(std::move(writer), std::move(config));
  log->Recover();
  log->writer_->Enrol(log, log->end_.stamp);
  return log;
}

fs::path TableLog::PathOf(uint64_t segment_number) const {
  return config_.folder / fmt::format("{:010}.log", segment_number);
}

void TableLog::Recover() {
  if (!fs::exists(config_.folder)) return;
  std::set<uint64_t> numbers;
  std::set<uint64_t> marks;
  for (const fs::directory_entry& entry : fs::directory_iterator(config_.folder)) {
    const std::optional<int64_t> number = ParseInteger(entry.path().stem().string());
    if (number && entry.path() == PathOf(*number)) numbers.insert(*number);
    if (number && entry.path() == MarkOf(*number)) marks.insert(*number);
    if (entry.path().extension() == StoredFile::kUnfinished) fs::remove(entry.path());
  }
  if (!marks.empty() && (numbers.empty() || *marks.rbegin() > *numbers.rbegin()))
    throw Damage(PathOf(*marks.rbegin()), 0, "it is missing");
  for (const uint64_t number : numbers) {
    if (!segments_.empty() && number != segments_.back().number + 1)
      throw Damage(PathOf(segments_.back().number + 1), 0, "it is missing");
    const FrameFile file(PathOf(number), FileKind::kLog);
    segments_.push_back({.number = number, .bytes = file.size()});
    file.Unpack(file.FrameAt(FrameFile::kFirstFrame), segments_.back().start);
  }
  if (segments_.empty()) return;
  RecoverLastSegment();
  for (const uint64_t mark : marks) MoveMark(mark, segments_.back().number);
}

fs::path TableLog::MarkOf(uint64_t segment_number) const {
  return PathOf(segment_number).replace_extension(".last");
}

// A mark that fails, or lags after a crash, only leaves the loss of one more file unseen.
void TableLog::MoveMark(uint64_t from, uint64_t to) const {
  if (::rename(MarkOf(from).c_str(), MarkOf(to).c_str()) == 0) return;
  const Descriptor made(::open(MarkOf(to).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

void TableLog::RecoverLastSegment() {
  const FrameFile file(PathOf(segments_.back().number), FileKind::kLog);
  const Frame second = file.FrameAt(file.FrameAt(FrameFile::kFirstFrame).end());
  file.Unpack(second, state_);
  end_ = segments_.back().start;
  good_bytes_ = head_bytes_ = second.end();
  bool sealed = true;
  for (const uint64_t size = file.size(); good_bytes_ < size;) {
    Frame frame;
    try {
      frame = file.FrameAt(good_bytes_);
      if (frame.body.size != 0) file.Read(frame.body);
    } catch (const Damage&) {
      if (file.HasSealAfter(good_bytes_)) throw;
      recovered_.notice = fmt::format("cut a torn tail of {} bytes off {} at offset {}", size - good_bytes_,
                                      file.path().string(), good_bytes_);
      break;
    }
    good_bytes_ = frame.end();
    sealed = frame.is_seal();
    if (sealed) continue;
    Record record;
    file.Unpack(frame, record);
    Apply(record, frame.body, end_, state_);
    if (record.turn && first_stamp_ == 0) first_stamp_ = record.turn->stamp;
  }
  recovered_.feed = {end_.position, state_.producers};
  recovered_.sessions = state_.sessions;
  for (const auto& [key, session] : state_.sessions) {
    if (!session.unfinished) continue;
    recovered_.unfinished_rows[key] =
        file.Read(session.message).erase(0, session.unfinished->delivered_bytes);
  }

  // A process that was killed may have left all this in the page cache alone.
  file_.emplace(StoredFile::Reopen(disk(), file.path(), good_bytes_));
  file_->Sync();
  synced_bytes_ = good_bytes_;
  SyncFolder(disk(), config_.folder);
  if (!sealed) Seal();
  Publish();
}

void TableLog::Append(engine::Turn turn, Callback<void()> when_on_disk) {
  const RawRowsPtr* rows = std::any_cast<RawRowsPtr>(&turn.raw);
  TurnRecord record{.verdict = std::move(turn.verdict),
                    .producers = std::move(turn.producers),
                    .accepted = turn.accepted,
                    .rejected = turn.rejected,
                    .unread = turn.unread};
  writer_->Queue({shared_from_this(),
                  {.turn = std::move(record)},
                  rows != nullptr ? *rows : nullptr,
                  turn.decoded,
                  std::move(when_on_disk)});
}

void TableLog::AfterAppended(Callback<void()> action) { writer_->Queue({.when_on_disk = std::move(action)}); }

void TableLog::SaveSession(SessionRecord record, Callback<void()> when_on_disk) {
  writer_->Queue({.log = shared_from_this(),
                  .record = {.session = std::move(record)},
                  .when_on_disk = std::move(when_on_disk)});
}

bool TableLog::IsRetaining() const {
  const std::lock_guard lock(mutex_);
  return config_.retention || std::ranges::any_of(pins_, [](const auto& weak) {
           const std::shared_ptr<Pin> pin = weak.lock();
           return pin != nullptr && pin->awaits_rows;
         });
}

std::shared_ptr<TableLog::Pin> TableLog::MakePin() {
  auto pin = std::make_shared<Pin>();
  const std::lock_guard lock(mutex_);
  pins_.push_back(pin);
  return pin;
}

engine::FeedPosition TableLog::end() const {
  const std::lock_guard lock(mutex_);
  return synced_;
}

bool TableLog::AwaitTurns(uint64_t turns, std::chrono::milliseconds timeout) const {
  std::unique_lock lock(mutex_);
  return grown_.wait_for(lock, timeout, [&] { return synced_.turns >= turns; });
}

uint64_t TableLog::bytes() const {
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.bytes;
  return bytes;
}

size_t TableLog::SegmentsAfter(uint64_t turns) const {
  const std::lock_guard lock(mutex_);
  if (turns >= synced_.turns) return 0;
  const auto later = std::ranges::partition_point(
      segments_, [&](const Segment& segment) { return segment.start.position.turns <= turns; });
  return static_cast<size_t>(segments_.end() - later) + 1;
}

std::optional<TableLog::Segment> TableLog::FindSegment(
    const std::function<bool(const SegmentStart&)>& is_early_enough) const {
  const std::lock_guard lock(mutex_);
  if (segments_.empty()) return std::nullopt;
  return *(std::partition_point(segments_.begin() + 1, segments_.end(),
                                [&](const Segment& segment) { return is_early_enough(segment.start); }) -
           1);
}

void TableLog::Write(std::span<LogWriter::Entry* const> entries, uint64_t headroom_bytes, Staging& staging) {
  if (dropped_) return;
  if (!file_ || (good_bytes_ >= config_.segment_bytes + head_bytes_ && MayRoll())) Roll();
  // A failed sync may also have cost the seal before, which had none of its own.
  if (has_torn_tail_) file_->CutTo(good_bytes_ = synced_bytes_);
  FrameBatch batch(good_bytes_);
  if (has_torn_tail_) batch.Seal();
  std::deque<std::string> joined;
  std::vector<Extent> bodies;
  for (LogWriter::Entry* entry : entries) bodies.push_back(LayOut(*entry, batch, joined));
  const bool has_rows = std::ranges::any_of(bodies, [](const Extent& body) { return body.size != 0; });
  const uint64_t kept_free = headroom_bytes + CountUncheckpointed(0);
  if (has_rows && file_->FreeBytes() < batch.end() - good_bytes_ + kept_free) {
    throw SystemError(fmt::format("cannot write {} and leave {} MiB for checkpoints",
                                  PathOf(segments_.back().number).string(), (kept_free >> 20) + 1),
                      ENOSPC);
  }

  has_torn_tail_ = true;
  file_->Append(batch.pieces(), &staging);
  file_->Sync();
  has_torn_tail_ = false;
  CountUncheckpointed(batch.end() - good_bytes_);
  good_bytes_ = synced_bytes_ = batch.end();
  for (size_t i = 0; i < entries.size(); ++i) {
    const Record& record = entries[i]->record;
    Apply(record, bodies[i], end_, state_);
    if (!record.turn) continue;
    if (first_stamp_ == 0) first_stamp_ = record.turn->stamp;
    if (record.turn->session) is_within_message_ = record.turn->session->unfinished.has_value();
  }
  Seal();
  Publish();
}

uint64_t TableLog::CountUncheckpointed(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  uint64_t total = 0;
  for (const std::weak_ptr<Pin>& weak : pins_) {
    const std::shared_ptr<Pin> pin = weak.lock();
    if (pin == nullptr || pin->awaits_rows) continue;
    const uint64_t turns = pin->turns;
    if (std::exchange(pin->seen_turns, turns) != turns) pin->bytes_since = 0;
    total += pin->bytes_since += bytes;
  }
  return total;
}

// It needs no sync of its own: without it, damage before it would only be taken for a torn tail.
void TableLog::Seal() {
  FrameBatch batch(good_bytes_);
  batch.Seal();
  try {
    file_->Append(batch.pieces());
    good_bytes_ = batch.end();
  } catch (const Error&) {
    has_torn_tail_ = true;
  }
}

void TableLog::Publish() {
  const std::lock_guard lock(mutex_);
  synced_ = end_.position;
  segments_.back().bytes = good_bytes_;
  grown_.notify_all();
}

// Later pieces of a message point into the segment that has the first.
bool TableLog::MayRoll() const {
  return !is_within_message_ && std::ranges::none_of(state_.sessions, [](const auto& entry) {
    return entry.second.unfinished.has_value();
  });
}

void TableLog::Roll() {
  const uint64_t number = segments_.empty() ? 1 : segments_.back().number + 1;
  FrameBatch batch(FileKind::kLog);
  batch.Add(Pack(end_));
  batch.Add(Pack(state_));
  batch.Seal();
  StoredFile file = StoredFile::Create(disk(), PathOf(number));
  file.Append(batch.pieces());
  // Once the new one may have its name, recovery would not see what the old one got.
  file_.reset();
  file.Commit();
  MoveMark(number - 1, number);
  file_.emplace(std::move(file));
  good_bytes_ = synced_bytes_ = head_bytes_ = batch.end();
  has_torn_tail_ = false;
  first_stamp_ = 0;
  const std::lock_guard lock(mutex_);
  segments_.push_back({number, end_, good_bytes_});
}

bool TableLog::IsSpent(const SegmentStart& point, uint64_t now_stamp) {
  std::erase_if(pins_, [](const auto& pin) { return pin.expired(); });
  return (!config_.retention || point.stamp + RetentionMicroseconds() <= now_stamp) &&
         std::ranges::none_of(pins_, [&](const auto& weak) {
           const std::shared_ptr<Pin> pin = weak.lock();
           return pin != nullptr && pin->turns < point.position.turns;
         });
}

uint64_t TableLog::RetentionMicroseconds() const {
  constexpr std::chrono::milliseconds kLongest = std::chrono::years(1000);
  return std::chrono::microseconds(std::min(config_.retention.value_or(kLongest), kLongest)).count();
}

// One at a time, so that a power cut leaves no gap.
void TableLog::RemoveSpentSegments(uint64_t now_stamp) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (segments_.size() < 2 || !IsSpent(segments_[1].start, now_stamp)) return;
    const Segment spent = std::move(segments_.front());
    segments_.pop_front();
    lock.unlock();
    try {
      RemoveFile(disk(), PathOf(spent.number));
    } catch (const Error&) {
      lock.lock();
      if (std::error_code unknown; fs::exists(PathOf(spent.number), unknown)) segments_.push_front(spent);
      throw;
    }
  }
}

void TableLog::Tidy(uint64_t now_stamp) try {
  if (dropped_) return;
  RemoveSpentSegments(now_stamp);
  const bool has_aged =
      first_stamp_ != 0 && first_stamp_ + RetentionMicroseconds() / kSegmentsPerRetention <= now_stamp;
  std::unique_lock lock(mutex_);
  const bool is_spent = good_bytes_ > 2 * head_bytes_ + kWorthFreeingBytes && IsSpent(end_, now_stamp);
  lock.unlock();
  if (!(has_aged || is_spent) || !MayRoll()) return;
  Roll();
  RemoveSpentSegments(now_stamp);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): it can wait, and the next write will complain.
}

}  // namespace penstock::storage
