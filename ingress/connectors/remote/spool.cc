#include "ingress/connectors/remote/spool.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "engine/base/value_text.h"
#include "ingress/storage/log_records.h"
#include "ingress/storage/stored_file.h"

namespace penstock::ingress {
namespace {

namespace fs = std::filesystem;

// A parcel's bytes are its frame's body. The Fields of Progress are the log's format too, and leave out
// `holds_results`, which only a job's output has. So that follows them here.
std::string PackParcelHead(uint64_t number, const std::optional<engine::Progress>& progress) {
  return storage::Pack(number, progress, progress && progress->holds_results);
}

Parcel ReadParcel(const storage::FrameFile& file, const storage::Frame& frame) {
  Parcel parcel{.bytes = file.Read(frame.body)};
  bool holds_results = false;
  file.Unpack(frame, parcel.number, parcel.progress, holds_results);
  if (parcel.progress) parcel.progress->holds_results = holds_results;
  return parcel;
}

// Each file is named by the number of its first parcel, and has a frame for each. None straddles a mark,
// which is the number of the last parcel before it.
class Spool final : public engine::SinkLedger {
 public:
  Spool(Route route, Disk& disk, const SinkStart& start, std::chrono::milliseconds interval)
      : route_(std::move(route)), disk_(disk), folder_(start.spool.value()), interval_(interval) {
    storage::MakeFolder(disk_, folder_);
    if (start.mark) storage::Unpack(*start.mark, parcels_);
    for (const fs::directory_entry& entry : std::vector(fs::directory_iterator(folder_), {})) {
      const std::optional<int64_t> first = ParseInteger(entry.path().filename().string());
      if (first && std::cmp_less_equal(*first, parcels_)) {
        released_.push_back({static_cast<uint64_t>(*first), entry.file_size()});
        released_bytes_ += entry.file_size();
      } else {
        storage::RemoveFile(disk_, entry.path());
      }
    }
    std::ranges::sort(released_, {}, &Segment::first);
    shipper_ = std::jthread([this](const std::stop_token& stop) { Ship(stop); });
  }

  // On the sink's thread. It waits while the far end is far behind, or the disk is full.
  void Append(std::string_view bytes, const std::optional<engine::Progress>& progress,
              const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kRetryInterval{100};
    constexpr uint64_t kMostReleasedBytes = uint64_t{64} << 20;
    constexpr size_t kMostReleasedSegments = 4096;
    Disk::Complaint complaint;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] {
      return failure_ || (released_bytes_ < kMostReleasedBytes && released_.size() < kMostReleasedSegments);
    });
    while (!stop.stop_requested()) {
      if (failure_) throw Error(*failure_);
      try {
        return Store(bytes, progress);
      } catch (const Error& error) {
        complaint = disk_.Complain(error.what());
      }
      changed_.wait_for(lock, stop, kRetryInterval, [] { return false; });
    }
    throw Stopped();
  }

  std::string Mark() override {
    const std::lock_guard lock(mutex_);
    if (open_ != nullptr && open_->segment.bytes != 0) marked_.push_back(std::move(open_));
    return storage::Pack(parcels_);
  }

  void Sync() override {
    std::unique_lock lock(mutex_);
    const std::vector<std::unique_ptr<Unsynced>> files = std::exchange(marked_, {});
    lock.unlock();
    for (const std::unique_ptr<Unsynced>& each : files) {
      try {
        each->file.CutTo(each->segment.bytes);
        each->file.Commit();
      } catch (const Error& error) {
        NoteFailure(error);
        throw;
      }
      synced_.push_back(each->segment);
    }
  }

  bool broken() const override {
    const std::lock_guard lock(mutex_);
    return failure_.has_value();
  }

  // There is no hurry while earlier results still wait.
  std::optional<std::chrono::milliseconds> checkpoint_interval() const override {
    constexpr size_t kFewSegments = 8;
    const std::lock_guard lock(mutex_);
    return released_.size() <= kFewSegments ? std::optional(interval_) : std::nullopt;
  }

  void Release() override {
    const std::lock_guard lock(mutex_);
    if (released_.empty()) moved_at_ = Clock::System().Now();
    for (const Segment& segment : std::exchange(synced_, {})) {
      released_.push_back(segment);
      released_bytes_ += segment.bytes;
    }
    changed_.notify_all();
  }

  bool AwaitDelivered(std::chrono::milliseconds timeout) const override {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [&] { return released_.empty(); });
  }

  std::chrono::nanoseconds stuck_for() const override {
    const std::lock_guard lock(mutex_);
    return released_.empty() ? std::chrono::nanoseconds() : Clock::System().Now() - moved_at_;
  }

  void Discard() override {
    shipper_ = {};
    std::error_code left_to_next_start;
    fs::remove_all(folder_, left_to_next_start);
  }

 private:
  struct Segment {
    uint64_t first = 0;
    uint64_t bytes = 0;
  };
  struct Unsynced {
    Segment segment;
    storage::StoredFile file;  // A write that failed may have left more in it.
  };

  fs::path PathOf(uint64_t first) const { return folder_ / std::to_string(first); }

  void Store(std::string_view bytes, const std::optional<engine::Progress>& progress) {
    const uint64_t number = parcels_ + 1;
    if (open_ == nullptr)
      open_ = std::make_unique<Unsynced>(Segment{number}, storage::StoredFile::Create(disk_, PathOf(number)));
    const uint64_t size = open_->segment.bytes;
    if (is_torn_) open_->file.CutTo(size);
    storage::FrameBatch batch =
        size == 0 ? storage::FrameBatch(storage::FileKind::kSpool) : storage::FrameBatch(size);
    batch.Add(PackParcelHead(number, progress), bytes);
    is_torn_ = true;
    open_->file.Append(batch.pieces());
    is_torn_ = false;
    open_->segment.bytes = batch.end();
    parcels_ = number;
  }

  void NoteFailure(const Error& error) {
    const std::lock_guard lock(mutex_);
    failure_ = error;
    changed_.notify_all();
  }

  void Ship(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kTendInterval{500};
    pthread_setname_np(pthread_self(), "spool");
    try {
      // What it has cannot be made again, so it waits for any fault to be put right.
      Dispatch dispatch(route_, stop, /*outlasts_errors=*/true);
      while (!stop.stop_requested()) {
        dispatch.Tend();
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, stop, kTendInterval, [&] { return !released_.empty(); });
        const std::deque<Segment> segments = released_;
        lock.unlock();
        Deliver(segments, dispatch);
      }
    } catch (const Stopped&) {
      return;
    } catch (const std::exception&) {
      NoteFailure(CurrentError());
    }
  }

  void Deliver(const std::deque<Segment>& segments, Dispatch& dispatch) {
    constexpr size_t kMostUnconfirmedBytes = size_t{4} << 20;
    size_t sent_segments = 0;
    const auto confirm = [&] {
      dispatch.Confirm();
      const std::lock_guard lock(mutex_);
      moved_at_ = Clock::System().Now();
      for (; sent_segments != 0; --sent_segments, released_.pop_front()) {
        std::error_code skipped_after_a_restart;
        fs::remove(PathOf(released_.front().first), skipped_after_a_restart);
        released_bytes_ -= released_.front().bytes;
      }
      changed_.notify_all();
    };
    for (const Segment& segment : segments) {
      const storage::FrameFile file(PathOf(segment.first), storage::FileKind::kSpool);
      for (uint64_t offset = storage::FrameFile::kFirstFrame; offset < segment.bytes;) {
        const storage::Frame frame = file.FrameAt(offset);
        dispatch.Send(ReadParcel(file, frame));
        if (dispatch.unconfirmed_bytes() >= kMostUnconfirmedBytes) confirm();
        offset = frame.end();
      }
      ++sent_segments;
    }
    if (!segments.empty()) confirm();
  }

  const Route route_;
  Disk& disk_;
  const fs::path folder_;
  const std::chrono::milliseconds interval_;
  std::vector<Segment> synced_;  // Of the thread that takes checkpoints.

  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  uint64_t parcels_ = 0;
  std::unique_ptr<Unsynced> open_;
  bool is_torn_ = false;
  std::vector<std::unique_ptr<Unsynced>> marked_;
  std::deque<Segment> released_;
  uint64_t released_bytes_ = 0;
  Instant moved_at_ = Clock::System().Now();
  std::optional<Error> failure_;

  std::jthread shipper_;
};

class SpooledOutlet final : public ParcelOutlet {
 public:
  SpooledOutlet(Route route, Disk& disk, const SinkStart& start, std::chrono::milliseconds interval)
      : ParcelOutlet(route), spool_(std::make_shared<Spool>(std::move(route), disk, start, interval)) {}

  void Open(const std::stop_token& stop) override { stop_ = stop; }
  std::shared_ptr<engine::SinkLedger> ledger() const override { return spool_; }

 private:
  void Send(std::string_view bytes, const std::optional<engine::Progress>& progress) override {
    spool_->Append(bytes, progress, stop_);
  }
  void Finish(const std::optional<engine::Progress>& goodbye) override {
    if (goodbye) Send({}, goodbye);
  }

  const std::shared_ptr<Spool> spool_;
  std::stop_token stop_;
};

}  // namespace

std::unique_ptr<Outlet> MakeSpooledOutlet(Route route, Disk& disk, const SinkStart& start,
                                          std::chrono::milliseconds interval) {
  return std::make_unique<SpooledOutlet>(std::move(route), disk, start, interval);
}

}  // namespace penstock::ingress
