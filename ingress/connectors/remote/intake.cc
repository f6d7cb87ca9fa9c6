#include "ingress/connectors/remote/intake.h"

#include <pthread.h>

#include <array>
#include <utility>

#include "ingress/connectors/stopped.h"
#include "ingress/protocol/wire.h"
#include "ingress/transports/pieces.h"

namespace penstock::ingress {
namespace {

constexpr std::chrono::seconds kIntakePatience{3};

}  // namespace

Intake::Intake(FedTablePtr table, std::shared_ptr<const MessageFormat> format, std::shared_ptr<Health> health,
               Connect connect)
    : table_(std::move(table)),
      format_(std::move(format)),
      health_(std::move(health)),
      connect_(std::move(connect)) {}

void Intake::Start() {
  const std::lock_guard lock(mutex_);
  if (!is_closed_ && !thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Intake::AwaitTry() {
  mailbox_->Post([] {});
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kIntakePatience, [&] { return has_tried_ || is_closed_; });
}

void Intake::AwaitRest() {
  mailbox_->Post([] {});
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kIntakePatience,
                    [&] { return !has_tried_ || is_closed_ || table_->feed->is_read(); });
}

void Intake::Close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  std::jthread thread = std::move(thread_);
  lock.unlock();
  thread.request_stop();
  mailbox_->Post([] {});
}

void Intake::SetTried(bool has_tried) {
  const std::lock_guard lock(mutex_);
  has_tried_ = has_tried;
  changed_.notify_all();
}

void Intake::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "intake");
  Retry retry(health_, stop);
  for (; !stop.stop_requested(); Sleep(-1)) {
    if (!table_->feed->is_read()) {
      retry.Succeeded();
      is_stuck_ = false;
      SetTried(false);
    } else if (retry.is_due() && HasRoom()) {
      try {
        std::unique_ptr<Receiver> receiver = connect_(retry);
        if (!is_stuck_) retry.Succeeded();
        *is_cut_off_ = false;
        SetTried(true);
        Serve(*receiver, retry);
        receiver.reset();
        SetTried(false);
      } catch (const Stopped&) {
        return;
      } catch (const std::exception& failure) {
        retry.Failed(failure.what());
        *is_cut_off_ = true;
        SetTried(true);
      }
      unacknowledged_.clear();
    }
  }
}

void Intake::Serve(Receiver& receiver, Retry& retry) {
  constexpr std::chrono::seconds kLastPatience{2};
  MessageBatch many(*format_, PieceBytes(*table_));
  MessageBatch one(*format_, 1);
  std::optional<Instant> leaves_at;
  while (AcknowledgeSafe(receiver, retry)) {
    const Instant now = Clock::System().Now();
    if (!leaves_at && (retry.stop().stop_requested() || !table_->feed->is_read()))
      leaves_at = now + kLastPatience;
    if (leaves_at && unacknowledged_.empty()) return receiver.Leave();
    if (leaves_at && now >= *leaves_at) return;
    const bool may_speak = receiver.pipelines() || unacknowledged_.empty();
    if (!leaves_at && may_speak && HasRoom()) {
      MessageBatch& batch = to_take_singly_ != 0 ? one : many;
      const uint64_t mark = receiver.Receive(batch);
      if (mark == 0) {
        Sleep(receiver.descriptor());
      } else {
        Push(batch, mark);
        mailbox_->RunPosted();
      }
      continue;
    }
    if (may_speak) receiver.Tend();
    const bool is_paused = !HasRoom();
    Sleep(-1);
    if (is_paused)
      table_->feed->config().counters->backpressure_nanoseconds.Add((Clock::System().Now() - now).count());
  }
  // The rows after a bad one were not read. Taken one by one, the messages before and after it get through.
  const Taken& refused = *unacknowledged_.front();
  if (!refused.has_bad_row || table_->feed->config().errors != engine::ErrorPolicy::kFail) return;
  is_stuck_ = std::exchange(to_take_singly_, refused.messages) != 0;
  if (is_stuck_) throw Outage("it cannot get past a bad row, since 'errors' is 'fail'");
}

void Intake::Push(MessageBatch& batch, uint64_t mark) {
  const auto taken = unacknowledged_.emplace_back(std::make_shared<Taken>(mark, batch.count()));
  const auto bytes = std::make_shared<const std::string>(batch.Finish());
  const size_t cost = protocol::Cost(bytes->size());
  outstanding_bytes_ += cost;
  const bool is_logged = table_->log != nullptr;
  const auto settle = [mailbox = mailbox_, taken, is_logged](const Receipt& receipt) {
    const bool is_safe = receipt.unread == 0 && !receipt.unsaved && (is_logged || !receipt.dropped);
    mailbox->Post([taken, is_safe, has_bad_row = receipt.rejected != 0] {
      taken->is_safe = is_safe;
      taken->has_bad_row = has_bad_row;
    });
  };
  PushRaw(*table_, {.payloads = {{*bytes, bytes}}},
          {.transport = Transport::kIntake,
           .bytes = cost,
           .paused = is_cut_off_,
           .logged = settle,
           // What is posted runs on this one's thread, or else never.
           .done = [this, mailbox = mailbox_, settle, cost, is_logged](const Receipt& receipt) {
             if (!is_logged || receipt.unsaved) settle(receipt);  // Or else `logged` has.
             mailbox->Post([this, cost] { outstanding_bytes_ -= cost; });
           }});
}

bool Intake::AcknowledgeSafe(Receiver& receiver, Retry& retry) {
  uint64_t mark = 0;
  for (; !unacknowledged_.empty() && unacknowledged_.front()->is_safe == true; unacknowledged_.pop_front()) {
    mark = unacknowledged_.front()->mark;
    to_take_singly_ -= std::min(to_take_singly_, unacknowledged_.front()->messages);
  }
  if (mark != 0) receiver.Acknowledge(mark);
  if (mark != 0 && std::exchange(is_stuck_, false)) retry.Succeeded();
  return unacknowledged_.empty() || !unacknowledged_.front()->is_safe.has_value();
}

void Intake::Sleep(int descriptor) {
  constexpr int kTickMillis = 100;
  std::array<pollfd, 2> watched = {{{mailbox_->descriptor(), POLLIN, 0}, {descriptor, POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), kTickMillis);
  if (watched[0].revents != 0) mailbox_->RunPosted();
}

}  // namespace penstock::ingress
