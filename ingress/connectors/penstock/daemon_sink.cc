#include "ingress/connectors/penstock/daemon_sink.h"

#include <random>
#include <utility>

#include "engine/base/value_text.h"
#include "ingress/connectors/basic_connector.h"
#include "ingress/connectors/remote/spool.h"
#include "ingress/formats/json_rows.h"
#include "ingress/producer/session.h"

namespace penstock::ingress {
namespace {

using namespace std::chrono_literals;

// A session waits for as long as its daemon answers, and all that time it is in Receive.
class StoppableLink final : public producer::Link {
 public:
  StoppableLink(std::unique_ptr<producer::Link> link, const Retry& retry)
      : link_(std::move(link)), retry_(retry) {}

  void Send(const std::string& header, std::shared_ptr<const std::string> payload) override {
    link_->Send(header, std::move(payload));
  }
  std::optional<std::string> Receive(std::chrono::milliseconds timeout) override {
    retry_.CheckStop();
    return link_->Receive(std::min(timeout, 100ms));
  }
  size_t best_payload_bytes() const override { return link_->best_payload_bytes(); }
  const std::string& address() const override { return link_->address(); }
  std::string Diagnosis() const override { return link_->Diagnosis(); }
  bool held_up() const override { return link_->held_up(); }
  void SendAhead(const std::string& header) override { link_->SendAhead(header); }
  std::optional<Error> obstacle() const override { return link_->obstacle(); }
  Losses losses() const override { return link_->losses(); }

 private:
  const std::unique_ptr<producer::Link> link_;
  const Retry& retry_;
};

// What outlasts a connection.
struct SentStream {
  std::string name;  // A bookmark is this, a colon, and a parcel's number.
  bool promises = false;
  bool has_confirmed = false;
  bool is_active = false;
};

class DaemonCourier final : public Courier {
 public:
  DaemonCourier(const DaemonTable& table, SentStream& stream, Retry& retry) : stream_(stream) {
    const Producer::Options options{
        .table = table.name,
        .name = table.producer.value_or(stream.name),
        .resume = true,
        .fingerprint = table.fingerprint,
        .connect_timeout = 1s,
        .reply_timeout = 3s,
        .on_stall = [&retry](const std::string& reason) { retry.Complain(reason); },
        .promises_only = stream.promises,
        .needs_reader = table.needs_reader,
        .json_rows = table.json_rows};
    Guarded([&] { session_.emplace(std::make_unique<StoppableLink>(table.link(), retry), options); });
    const std::string bookmark = session_->resumed_at().value_or("");
    if (bookmark.starts_with(stream.name + ":")) {
      delivered_ = static_cast<uint64_t>(ParseInteger(bookmark.substr(stream.name.size() + 1)).value_or(0));
    } else if (stream.has_confirmed && !bookmark.empty()) {
      throw Error("another job sends to table " + Quoted(table.name) + " as producer " + Quoted(options.name),
                  "give each its own 'producer', or none");
    }
  }

  uint64_t delivered() const override { return delivered_; }

  void Send(const Parcel& parcel) override {
    Producer::Message message{.rows = parcel.bytes,
                              .bookmark = stream_.name + ":" + std::to_string(parcel.number),
                              .no_header = true};
    protocol::CheckPayloadSize(message.rows.size());
    if (const std::optional<engine::Progress>& progress = parcel.progress) {
      const bool has_ended = progress->watermark == kEndOfTime;
      if (stream_.promises && !has_ended && progress->watermark >= kEarliestTimestamp)
        message.watermark = std::min(progress->watermark, kLatestTimestamp);
      message.flush = has_ended || (progress->resting_at_flush != 0 && !progress->idle);
      // A goodbye would make the results that it holds late. It falls silent, and the table's timeout
      // decides.
      message.goodbye = progress->idle && !progress->holds_results;
      stream_.is_active = !message.flush && !progress->idle;
    }
    Guarded([&] { session_->Send(std::move(message)); });
    sent_at_ = Clock::System().Now();
  }

  void Confirm() override {
    Guarded([&] { session_->Drain(); });
    stream_.has_confirmed = true;
  }

  // A job that has no results for a while is not idle unless its inputs are.
  void Tend() override {
    constexpr auto kHeartbeatInterval = 2s;
    Guarded([&] { session_->Poll(0ms); });
    if (!stream_.is_active || Clock::System().Now() - sent_at_ < kHeartbeatInterval) return;
    Guarded([&] { session_->Send({}); });
    sent_at_ = Clock::System().Now();
  }

 private:
  static void Guarded(const auto& call) {
    try {
      call();
    } catch (const protocol::Refusal& refusal) {
      using enum protocol::RefusalCode;
      if (refusal.code() == kNoTable || refusal.code() == kForgotten) throw Outage(refusal.what());
      if (refusal.code() != kFingerprint) throw;
      throw Error(refusal.what(), "both tables need the same columns, 'format' and 'content'");
    } catch (const Error& error) {
      throw Outage(error.what(), error.hint());
    }
  }

  SentStream& stream_;
  std::optional<producer::Session> session_;
  uint64_t delivered_ = 0;
  Instant sent_at_;
};

}  // namespace

void DaemonTable::ChooseFormat(const FormatPtr& own, const Schema& columns) {
  const FormatPtr json = JsonRowsFormat(*own, columns);
  json_rows = json != nullptr;
  format = json_rows ? json : own;
}

std::unique_ptr<engine::Sink> MakeDaemonSink(const DaemonTable& table, const SinkStart& start) {
  constexpr auto kCheckpointInterval = 200ms;
  const bool spools = table.may_spool && start.spool;
  std::random_device random;
  const auto stream = std::make_shared<SentStream>(
      spools ? start.spool->stem().string() : start.job + "-" + std::to_string(random()), start.promises);
  Route route{
      [table, stream](Retry& retry) { return std::make_unique<DaemonCourier>(table, *stream, retry); },
      table.health, true};
  return MakeThreadSink(EncoderOf(table.format),
                        spools ? MakeSpooledOutlet(std::move(route), *table.disk, start, kCheckpointInterval)
                               : MakeDirectOutlet(std::move(route)));
}

}  // namespace penstock::ingress
