#include "ingress/connectors/kafka/group/group_sinks.h"

#include <utility>

#include "engine/exchange/partial.h"
#include "ingress/connectors/sink_thread.h"
#include "ingress/formats/partial_states.h"

namespace penstock::ingress {
namespace {

class TransactionOutlet final : public Outlet {
 public:
  using Produce = std::function<void(std::string_view bytes, const std::stop_token&)>;

  explicit TransactionOutlet(Produce produce) : produce_(std::move(produce)) {}

  void Open(const std::stop_token& stop) override { stop_ = stop; }
  void Write(std::string_view bytes) override { produce_(bytes, stop_); }
  void Close() override {}

 private:
  const Produce produce_;
  std::stop_token stop_;
};

class BorrowedSink final : public engine::Sink {
 public:
  explicit BorrowedSink(engine::Sink& sink) : sink_(sink) {}

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    sink_.Encode(columns, rows, out);
  }
  void Write(std::string bytes, Done done) override {
    sink_.Write(std::move(bytes), [open = open_, done = std::move(done)](std::optional<Error> error) {
      done(std::move(error));
    });
  }
  void Close(Done done) override { std::exchange(open_, nullptr)->closed = std::move(done); }
  void Cancel() override {}

 private:
  // Held by the sink until Close, and by each write until it is over.
  struct Open {
    ~Open() {
      if (closed) closed(std::nullopt);
    }
    Done closed;
  };

  engine::Sink& sink_;
  std::shared_ptr<Open> open_ = std::make_shared<Open>();
};

}  // namespace

std::unique_ptr<engine::Sink> MakeExchangeSink(const StageContext& context, Counter& sent_bytes) {
  const auto produce = [context, &sent_bytes](std::string_view bytes, const std::stop_token& stop) {
    sent_bytes.Add(bytes.size());
    while (const std::optional<engine::PartialHeader> header = engine::PeekPartial(bytes)) {
      context.writer.Produce(context.group.exchange_topic, static_cast<int32_t>(header->range),
                             {bytes.substr(0, header->total_bytes())}, stop);
      bytes.remove_prefix(header->total_bytes());
    }
  };
  return MakeThreadSink(EncoderOf(PartialStatesFormat()), std::make_unique<TransactionOutlet>(produce));
}

std::unique_ptr<engine::Sink> MakeTargetSink(const StageContext& context) {
  const KafkaTable& target = *context.group.tables.target;
  const auto produce = [&target, &writer = context.writer](std::string_view bytes,
                                                           const std::stop_token& stop) {
    for (const OutgoingMessage& message : OutgoingMessages(bytes))
      writer.Produce(target.topics.front(), target.sink_partition, message, stop);
  };
  return MakeThreadSink(target.encoder, std::make_unique<TransactionOutlet>(produce));
}

std::unique_ptr<engine::Sink> BorrowSink(engine::Sink& sink) { return std::make_unique<BorrowedSink>(sink); }

}  // namespace penstock::ingress
