#include "ingress/connectors/sink_thread.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace penstock::ingress {
namespace {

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

}  // namespace

std::unique_ptr<engine::Sink> MakeThreadSink(Encoder encoder, std::unique_ptr<Outlet> outlet) {
  return std::make_unique<ThreadSink>(std::move(encoder), std::move(outlet));
}

}  // namespace penstock::ingress
