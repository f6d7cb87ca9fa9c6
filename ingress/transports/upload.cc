#include "ingress/transports/upload.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "engine/runtime/engine.h"
#include "ingress/protocol/wire.h"
#include "ingress/transports/pieces.h"
#include "ingress/transports/row_cutter.h"

namespace penstock::ingress {

class Upload::State : public std::enable_shared_from_this<State> {
 public:
  State(FedTablePtr table, std::string producer)
      : table_(std::move(table)),
        producer_(std::move(producer)),
        window_bytes_(table_->feed->in_flight_bytes()),
        clock_(table_->feed->engine().clock()),
        cutter_(table_->format, table_->format_options) {}

  void Write(std::string_view bytes, Callback<void()> ready) {
    cutter_.Append(bytes);
    if (const RowCutter::Piece piece = cutter_.Cut(); !piece.bytes.empty()) Push(piece, {});
    // Every upload has the table's whole allowance, which only a few can use at once.
    WaitUntilBelow(table_->feed->engine().pool().IsCongested() ? 1 : window_bytes_, /*is_pause=*/true,
                   std::move(ready));
  }

  void Finish(bool goodbye, bool flush, Callback<void(const Receipt&)> done) {
    // Pushed even if it is empty, since an empty body still makes its producer heard.
    Push(cutter_.CutRest(), {.goodbye = goodbye || flush, .flush = flush});
    Settle(std::move(done));
  }

  void Settle(Callback<void(const Receipt&)> done) {
    WaitUntilBelow(1, /*is_pause=*/false, [this, done = std::move(done)] { done(total_); });
  }

 private:
  void Push(const RowCutter::Piece& piece, engine::Delivery delivery) {
    delivery.producer = producer_;
    delivery.transport = Transport::kHttp;
    delivery.paused = paused_;
    const uint64_t cost = protocol::Cost(piece.bytes.size());
    delivery.done = [self = shared_from_this(), cost](const Receipt& receipt) {
      self->Retire(cost, receipt);
    };
    {
      const std::lock_guard lock(mutex_);
      outstanding_cost_ += cost;
    }
    const auto bytes = std::make_shared<const std::string>(piece.bytes);
    const auto header = piece.header ? std::make_shared<const std::string>(*piece.header) : nullptr;
    PushRows(*table_, {{*bytes, bytes}, header, piece.lines_before}, std::move(delivery));
  }

  void WaitUntilBelow(uint64_t cost, bool is_pause, Callback<void()> then) {
    std::unique_lock lock(mutex_);
    if (outstanding_cost_ < cost) {
      lock.unlock();
      return then();
    }
    waiter_ = std::move(then);
    wake_below_cost_ = cost;
    if (is_pause || outstanding_cost_ >= window_bytes_) full_since_ = clock_.Now();
    paused_->store(true);
  }

  void Retire(uint64_t cost, const Receipt& receipt) {
    std::unique_lock lock(mutex_);
    AddReceipt(receipt, total_);
    outstanding_cost_ -= cost;
    if (full_since_ && outstanding_cost_ < wake_below_cost_) {
      table_->feed->config().counters->backpressure_nanoseconds.Add(
          std::chrono::nanoseconds(clock_.Now() - *std::exchange(full_since_, std::nullopt)).count());
    }
    if (!waiter_ || outstanding_cost_ >= wake_below_cost_) return;
    const Callback<void()> waiter = std::exchange(waiter_, {});
    paused_->store(false);
    lock.unlock();
    waiter();
  }

  const FedTablePtr table_;
  const std::string producer_;
  const uint64_t window_bytes_;
  const Clock& clock_;
  const std::shared_ptr<std::atomic<bool>> paused_ = std::make_shared<std::atomic<bool>>(false);
  RowCutter cutter_;  // The caller's alone.

  std::mutex mutex_;  // Guards the rest.
  Receipt total_;
  uint64_t outstanding_cost_ = 0;
  Callback<void()> waiter_;
  uint64_t wake_below_cost_ = 0;
  std::optional<Instant> full_since_;
};

Upload::Upload(FedTablePtr table, std::string producer) {
  protocol::CheckNames(table->name, producer);
  state_ = std::make_shared<State>(std::move(table), std::move(producer));
}

Upload::~Upload() = default;

void Upload::Write(std::string_view bytes, Callback<void()> ready) { state_->Write(bytes, std::move(ready)); }

void Upload::Finish(bool goodbye, bool flush, Callback<void(const Receipt&)> done) {
  state_->Finish(goodbye, flush, std::move(done));
}

void Upload::Abandon(Callback<void(const Receipt&)> done) { state_->Settle(std::move(done)); }

}  // namespace penstock::ingress
