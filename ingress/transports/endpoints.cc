#include "ingress/transports/endpoints.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "ingress/transports/http_carrier.h"
#include "ingress/transports/local_carrier.h"
#include "ingress/transports/rdma/endpoint.h"
#include "ingress/transports/zmq_sockets.h"

namespace penstock::ingress {
namespace {

using std::chrono::milliseconds;

// How often a pause that goes on is added to the counters.
constexpr milliseconds kBusyTick{250};
constexpr milliseconds kLastRepliesLinger{500};

}  // namespace

class Endpoints::Loop {
 public:
  Loop(const EndpointsConfig& config, engine::Engine& engine)
      : zmq_(config.zmq, config.zmq_pull, config.zmq_access, engine.pool().limit_bytes()),
        refusals_(config.log_warning),
        sessions_({.find_table = config.find_table}, mailbox_, refusals_),
        intake_(config.find_table, mailbox_),
        local_(config.local) {
    try {
      if (config.rdma.address) rdma_.emplace(config.rdma, engine, sessions_, refusals_, mailbox_);
    } catch (const Error& error) {
      throw Error("cannot open --rdma at " + config.rdma.address->ToString() + ": " + error.what(),
                  error.hint());
    }
    for (const FedTablePtr& table : config.restored_tables) sessions_.Restore(*table);
    if (local_ != nullptr) local_->Open(sessions_, mailbox_);
    thread_ = std::thread([this] { Run(); });
  }

  HttpCarrier& http() { return http_; }
  const ZmqSockets& zmq() const { return zmq_; }
  const std::optional<RdmaEndpoint>& rdma() const { return rdma_; }
  uint64_t refused_messages() const { return refusals_.count(); }

  void Stop(milliseconds grace, const std::function<uint64_t()>& progress) {
    const std::lock_guard lock(stop_mutex_);
    if (!thread_.joinable()) return;
    mailbox_->Post([this, grace, progress] {
      stopping_ = {grace, progress, progress ? progress() : 0, std::chrono::steady_clock::now()};
      sessions_.StopTaking();
    });
    thread_.join();
    zmq_.Close(kLastRepliesLinger);
  }

 private:
  struct Stopping {
    bool IsPatient() {
      const Instant now = std::chrono::steady_clock::now();
      const uint64_t reached = progress ? progress() : 0;
      if (std::exchange(last_progress, reached) != reached) moved_at = now;
      return now < moved_at + grace;
    }

    milliseconds grace;
    std::function<uint64_t()> progress;
    uint64_t last_progress;
    Instant moved_at;
  };

  void Run() {
    pthread_setname_np(pthread_self(), "endpoints");
    // A worker wakes this thread from a serial section, and must not lose its core to it there.
    const sched_param no_priority{};
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
    enum Item : uint8_t { kMailbox, kRouter, kRdma, kPull, kGate };
    std::vector<zmq_pollitem_t> items = {{nullptr, mailbox_->descriptor(), ZMQ_POLLIN, 0},
                                         {zmq_.router(), 0, ZMQ_POLLIN, 0},
                                         {nullptr, rdma_ ? rdma_->descriptor() : -1, ZMQ_POLLIN, 0},
                                         {zmq_.pull(), 0, ZMQ_POLLIN, 0}};
    for (void* socket : zmq_.gate().sockets()) items.push_back({socket, 0, ZMQ_POLLIN, 0});
    const auto is_ready = [](const zmq_pollitem_t& item) { return item.revents != 0; };
    while (!stopping_ || ((sessions_.busy() || intake_.busy()) && stopping_->IsPatient())) {
      items[kPull].events = !stopping_ && !intake_.full() ? ZMQ_POLLIN : 0;
      if (zmq_poll(items.data(), static_cast<int>(items.size()), SleepMillis()) < 0) continue;
      if (is_ready(items[kMailbox])) mailbox_->RunPosted();
      if (is_ready(items[kRouter])) zmq_.ServeRouter(sessions_);
      if (rdma_) rdma_->Serve(is_ready(items[kRdma]));
      if (is_ready(items[kPull]) && !stopping_) zmq_.ServePull(intake_, refusals_);
      if (std::any_of(items.begin() + kGate, items.end(), is_ready)) zmq_.gate().Serve(refusals_);
      sessions_.Update();
      intake_.Update();
    }
    sessions_.SayFarewell();
    if (local_ != nullptr) local_->Close();
    if (rdma_) rdma_->Close(kLastRepliesLinger);
  }

  // -1 is until something happens.
  long SleepMillis() const {
    std::optional<milliseconds> sleep = rdma_ ? rdma_->patience() : std::nullopt;
    const auto at_most = [&](milliseconds limit) { sleep = std::min(sleep.value_or(limit), limit); };
    if (intake_.full() && !intake_.paused()) at_most(PullIntake::kUnnoticedPause);
    if (sessions_.busy() || intake_.full() || stopping_) at_most(kBusyTick);
    return sleep ? sleep->count() : -1;
  }

  ZmqSockets zmq_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  RefusalLog refusals_;
  Sessions sessions_;
  HttpCarrier http_{sessions_, mailbox_};
  PullIntake intake_;
  LocalCarrier* const local_;
  std::optional<RdmaEndpoint> rdma_;
  std::optional<Stopping> stopping_;
  std::mutex stop_mutex_;
  std::thread thread_;
};

Endpoints::Endpoints(const EndpointsConfig& config, engine::Engine& engine) try
    : loop_(std::make_unique<Loop>(config, engine)) {
} catch (const zmq::error_t& error) {
  throw Error(std::string("cannot start ZeroMQ: ") + error.what());
}

Endpoints::~Endpoints() { Stop(milliseconds(0)); }

const std::string& Endpoints::zmq() const { return loop_->zmq().router_endpoint(); }
const std::string& Endpoints::zmq_pull() const { return loop_->zmq().pull_endpoint(); }
std::string Endpoints::rdma() const { return loop_->rdma() ? loop_->rdma()->endpoint() : ""; }
std::string Endpoints::DescribeRdma() const { return loop_->rdma() ? loop_->rdma()->Describe() : ""; }
std::optional<Error> Endpoints::Fault() const {
  return loop_->rdma() ? loop_->rdma()->Fault() : std::nullopt;
}
std::string Endpoints::Exchange(std::string header, Payload payload) const {
  return loop_->http().Exchange(std::move(header), std::move(payload));
}
uint64_t Endpoints::refused_messages() const { return loop_->refused_messages(); }
RdmaStats Endpoints::rdma_stats() const { return loop_->rdma() ? loop_->rdma()->Stats() : RdmaStats(); }
void Endpoints::Stop(milliseconds grace, const std::function<uint64_t()>& progress) {
  loop_->Stop(grace, progress);
}

}  // namespace penstock::ingress
