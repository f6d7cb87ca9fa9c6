#include "server/script/mailbox.h"

#include <utility>

namespace penstock::server {

class Mailbox::Sink final : public engine::Sink {
 public:
  Sink(std::shared_ptr<Mailbox> mailbox, ingress::FormatPtr format)
      : mailbox_(std::move(mailbox)), format_(std::move(format)) {}

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    format_->Encode(columns, rows, out);
  }

  void Write(std::string bytes, Done done) override {
    Change([&](Mailbox& mailbox) {
      if (mailbox.rows_.empty()) mailbox.moved_at_ = Clock::System().Now();
      mailbox.rows_.push_back(std::move(bytes));
      mailbox.unfinished_.push_back(std::move(done));
    });
  }

  void Close(Done done) override {
    Change([&](Mailbox& mailbox) {
      mailbox.closed_ = true;
      mailbox.unfinished_.push_back(std::move(done));
    });
  }

  void Cancel() override {
    Change([](Mailbox& mailbox) { mailbox.cancelled_ = true; });
  }

 private:
  template <typename Function>
  void Change(const Function& change) {
    // Finishing the close ends the job, after which another thread may destroy this sink.
    const std::shared_ptr<Mailbox> mailbox = mailbox_;
    std::unique_lock lock(mailbox->mutex_);
    change(*mailbox);
    mailbox->changed_.notify_one();
    mailbox->FinishWrites(lock);
  }

  const std::shared_ptr<Mailbox> mailbox_;
  const ingress::FormatPtr format_;
};

std::unique_ptr<engine::Sink> Mailbox::MakeSink(ingress::FormatPtr format) {
  return std::make_unique<Sink>(shared_from_this(), std::move(format));
}

std::optional<std::string> Mailbox::Take(std::chrono::milliseconds timeout) {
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

bool Mailbox::IsNeglected() const {
  constexpr std::chrono::seconds kPatience{10}, kPatienceOfWaitingJob{2};
  const std::lock_guard lock(mutex_);
  return !rows_.empty() &&
         Clock::System().Now() - moved_at_ > (slack_rows_ < rows_.size() ? kPatienceOfWaitingJob : kPatience);
}

void Mailbox::FinishWrites(std::unique_lock<std::mutex>& lock) {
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
