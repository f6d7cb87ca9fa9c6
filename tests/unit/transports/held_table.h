#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "engine/runtime/engine.h"
#include "ingress/transports/fed_table.h"

namespace penstock::ingress::testing {

class ManualClock final : public Clock {
 public:
  Instant Now() const override { return now_.load(); }
  void Advance(std::chrono::nanoseconds by) { now_ = Now() + by; }

 private:
  std::atomic<Instant> now_ = Instant() + std::chrono::hours(1);
};

// A feed whose deliveries finish when the test says so. They are decoded as they are pushed.
class HeldFeed final : public engine::Feed {
 public:
  struct Held {
    engine::Delivery delivery;
    Receipt receipt;
  };

  explicit HeldFeed(engine::Engine& engine) : engine_(engine) {}

  void Push(engine::Delivery delivery) override {
    engine::Decoded decoded = delivery.decode ? delivery.decode() : engine::Decoded();
    for (Rejection& rejection : decoded.rejections) rejection.line += delivery.lines_before;
    const size_t rows = decoded.bundle != nullptr ? decoded.bundle->size() : 0;
    for (size_t row = 0; row < rows; ++row) {
      const uint32_t offset = decoded.bundle->layout().fields[0].offset;
      numbers.push_back(engine::LoadUnaligned<int32_t>(decoded.bundle->record(row) + offset));
      lines.push_back(delivery.lines_before + decoded.lines.LineOf(row));
      producers.push_back(delivery.producer);
    }
    held.push_back({std::move(delivery), {rows, decoded.rejected, 0, decoded.rejections}});
  }
  void Finish(size_t index) {
    const Held finished = std::move(held[index]);
    held.erase(held.begin() + static_cast<ptrdiff_t>(index));
    finished.delivery.done(finished.receipt);
  }
  void FinishAll() {
    while (!held.empty()) Finish(held.size() - 1);
  }

  uint64_t rejected_rows() const override { return 0; }
  const engine::FeedConfig& config() const override { return config_; }
  engine::Engine& engine() const override { return engine_; }
  void End() override {}
  void Fail(Error) override {}
  void CheckIdle() override {}
  void Subscribe(std::shared_ptr<engine::FeedSubscriber>) override {}
  void Unsubscribe(std::shared_ptr<engine::FeedSubscriber>) override {}

  std::deque<Held> held;
  // Of every good row that was pushed: its first column, its line and its producer.
  std::vector<int32_t> numbers;
  std::vector<uint64_t> lines;
  std::vector<std::string> producers;

 private:
  engine::Engine& engine_;
  engine::FeedConfig config_{.table = "t", .counters = std::make_shared<TableCounters>()};
};

// The table t (n INT, s STRING), or t (n INT) if packed.
struct HeldTable {
  explicit HeldTable(const std::string& format = "csv") { Create(format); }
  ~HeldTable() { feed->held.clear(); }  // An upload and its deliveries keep each other alive.

  void Create(const std::string& format) {
    Schema columns = {{"n", Type::kInt}};
    if (format != "packed") columns.push_back({"s", Type::kString});
    Options options({{"format", format}});
    feed = std::make_shared<HeldFeed>(engine);
    table =
        std::make_shared<FedTable>(FedTable{"t", columns, options.all(), MakeFormat(columns, options), feed});
  }
  FindFedTable finder() {
    return [this](const std::string& name) {
      if (name != "t") throw Error("there is no table " + Quoted(name));
      return table;
    };
  }
  TableCounters& counters() const { return *feed->config().counters; }
  // One blank line, which cannot be cut, that takes `share` of what the table may have in flight.
  std::string Filler(double share) const {
    return std::string(static_cast<size_t>(static_cast<double>(engine.in_flight_bytes()) * share) - 1, ' ') +
           '\n';
  }

  ManualClock clock;
  memory::Pool pool{{.limit_bytes = size_t{32} << 20}};
  engine::Engine engine{{.threads = 1}, pool, clock};
  std::shared_ptr<HeldFeed> feed;
  FedTablePtr table;
};

inline Payload PayloadOf(const std::string& bytes) {
  auto owner = std::make_shared<const std::string>(bytes);
  return {*owner, owner};
}

}  // namespace penstock::ingress::testing
