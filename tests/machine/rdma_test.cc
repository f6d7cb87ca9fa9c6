// The RDMA endpoint over real verbs, in one process with its producers. It needs a device at $RDMA_ADDR.

#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>

#include "engine/pipeline/arrival.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/progress.h"
#include "ingress/transports/endpoints.h"
#include "penstock/producer.h"
#include "raw_peer.h"
#include "tests/support/catch.h"

namespace penstock::testing {
namespace {

using namespace std::chrono_literals;
using protocol::Frame;
using protocol::FrameKind;
using protocol::RefusalCode;

constexpr size_t kSlotBytes = 4096;
constexpr size_t kSlots = 16;

// Takes a job's place, and keeps the bundles until it is told to let go.
class Keeper final : public engine::FeedSubscriber {
 public:
  void OnPublished(engine::PublicationPtr turn) override {
    const std::lock_guard lock(mutex_);
    for (const auto& part : turn->parts) bundles_.push_back(part.rows->bundle);
  }
  void OnSubscribed(const engine::FeedPosition&) override {}
  void OnFailed(Error) override {}
  void OnUnsubscribed() override {}

  std::vector<engine::BundleRef> Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(bundles_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<engine::BundleRef> bundles_;
};

std::string BytesOf(const std::vector<engine::BundleRef>& bundles) {
  std::string bytes;
  for (const engine::BundleRef& bundle : bundles)
    bytes.append(reinterpret_cast<const char*>(bundle->record(0)), bundle->size() * sizeof(int64_t));
  return bytes;
}

std::string Numbers(int64_t first, size_t bytes) {
  std::string rows(bytes, 0);
  for (size_t at = 0; at < bytes; at += sizeof(first), ++first) std::memcpy(&rows[at], &first, sizeof(first));
  return rows;
}

// Serves the packed table t (n BIGINT).
struct Daemon {
  explicit Daemon(std::chrono::milliseconds timeout = 1h) {
    const char* const host = std::getenv("RDMA_ADDR");
    REQUIRE(host != nullptr);
    const Schema columns = {{"n", Type::kBigInt}};
    Options options(std::vector<Option>{{"format", "packed"}});
    const auto table = std::make_shared<ingress::FedTable>(
        ingress::FedTable{"t", columns, options.all(), ingress::MakeFormat(columns, options),
                          engine::Feed::Create(engine, {.table = "t", .counters = counters})});
    table->feed->Subscribe(keeper);
    endpoints.emplace(
        ingress::EndpointsConfig{
            .zmq = "tcp://127.0.0.1:0",
            .zmq_pull = "tcp://127.0.0.1:0",
            .rdma = {Address{host, 0}, kSlots * kSlotBytes, kSlotBytes, timeout},
            .find_table = [table](const std::string&) -> ingress::FedTablePtr { return table; }},
        engine);
    url = endpoints->rdma();
  }

  RdmaStats stats() const { return endpoints->rdma_stats(); }
  uint64_t disconnects(Disconnect cause) const { return stats().disconnects[static_cast<size_t>(cause)]; }

  // Opens a session, and returns the frame that announces its first rows.
  static Frame Greet(RawPeer& peer, uint32_t bytes) {
    protocol::Request request{.table = "t", .session = 1};
    peer.Send({.kind = FrameKind::kLast, .body = Encode(request)});
    request.fingerprint = peer.TakeReply().fingerprint;
    request.kind = protocol::RequestKind::kRows;
    request.sequence = 1;
    request.payload_bytes = bytes;
    return {.kind = FrameKind::kLast, .written_bytes = bytes, .body = Encode(request)};
  }

  // Until a ping has overtaken its rows.
  void AwaitHeldUp(Producer& producer) const {
    Await([&] {
      producer.Poll(10ms);
      return counters->backpressure_nanoseconds.value() != 0;
    });
  }

  void CheckStillServes() {
    Producer producer(url, {.table = "t", .connect_timeout = 60s});
    producer.Send({Numbers(7, 3 * kSlotBytes)});
    producer.Drain();
    CHECK(BytesOf(keeper->Take()) == Numbers(7, 3 * kSlotBytes));
  }

  memory::Pool pool{{.limit_bytes = size_t{64} << 20}};
  engine::Engine engine{{.threads = 1}, pool};
  std::shared_ptr<Keeper> keeper = std::make_shared<Keeper>();
  std::shared_ptr<TableCounters> counters = std::make_shared<TableCounters>();
  std::optional<ingress::Endpoints> endpoints;
  std::string url;
};

TEST_CASE_METHOD(Daemon, "the engine reads packed rows at the granted address, which is then granted again") {
  RawPeer peer(url);
  const std::string rows = Numbers(1, 800);
  const Frame announcement = Greet(peer, rows.size());
  const Frame grant = peer.TakeGrant();
  peer.Write(grant.address, grant.key, rows);
  peer.Send(announcement, grant.key);
  CHECK(peer.TakeReply().accepted == 100);

  std::vector<engine::BundleRef> bundles = keeper->Take();
  REQUIRE(bundles.size() == 1);
  CHECK(reinterpret_cast<uintptr_t>(bundles[0]->record(0)) == grant.address);
  CHECK(BytesOf(bundles) == rows);

  // It stays out of circulation for as long as anything refers to it.
  peer.Send({.backlog = 4});
  Await([&] { return stats().held_slots == 1 && stats().granted_slots == 4; });
  for (int i = 0; i < 4; ++i) CHECK(peer.TakeGrant().address != grant.address);
  bundles.clear();
  Await([&] { return stats().held_slots == 0; });
  RawPeer next(url);
  next.Send({.backlog = 1});
  CHECK(next.TakeGrant().address == grant.address);
  CHECK(std::pair(stats().bytes_in_place, stats().bytes_copied) == std::pair<uint64_t, uint64_t>(800, 0));
}

TEST_CASE_METHOD(Daemon, "a producer can write only to a slot that is granted to it now") {
  RawPeer peer(url);
  const std::string rows = Numbers(1, kSlotBytes);
  const Frame announcement = Greet(peer, rows.size());
  const Frame held = peer.TakeGrant();
  const Frame grant = peer.TakeGrant();
  peer.Write(held.address, held.key, rows);
  peer.Send(announcement, held.key);
  peer.TakeReply();
  REQUIRE(grant.address == held.address + kSlotBytes);

  const auto check_refused = [](RawPeer& writer, uint64_t address, uint32_t key) {
    CHECK_THROWS_WITH(writer.Write(address, key, Numbers(-2, 16)), Catch::Contains("remote access error"));
  };
  SECTION("not once it has given it back") { check_refused(peer, held.address, held.key); }
  SECTION("not with the key of another slot") { check_refused(peer, held.address, grant.key); }
  SECTION("not across the start") { check_refused(peer, grant.address - 8, grant.key); }
  SECTION("not across the end") { check_refused(peer, grant.address + kSlotBytes - 8, grant.key); }
  SECTION("not with a key that another producer was given") {
    RawPeer other(url);
    check_refused(other, grant.address, grant.key);
  }
  Await([&] { return disconnects(Disconnect::kFailed) == 1; });
  CHECK(BytesOf(keeper->Take()) == rows);
  CheckStillServes();
}

TEST_CASE_METHOD(Daemon, "a frame that breaks a rule is refused with the reason, and ends its connection") {
  RawPeer peer(url);
  Frame frame = Greet(peer, 8);
  std::optional<uint32_t> key = peer.TakeGrant().key;
  std::string reason;
  SECTION("a length beyond the slot") {
    frame.written_bytes = kSlotBytes + 8;
    reason = "a frame announces 4104 bytes in a slot of 4096";
  }
  SECTION("a slot that it could still write") {
    key.reset();
    reason = "a frame with rows must invalidate the key of their slot";
  }
  SECTION("a slot out of turn") {
    key = peer.TakeGrant().key;
    reason = "a frame invalidated another key than that of the oldest grant";
  }
  SECTION("a part that is longer than its whole") {
    frame.kind = FrameKind::kPart;
    frame.written_bytes = 16;
    reason = "a payload is longer than its first part announced";
  }
  SECTION("an unknown kind") {
    frame.kind = FrameKind{9};
    reason = "there is no frame of kind 9";
  }
  peer.Send(frame, key);
  CHECK(peer.TakeReply().text == reason);
  peer.Expect(RDMA_CM_EVENT_DISCONNECTED);
  Await([&] { return stats().free_slots == kSlots; });
  CHECK(endpoints->refused_messages() == 1);
  CheckStillServes();
}

TEST_CASE_METHOD(Daemon, "a wrong request is refused as over ZeroMQ, and its slot returns") {
  RawPeer peer(url);
  Frame frame = Greet(peer, 8);
  SECTION("a length that is not the frame's") { frame.written_bytes = 16; }
  SECTION("no request at all") { frame.body = "garbage"; }
  peer.Send(frame, peer.TakeGrant().key);
  CHECK(peer.TakeReply().code == RefusalCode::kMalformed);
  Await([&] { return stats().bytes_in_place != 0 && stats().held_slots == 0; });
  CheckStillServes();
}

TEST_CASE_METHOD(Daemon, "a connection of another version is turned down with the reason") {
  CHECK_THROWS_WITH(RawPeer(url, "PNST\x09"),
                    Catch::Contains("REJECTED the message is of protocol version 9"));
  CheckStillServes();
}

TEST_CASE_METHOD(Daemon, "rows that are kept take half of the pool, and the rest are copied out") {
  Producer producer(url, {.table = "t", .connect_timeout = 60s});
  REQUIRE(producer.best_message_bytes() == kSlotBytes);
  for (size_t i = 0; i < 5 * kSlots; ++i) producer.Send({Numbers(static_cast<int64_t>(i) * 512, kSlotBytes)});
  producer.Drain();
  Await([&] { return stats().bytes_in_place + stats().bytes_copied == 5 * kSlots * kSlotBytes; });
  CHECK(stats().held_slots == kSlots / 2);
  CHECK(stats().bytes_in_place == kSlots / 2 * kSlotBytes);
  CHECK(BytesOf(keeper->Take()) == Numbers(0, 5 * kSlots * kSlotBytes));
  Await([&] { return stats().held_slots == 0; });
}

TEST_CASE_METHOD(Daemon, "a message of any size arrives whole, also one larger than the pool") {
  Producer producer(url, {.table = "t", .connect_timeout = 60s});
  for (const size_t bytes :
       {size_t{0}, size_t{8}, kSlotBytes, kSlotBytes + 8, 2 * kSlotBytes, 99 * kSlotBytes}) {
    producer.Send({Numbers(5, bytes)});
    producer.Drain();
    CHECK(BytesOf(keeper->Take()) == Numbers(5, bytes));
  }
}

TEST_CASE_METHOD(Daemon, "more producers than slots all get through, though idle ones keep their grants") {
  std::list<Producer> producers;
  while (producers.size() < 2 * kSlots)
    producers.emplace_back(url,
                           Producer::Options{.table = "t", .connect_timeout = 60s, .reply_timeout = 60s});
  CHECK(stats().granted_slots == kSlots / 4);
  for (int round = 0; round < 5; ++round) {
    for (Producer& producer : producers) producer.Send({Numbers(0, kSlotBytes)});
  }
  for (Producer& producer : producers) {
    producer.Drain();
    CHECK(producer.progress().accepted == 5 * 512);
  }
  producers.clear();
  keeper->Take();
  Await([&] { return stats().free_slots == kSlots && disconnects(Disconnect::kClosed) == 2 * kSlots; });
}

TEST_CASE_METHOD(Daemon, "frozen producers leave slots for others, who wait if even those run out") {
  std::list<RawPeer> frozen;
  const auto freeze_until_granted = [&](size_t slots) {
    frozen.emplace_back(url).Send({.backlog = 100});
    Await([&] { return stats().granted_slots == slots; });
  };
  for (const size_t slots : {4, 8, 12, 13, 14, 15, 16}) freeze_until_granted(slots);

  Producer producer(url, {.table = "t", .connect_timeout = 60s});
  producer.Send({Numbers(1, 8)});
  AwaitHeldUp(producer);
  CHECK(producer.progress().messages == 0);
  frozen.pop_back();
  producer.Drain();
  CHECK(BytesOf(keeper->Take()) == Numbers(1, 8));
}

TEST_CASE_METHOD(Daemon, "a message of several slots waits until its table has room for the copy") {
  std::optional<RawPeer> first(url);
  Frame part = Greet(*first, protocol::kMaxPayloadBytes);
  part.kind = FrameKind::kPart;
  part.written_bytes = kSlotBytes;
  first->Send(part, first->TakeGrant().key);
  Await([&] { return stats().bytes_copied == kSlotBytes; });

  Producer producer(url, {.table = "t", .connect_timeout = 60s});
  producer.Send({Numbers(1, 20 * kSlotBytes)});
  AwaitHeldUp(producer);
  CHECK(stats().bytes_copied <= (1 + kSlots / 4) * kSlotBytes);

  Producer small(url, {.table = "t", .connect_timeout = 60s});
  small.Send({Numbers(0, 8)});
  small.Drain();
  first.reset();
  producer.Drain();
  CHECK(BytesOf(keeper->Take()) == Numbers(0, 8 + 20 * kSlotBytes));
}

TEST_CASE("a silent producer is dropped, and one that only has nothing to send is not") {
  Daemon daemon(2s);
  const Producer idle(daemon.url, {.table = "t", .connect_timeout = 60s});
  RawPeer silent(daemon.url);
  silent.Send({.backlog = 100});
  Await([&] { return daemon.stats().granted_slots == 8; });
  silent.Expect(RDMA_CM_EVENT_DISCONNECTED);
  Await([&] { return daemon.disconnects(Disconnect::kSilent) != 0; });
  CHECK(daemon.stats().granted_slots == 4);
  CHECK(daemon.stats().connections == 1);
}

}  // namespace
}  // namespace penstock::testing
