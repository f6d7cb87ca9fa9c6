#include "server/script/result_queue.h"

#include <utility>

namespace penstock::server {

class ResultQueue::Sink final : public engine::Sink {
 public:
  Sink(std::shared_ptr<ResultQueue> queue, ingress::FormatPtr format)
      : queue_(std::move(queue)), format_(std::move(format)) {}

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    format_->Encode(columns, rows, out);
  }

  void Write(std::string bytes, Done done) override {
    Change([&](ResultQueue& queue) {
      if (queue.rows_.empty()) queue.moved_at_ = Clock::System().Now();
      queue.rows_.push_back(std::move(bytes));
      queue.unfinished_.push_back(std::move(done));
    });
  }

  void Close(Done done) override {
    Change([&](ResultQueue& queue) {
      queue.closed_ = true;
      queue.unfinished_.push_back(std::move(done));
    });
  }

  void Cancel() override {
    Change([](ResultQueue& queue) { queue.cancelled_ = true; });
  }

 private:
  template <typename Function>
  void Change(const Function& change) {
    // Finishing the close ends the job, after which another thread may destroy this sink.
    const std::shared_ptr<ResultQueue> queue = queue_;
    std::unique_lock lock(queue->mutex_);
    change(*queue);
    queue->changed_.notify_one();
    queue->FinishWrites(lock);
  }

  const std::shared_ptr<ResultQueue> queue_;
  const ingress::FormatPtr format_;
};

std::unique_ptr<engine::Sink> ResultQueue::MakeSink(ingress::FormatPtr format) {
  return std::make_unique<Sink>(shared_from_this(), std::move(format));
}

std::optional<std::string> ResultQueue::Take(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, timeout, [&] { return !rows_.empty() || closed_; })) return "";
  if (rows_.empty()) return std::nullopt;
  std::string rows = std::move(rows_.front());
  rows_.pop_front();
  moved_at_ = Clock::System().Now();
  if (slack_rows_ != 0) {
    --slack_rows_;
    slack_used_bytes_ -= rows.size();
  }
  FinishWrites(lock);
  return rows;
}

bool ResultQueue::IsNeglected() const {
  constexpr std::chrono::seconds kPatience{10}, kPatienceOfWaitingJob{2};
  const std::lock_guard lock(mutex_);
  return !rows_.empty() &&
         Clock::System().Now() - moved_at_ > (slack_rows_ < rows_.size() ? kPatienceOfWaitingJob : kPatience);
}

void ResultQueue::FinishWrites(std::unique_lock<std::mutex>& lock) {
  while (slack_rows_ < rows_.size() && slack_used_bytes_ + rows_[slack_rows_].size() <= slack_bytes_)
    slack_used_bytes_ += rows_[slack_rows_++].size();
  if (std::exchange(finishing_, true)) return;
  const auto waiting = [&] {
    return cancelled_ || rows_.empty() ? 0 : rows_.size() - slack_rows_ + (closed_ ? 1 : 0);
  };
  while (unfinished_.size() > waiting()) {
    engine::Sink::Done done = std::move(unfinished_.front());
    unfinished_.pop_front();
    lock.unlock();
    std::exchange(done, {})(std::nullopt);
    lock.lock();
  }
  finishing_ = false;
}

}  // namespace penstock::server
