#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "engine/base/mailbox.h"
#include "ingress/producer/link.h"
#include "ingress/producer/rdma_writer.h"

namespace penstock::producer {
namespace {

// Like libzmq it has a thread, so that rows leave and heartbeats go on while the program does other
// things. It connects whenever it has something to send and no connection.
class RdmaLink final : public Link {
 public:
  RdmaLink(const Address& address, std::string token)
      : address_("rdma://" + address.ToString()), token_(std::move(token)) {
    const verbs::Manager there_is_a_device;
    daemon_ = verbs::Resolve(address);
    thread_ = std::thread([this] { Run(); });
  }

  ~RdmaLink() override {
    mailbox_.Post([this] { stop_by_ = Clock::System().Now() + kLinger; });
    thread_.join();
  }

  void Send(const std::string& header, std::shared_ptr<const std::string> payload) override {
    mailbox_.Post([this, header, payload = std::move(payload)] {
      Try([&] {
        if (!writer_) writer_.emplace(daemon_, token_, std::bind_front(&RdmaLink::Deliver, this));
        writer_->Queue(header, payload);
      });
    });
  }

  std::optional<std::string> Receive(std::chrono::milliseconds timeout) override {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return !replies_.empty() || failure_; });
    if (failure_) throw Error(*failure_);
    if (replies_.empty()) return std::nullopt;
    std::string reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

  size_t best_payload_bytes() const override { return slot_bytes_; }
  const std::string& address() const override { return address_; }
  std::string Diagnosis() const override {
    const std::lock_guard lock(mutex_);
    return diagnosis_;
  }

  bool held_up() const override { return held_up_; }
  void SendAhead(const std::string& header) override {
    mailbox_.Post([this, header] {
      if (writer_) writer_->QueueAhead(header);
    });
  }
  std::optional<Error> obstacle() const override {
    const std::lock_guard lock(mutex_);
    return obstacle_;
  }
  Losses losses() const override {
    return {lost_connections_, "if the daemon's log says that it was silent, writing a slot of " +
                                   std::to_string(slot_bytes_ >> 10) +
                                   " KiB takes too long: raise rdma.timeout or lower rdma.slot"};
  }

 private:
  void Run() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // They are the program's.
    while (!stop_by_ || (writer_ && !writer_->drained() && Clock::System().Now() < *stop_by_)) {
      const auto [events, completions] = writer_ ? writer_->descriptors() : std::array{-1, -1};
      std::array<pollfd, 3> items = {
          {{mailbox_.descriptor(), POLLIN}, {events, POLLIN}, {completions, POLLIN}}};
      poll(items.data(), items.size(), SleepMillis());
      if (items[0].revents != 0) mailbox_.RunPosted();
      if (writer_) Try([&] { writer_->Work(); });
      held_up_ = writer_ && writer_->held_up();
    }
    writer_.reset();
  }

  // -1 is until something happens.
  int SleepMillis() const {
    const std::optional<Instant> due = stop_by_ || !writer_ ? stop_by_ : writer_->due();
    if (!due) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*due - Clock::System().Now());
    return static_cast<int>(std::max<int64_t>(left.count(), 0));
  }

  template <typename Step>
  void Try(const Step& step) {
    try {
      step();
    } catch (const std::exception& error) {
      writer_.reset();
      const std::lock_guard lock(mutex_);
      ++lost_connections_;
      diagnosis_ = error.what();
      obstacle_.reset();
      if (dynamic_cast<const RdmaWriter::Obstacle*>(&error) != nullptr) obstacle_ = CurrentError();
      if (dynamic_cast<const verbs::MemlockError*>(&error) != nullptr) failure_ = CurrentError();
      changed_.notify_one();
    }
  }

  void Deliver(std::string reply, const protocol::RdmaTerms& terms) {
    slot_bytes_ = terms.slot_bytes;
    const std::lock_guard lock(mutex_);
    replies_.push_back(std::move(reply));
    diagnosis_.clear();
    obstacle_.reset();
    changed_.notify_one();
  }

  const std::string address_;
  const std::string token_;
  sockaddr_storage daemon_{};
  std::atomic<size_t> slot_bytes_ = 0;
  std::atomic<bool> held_up_ = false;
  std::atomic<uint64_t> lost_connections_ = 0;
  Mailbox mailbox_;

  // The thread's own.
  std::optional<RdmaWriter> writer_;
  std::optional<Instant> stop_by_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> replies_;
  std::string diagnosis_ = "is penstockd running there, and is that its --rdma endpoint?";
  std::optional<Error> obstacle_;  // It may pass, unlike `failure_`.
  std::optional<Error> failure_;

  std::thread thread_;
};

}  // namespace

std::unique_ptr<Link> ConnectRdma(const Address& address, const Producer::Credentials& credentials) {
  return std::make_unique<RdmaLink>(address, credentials.token);
}

}  // namespace penstock::producer
