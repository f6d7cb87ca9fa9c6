#include "ingress/transports/pull_intake.h"

#include "engine/runtime/engine.h"
#include "ingress/protocol/wire.h"

namespace penstock::ingress {

PullIntake::PullIntake(FindFedTable find_table, std::shared_ptr<Mailbox> mailbox, const Clock& clock)
    : find_table_(std::move(find_table)), mailbox_(std::move(mailbox)), clock_(clock) {}

void PullIntake::Take(std::string_view table_name, std::string_view producer, Payload payload) {
  protocol::CheckNames(table_name, producer);
  const FedTablePtr table = find_table_(std::string(table_name));
  const std::shared_ptr<TableCounters>& counters = table->feed->config().counters;
  try {
    protocol::CheckPayloadSize(payload.bytes.size());
  } catch (const Error& error) {
    // The sender cannot be told, so the loss must show where its rows are looked for.
    counters->rejected.Add(1, {{.source = std::string(producer), .cause = error.what()}});
    throw Error("table " + Quoted(table->name) + ": " + error.what());
  }

  const uint64_t cost = protocol::Cost(payload.bytes.size());
  engine::Delivery delivery{
      .producer = std::string(producer), .transport = Transport::kZmqPull, .paused = paused_};
  if (!payload.bytes.empty()) {
    delivery.decode = [format = table->format, payload = std::move(payload),
                       &pool = table->feed->engine().pool()] {
      return format->Decode(payload, std::nullopt, pool);
    };
  }
  const auto entry = outstanding_by_table_.try_emplace(counters).first;
  ++entry->second;
  delivery.done = [this, mailbox = mailbox_, entry, cost](const Receipt&) {
    mailbox->Post([this, entry, cost] {
      outstanding_cost_ -= cost;
      if (--entry->second == 0) outstanding_by_table_.erase(entry);
    });
  };
  window_bytes_ = table->feed->engine().in_flight_bytes();
  outstanding_cost_ += cost;
  if (outstanding_cost_ >= window_bytes_) full_since_ = counted_until_ = clock_.Now();
  table->feed->Push(std::move(delivery));
}

void PullIntake::Update() {
  if (!full()) return;
  const Instant now = clock_.Now();
  for (const auto& [counters, deliveries] : outstanding_by_table_) {
    counters->backpressure_nanoseconds.Add(std::chrono::nanoseconds(now - counted_until_).count());
  }
  counted_until_ = now;
  // Resuming at half leaves room for a turn of every sender.
  if (outstanding_cost_ <= window_bytes_ / 2) full_since_.reset();
  paused_->store(full() && now - *full_since_ >= kUnnoticedPause);
}

}  // namespace penstock::ingress
