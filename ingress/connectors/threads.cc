#include "ingress/connectors/threads.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <atomic>
#include <climits>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "engine/runtime/engine.h"

namespace penstock::ingress {
namespace {

class ThreadSource final : public engine::Source {
 public:
  explicit ThreadSource(Callback<void(Pump&)> body) : body_(std::move(body)) {}
  ~ThreadSource() override { stop_.request_stop(); }

  void Start(std::shared_ptr<engine::Feed> feed) override {
    thread_ = std::jthread([this, feed = std::move(feed)] { Run(*feed); });
  }
  void Stop() override { stop_.request_stop(); }

 private:
  void Run(engine::Feed& feed) {
    pthread_setname_np(pthread_self(), "source");
    try {
      Pump pump(feed, stop_.get_token());
      std::exchange(body_, {})(pump);  // What it holds open is closed as soon as it returns.
    } catch (const Stopped&) {
      return;
    } catch (const std::exception&) {
      feed.Fail(CurrentError());
      return;
    }
    feed.End();
  }

  Callback<void(Pump&)> body_;
  std::stop_source stop_;  // Not the thread's own, since Stop may come before Start or during it.
  std::jthread thread_;
};

class ThreadSink final : public engine::Sink {
 public:
  ThreadSink(Encoder encoder, std::unique_ptr<Outlet> outlet)
      : encoder_(std::move(encoder)),
        ledger_(outlet->ledger()),
        follows_progress_(outlet->follows_progress()),
        is_remote_(outlet->is_remote()),
        outlet_(std::move(outlet)),
        thread_([this](const std::stop_token& destroyed) { Run(destroyed); }) {}
  ~ThreadSink() override { cancel_.request_stop(); }

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    encoder_(columns, rows, out);
  }
  void Write(std::string bytes, Done done) override { Enqueue({std::move(bytes), std::move(done), false}); }
  void Advance(engine::Progress progress, Done done) override {
    Enqueue({{}, std::move(done), false, progress});
  }
  void Close(Done done) override { Enqueue({{}, std::move(done), true}); }
  void Cancel() override { cancel_.request_stop(); }
  bool follows_progress() const override { return follows_progress_; }
  std::shared_ptr<engine::SinkLedger> ledger() const override { return ledger_; }

 private:
  struct Request {
    std::string bytes;
    Done done;
    bool close;
    std::optional<engine::Progress> progress;
  };

  void Enqueue(Request request) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::move(request));
    arrived_.notify_one();
  }

  // All that are waiting. None once the sink is being destroyed.
  std::deque<Request> Dequeue(const std::stop_token& destroyed) {
    constexpr std::chrono::milliseconds kTendInterval{500};
    const auto has_request = [&] { return !requests_.empty(); };
    std::unique_lock lock(mutex_);
    while (is_remote_ && !arrived_.wait_for(lock, destroyed, kTendInterval, has_request) &&
           !destroyed.stop_requested()) {
      lock.unlock();
      Attempt([&] { outlet_->Tend(); });
      lock.lock();
    }
    arrived_.wait(lock, destroyed, has_request);
    return std::exchange(requests_, {});
  }

  template <typename Action>
  void Attempt(const Action& action) {
    if (error_ || cancel_.stop_requested()) return;
    try {
      action();
    } catch (const Stopped&) {
      return;
    } catch (const std::exception&) {
      error_ = CurrentError();
    }
  }

  void Run(const std::stop_token& destroyed) {
    pthread_setname_np(pthread_self(), "sink");
    // A closed pipe or a file-size limit must fail this job, not end the process.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    Attempt([&] { outlet_->Open(cancel_.get_token()); });
    while (outlet_ != nullptr) {
      std::deque<Request> requests = Dequeue(destroyed);
      if (requests.empty()) return;
      for (Request& request : requests) {
        Attempt([&] { Pass(request); });
        if (request.close) outlet_.reset();  // The reader of a pipe sees its end now.
        if (!is_remote_) request.done(error_);
      }
      if (!is_remote_) continue;
      if (outlet_ != nullptr) Attempt([&] { outlet_->Confirm(); });
      for (const Request& request : requests) request.done(error_);
    }
  }

  void Pass(Request& request) {
    if (request.close) return outlet_->Close();
    if (request.progress) return outlet_->Advance(*request.progress);
    outlet_->Write(std::exchange(request.bytes, {}));
  }

  const Encoder encoder_;
  const std::shared_ptr<engine::SinkLedger> ledger_;
  const bool follows_progress_;
  const bool is_remote_;
  std::unique_ptr<Outlet> outlet_;
  std::optional<Error> error_;  // Nothing is written after one.
  std::stop_source cancel_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Request> requests_;
  std::jthread thread_;
};

// The right to write to one file, among all the sinks of the process.
class Turn {
 public:
  using File = std::pair<dev_t, ino_t>;

  Turn(File file, const std::stop_token& stop) : file_(std::move(file)) {
    std::unique_lock lock(Shared().mutex);
    if (!Shared().freed.wait(lock, stop, [&] { return !Shared().busy.contains(file_); })) throw Stopped();
    Shared().busy.insert(file_);
  }
  Turn(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(Shared().mutex);
    Shared().busy.erase(file_);
    Shared().freed.notify_all();
  }

 private:
  struct Turns {
    std::mutex mutex;
    std::condition_variable_any freed;
    std::set<File> busy;
  };
  static Turns& Shared() {
    static Turns turns;
    return turns;
  }

  const File file_;
};

class DescriptorOutlet final : public Outlet {
 public:
  DescriptorOutlet(int descriptor, std::string name, std::string preamble)
      : descriptor_(descriptor), name_(std::move(name)), preamble_(std::move(preamble)) {}

  void Open(const std::stop_token& stop) override {
    writer_.emplace(descriptor_, name_, stop).Write(preamble_);
  }
  void Write(std::string_view bytes) override { writer_->Write(bytes); }
  void Close() override {}

 private:
  const int descriptor_;
  const std::string name_;
  const std::string preamble_;
  std::optional<DescriptorWriter> writer_;
};

}  // namespace

// Shared with the deliveries' `done` callbacks, during which their feed is alive.
struct Pump::Outstanding : std::enable_shared_from_this<Outstanding> {
  Outstanding(engine::Feed& to, std::stop_token stop_token) : feed(to), stop(std::move(stop_token)) {}

  // The most that may be outstanding before a delivery of `more` bytes.
  size_t RoomFor(size_t more) const {
    const size_t limit = feed.engine().in_flight_bytes();
    return limit - std::min(more, limit);
  }

  // Without the mutex, since the feed may run `done` at once.
  void Push(engine::Delivery delivery, size_t more) {
    bytes += more;
    delivery.done = [self = shared_from_this(), more](const Receipt&) { self->Release(more); };
    feed.Push(std::move(delivery));
  }

  void Release(size_t freed) {
    std::unique_lock lock(mutex);
    const bool was_above = bytes > awaited_bytes;
    const bool is_reached = (bytes -= freed) <= awaited_bytes;
    if (next) return PushNext(lock);
    lock.unlock();
    if (was_above && is_reached) changed.notify_one();
  }

  void PushNext(std::unique_lock<std::mutex>& lock) {
    if (std::exchange(pushing, true)) return;
    while (next && bytes <= RoomFor(next_bytes) && !stop.stop_requested()) {
      lock.unlock();
      std::optional<engine::Delivery> delivery = next();
      if (delivery) Push(std::move(*delivery), next_bytes);
      lock.lock();
      if (delivery) continue;
      next = {};
      changed.notify_one();
    }
    pushing = false;
  }

  engine::Feed& feed;
  const std::stop_token stop;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::atomic<size_t> bytes = 0;  // Falls only under the mutex.
  size_t awaited_bytes = 0;       // No fall is worth a wake-up until this is reached.
  bool confirmed = false;
  // During PushAll.
  Callback<std::optional<engine::Delivery>()> next;
  size_t next_bytes = 0;
  bool pushing = false;
};

Pump::Pump(engine::Feed& feed, const std::stop_token& stop)
    : feed_(feed), stop_(stop), poller_(stop), outstanding_(std::make_shared<Outstanding>(feed, stop)) {}

template <typename Condition>
void Pump::WaitForJobs(std::unique_lock<std::mutex>& lock, const Condition& condition) {
  // The wait is counted in steps, so that a stall shows while it lasts.
  constexpr std::chrono::milliseconds kStep{250};
  const std::shared_ptr<TableCounters>& counters = feed_.config().counters;
  while (!condition() && !stop_.stop_requested()) {
    const Instant start = std::chrono::steady_clock::now();
    outstanding_->changed.wait_for(lock, stop_, kStep, condition);
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (counters) counters->backpressure_nanoseconds.Add(static_cast<uint64_t>(waited.count()));
  }
  if (stop_.stop_requested()) throw Stopped();
}

void Pump::WaitUntilOutstanding(size_t most_bytes) {
  std::unique_lock lock(outstanding_->mutex);
  outstanding_->awaited_bytes = most_bytes;
  WaitForJobs(lock, [&] { return outstanding_->bytes <= most_bytes; });
}

void Pump::Push(engine::Delivery delivery, size_t bytes) {
  const size_t room = outstanding_->RoomFor(bytes);
  WaitUntilOutstanding(outstanding_->bytes <= room ? room : std::min(room, engine().in_flight_bytes() / 2));
  outstanding_->Push(std::move(delivery), bytes);
}

void Pump::PushAll(Callback<std::optional<engine::Delivery>()> next, size_t bytes) {
  std::unique_lock lock(outstanding_->mutex);
  outstanding_->next = std::move(next);
  outstanding_->next_bytes = bytes;
  outstanding_->PushNext(lock);
  WaitForJobs(lock, [&] { return !outstanding_->next; });
}

void Pump::WaitUntilConfirmed(const std::string& producer) {
  const auto confirm = [outstanding = outstanding_] {
    const std::lock_guard lock(outstanding->mutex);
    outstanding->confirmed = true;
    outstanding->changed.notify_one();
    return true;
  };
  feed_.Push({.producer = producer, .confirm = confirm});
  std::unique_lock lock(outstanding_->mutex);
  if (!outstanding_->changed.wait(lock, stop_, [&] { return outstanding_->confirmed; })) throw Stopped();
  outstanding_->confirmed = false;
}

memory::Block Pump::Allocate(size_t bytes) {
  const int node = config().stage != nullptr ? config().stage->NextNode() : memory::kAnyNode;
  try {
    return engine().pool().Allocate(bytes, nullptr, node);
  } catch (const memory::OutOfMemory&) {
    WaitUntilOutstanding(0);
  }
  return engine().pool().Allocate(bytes, nullptr, node);
}

void Pump::SleepUntil(Instant time) {
  std::unique_lock lock(outstanding_->mutex);
  outstanding_->changed.wait_until(lock, stop_, time, [] { return false; });
  if (stop_.stop_requested()) throw Stopped();
}

void Pump::WaitUntilReadable(int descriptor) const {
  if (!poller_.Wait(descriptor, POLLIN)) throw Stopped();
}

DescriptorWriter::DescriptorWriter(int descriptor, std::string name, const std::stop_token& stop, Disk* disk)
    : descriptor_(descriptor), name_(std::move(name)), stop_(stop), poller_(stop), disk_(disk) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) {
    const int code = errno;
    throw SystemError("cannot write to " + name_, code);
  }
  identity_ = {status.st_dev, status.st_ino};
  may_block_ = !S_ISREG(status.st_mode) && (::fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0;
}

// A blocking descriptor is shared with other processes, so its mode is not ours to change. Once it
// polls as writable it takes PIPE_BUF bytes without blocking. Ending those at a line end leaves
// whole lines behind if the job is cancelled.
std::string_view DescriptorWriter::NextChunk(std::string_view bytes) const {
  if (!may_block_ || bytes.size() <= PIPE_BUF) return bytes;
  const size_t line_end = bytes.rfind('\n', PIPE_BUF - 1);
  return bytes.substr(0, line_end == std::string_view::npos ? PIPE_BUF : line_end + 1);
}

void DescriptorWriter::Write(std::string_view bytes) const {
  if (bytes.empty()) return;
  constexpr int kRetryMillis = 100;
  const Turn turn(identity_, stop_);
  Disk::Complaint complaint;
  while (!bytes.empty()) {
    if (!poller_.Wait(descriptor_, POLLOUT)) throw Stopped();
    const std::string_view chunk = NextChunk(bytes);
    const ssize_t written =
        (disk_ != nullptr ? *disk_ : Disk::System()).Write(descriptor_, {&chunk, 1}, std::nullopt);
    const int code = errno;
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (disk_ != nullptr && (code == ENOSPC || code == EDQUOT)) {
      complaint = disk_->Complain(SystemError("cannot write to " + name_, code).what());
      poller_.Wait(-1, 0, kRetryMillis);
    } else if (code != EINTR && code != EAGAIN) {
      throw SystemError("cannot write to " + name_, code);
    }
  }
}

std::unique_ptr<engine::Source> MakeThreadSource(Callback<void(Pump&)> body) {
  return std::make_unique<ThreadSource>(std::move(body));
}

std::unique_ptr<engine::Sink> MakeThreadSink(Encoder encoder, std::unique_ptr<Outlet> outlet) {
  return std::make_unique<ThreadSink>(std::move(encoder), std::move(outlet));
}

std::unique_ptr<Outlet> MakeDescriptorOutlet(int descriptor, std::string name, std::string preamble) {
  return std::make_unique<DescriptorOutlet>(descriptor, std::move(name), std::move(preamble));
}

}  // namespace penstock::ingress
