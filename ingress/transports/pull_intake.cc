#include "ingress/transports/pull_intake.h"

#include <utility>

#include "engine/runtime/engine.h"
#include "engine/runtime/loss_stream.h"
#include "ingress/protocol/wire.h"
#include "ingress/transports/pieces.h"

namespace penstock::ingress {
namespace {

// Up to here, copying a message's rows costs less than a delivery of their own.
constexpr size_t kSmallPayloadBytes = 4096;

}  // namespace

PullIntake::PullIntake(FindFedTable find_table, std::shared_ptr<Mailbox> mailbox, const Clock& clock)
    : find_table_(std::move(find_table)), mailbox_(std::move(mailbox)), clock_(clock) {}

void PullIntake::Take(std::string_view table_name, std::string_view producer, Payload payload) {
  protocol::CheckNames(table_name, "");
  const FedTablePtr table = find_table_(std::string(table_name));
  const std::shared_ptr<TableCounters>& counters = table->feed->config().counters;
  try {
    protocol::CheckNames(table_name, producer);
    protocol::CheckPayloadSize(payload.bytes.size());
  } catch (const Error& error) {
    // The sender cannot be told, so the loss must show where its rows are looked for.
    const uint64_t rows = table->format->CountRows(payload.bytes, std::nullopt);
    const Rejection rejection{.source = std::string(producer.substr(0, protocol::kMaxProducerNameBytes)),
                              .cause = error.what(),
                              .table = table->name};
    counters->rejected.Add(rows, {rejection});
    table->feed->engine().rejected_rows().Add(rows, {rejection}, nullptr);
    throw Error("table " + Quoted(table->name) + ": " + error.what());
  }

  // A table that fails on a bad row stops at that very row, so its messages stay apart.
  const bool shares = payload.bytes.size() <= kSmallPayloadBytes &&
                      table->feed->config().errors == engine::ErrorPolicy::kSkip;
  if (!shares || table != run_.table || producer != run_.producer || run_.cost >= PieceBytes(*table))
    PushRun();
  const uint64_t cost = protocol::Cost(payload.bytes.size());
  outstanding_cost_ += cost;
  window_bytes_ = table->feed->in_flight_bytes();
  if (outstanding_cost_ >= window_bytes_) full_since_ = counted_until_ = clock_.Now();
  if (!shares) return PushRows(*table, {std::move(payload)}, Track(*table, std::string(producer), cost));

  if (run_.table == nullptr) run_ = {table, std::string(producer)};
  if (!payload.bytes.empty()) run_.payloads.push_back(std::move(payload));
  run_.cost += cost;
}

engine::Delivery PullIntake::Track(const FedTable& table, std::string producer, uint64_t cost) {
  const auto entry = outstanding_by_table_.try_emplace(table.feed->config().counters).first;
  ++entry->second;
  const auto retire = [this, entry, cost] {
    outstanding_cost_ -= cost;
    if (--entry->second == 0) outstanding_by_table_.erase(entry);
  };
  return {.producer = std::move(producer),
          .transport = Transport::kZmqPull,
          .paused = paused_,
          .done = [mailbox = mailbox_, retire](const Receipt&) { mailbox->Post(retire); }};
}

void PullIntake::PushRun() {
  if (run_.table == nullptr) return;
  Run run = std::exchange(run_, {});
  engine::Delivery delivery = Track(*run.table, std::move(run.producer), run.cost);
  delivery.bytes = run.cost;
  PushRaw(*run.table, {.payloads = std::move(run.payloads)}, std::move(delivery));
}

void PullIntake::Update() {
  PushRun();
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
