#include <atomic>
#include <numeric>
#include <zmq.hpp>

#include "held_table.h"
#include "ingress/protocol/wire.h"
#include "ingress/transports/endpoints.h"
#include "ingress/transports/pull_intake.h"
#include "ingress/transports/row_cutter.h"
#include "ingress/transports/upload.h"
#include "tests/support/catch.h"

namespace penstock::ingress::testing {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<int32_t>;
using Lines = std::vector<uint64_t>;

struct Puller : HeldTable {
  void Settle() {
    mailbox->RunPosted();
    intake.Update();
  }

  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  PullIntake intake{finder(), mailbox, clock};
};

TEST_CASE_METHOD(Puller, "small PULL messages share a delivery, and each is still read alone") {
  for (const char* rows :
       {"1,a", "s,n\nb,2\n", "3,\"open\n", "4,d\"\n", "", "\nx,e\n5,longer than inline\n"}) {
    intake.Take("t", "p", PayloadOf(rows));
  }
  intake.Take("t", "q", PayloadOf("6,f"));
  intake.Take("t", "p", PayloadOf("7,g"));
  Settle();
  CHECK(feed->numbers == Numbers{1, 2, 4, 5, 6, 7});
  CHECK(feed->lines == Lines{1, 2, 1, 3, 1, 1});
  CHECK(feed->producers == std::vector<std::string>{"p", "p", "p", "p", "q", "p"});
  REQUIRE(feed->held.size() == 3);
  const Receipt& shared = feed->held[0].receipt;
  CHECK(shared.rejected == 2);
  CHECK(shared.rejections.at(1).line == 2);
}

TEST_CASE_METHOD(Puller, "PULL pauses when full, tells the feed if that lasts, and resumes at half") {
  for (int i = 0; i < 3; ++i) {
    CHECK_FALSE(intake.full());
    intake.Take("t", "", PayloadOf(Filler(0.4)));
  }
  Settle();
  const auto paused = feed->held[0].delivery.paused;
  CHECK(intake.full());
  CHECK_FALSE(paused->load());

  clock.Advance(2s);
  feed->Finish(0);
  Settle();
  CHECK(intake.full());
  CHECK(paused->load());
  CHECK(counters().backpressure_nanoseconds.value() == 2'000'000'000);

  feed->Finish(0);
  Settle();
  CHECK_FALSE(intake.full());
  CHECK_FALSE(paused->load());
  CHECK(intake.busy());
}

TEST_CASE_METHOD(Puller, "a large message is cut into pieces that keep its header and its lines") {
  Numbers numbers(100'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::string message = "s,n\n";
  for (const int32_t n : numbers) message += "\"a\nb\"," + std::to_string(n) + "\n";
  intake.Take("t", "", PayloadOf(message));
  CHECK(feed->numbers == numbers);
  CHECK(feed->lines.back() == 2 * numbers.size());
  uint64_t counted = 0;
  for (const HeldFeed::Held& piece : feed->held) {
    CHECK(piece.delivery.bytes < engine.in_flight_bytes() / 2);
    counted += piece.delivery.count_rows();
  }
  CHECK(counted == numbers.size());

  while (feed->held.size() > 1) feed->Finish(1);
  Settle();
  CHECK(intake.busy());
  feed->FinishAll();
  Settle();
  CHECK_FALSE(intake.busy());
}

TEST_CASE_METHOD(Puller, "a large packed message of the wrong length is still rejected whole") {
  Create("packed");
  intake.Take("t", "", PayloadOf(std::string(4'000'001, 'x')));
  CHECK(feed->numbers.empty());
  CHECK(feed->held.at(0).receipt.rejected == 1'000'001);
}

TEST_CASE_METHOD(HeldTable, "endpoints that stop wait past their grace for work that still moves") {
  std::atomic<bool> taken = false;
  Endpoints endpoints({.zmq = "tcp://127.0.0.1:*",
                       .zmq_pull = "tcp://127.0.0.1:*",
                       .find_table =
                           [&](const std::string&) {
                             taken = true;
                             taken.notify_all();
                             return table;
                           },
                       .log_warning = [](const std::string&) {}},
                      engine);
  zmq::context_t context;
  zmq::socket_t push(context, zmq::socket_type::push);
  push.connect(endpoints.zmq_pull());
  push.send(zmq::str_buffer("t"), zmq::send_flags::sndmore);
  push.send(zmq::str_buffer("1,a"));
  taken.wait(false);

  // It is asked a few times a second, each far beyond the grace. The fourth answer is the first unchanged.
  uint64_t asked = 0;
  endpoints.Stop(1ms, [&] { return std::min<uint64_t>(++asked, 3); });
  CHECK(asked >= 4);
  CHECK(feed->held.size() == 1);
}

TEST_CASE("an upload gives the same rows and lines wherever its body is cut") {
  const std::string end = GENERATE("\n", "\r\n", "\r");
  const std::string body =
      end + "s,n" + end + "\"a" + end + "b\",1" + end + end + "c,x" + end + "d,2" + end + "e,3";
  HeldTable table;
  for (size_t step = 1; step <= body.size(); ++step) {
    CAPTURE(end, step);
    table.Create("csv");
    Upload upload(table.table, "p");
    for (size_t at = 0; at < body.size(); at += step) upload.Write(body.substr(at, step), [] {});
    std::optional<Receipt> total;
    upload.Finish(false, true, [&](const Receipt& receipt) { total = receipt; });
    CHECK((table.feed->held.back().delivery.flush && table.feed->held.back().delivery.goodbye));
    CHECK_FALSE(total);
    table.feed->FinishAll();
    CHECK(table.feed->numbers == Numbers{1, 2, 3});
    CHECK(table.feed->lines == Lines{3, 7, 8});
    CHECK(std::tuple(total.value().accepted, total->rejected, total->rejections.at(0).line) ==
          std::tuple(3, 1, 6));
  }
}

TEST_CASE_METHOD(HeldTable, "the cutter still finds a header after pieces of comments and blank rows") {
  Options options({Option{"csv.allow-comments", "true"}});
  RowCutter cutter(MakeFormat(table->columns, options), options.all());
  for (const char* bytes : {"# note\n", "\n", ",\n", "s,n\n"}) {
    cutter.Append(bytes);
    CHECK_FALSE(cutter.Cut().header.has_value());
  }
  cutter.Append("a,1\n");
  CHECK(cutter.Cut().header == "s,n\n");
}

TEST_CASE_METHOD(HeldTable, "an upload waits while its table is behind") {
  Upload upload(table, "");
  int ready = 0;
  upload.Write(Filler(0.6), [&] { ++ready; });
  upload.Write(Filler(0.6), [&] { ++ready; });
  const auto paused = feed->held[0].delivery.paused;
  CHECK(ready == 1);
  CHECK(paused->load());
  clock.Advance(1s);
  feed->Finish(1);
  CHECK(ready == 2);
  CHECK_FALSE(paused->load());
  CHECK(counters().backpressure_nanoseconds.value() == 1'000'000'000);
}

TEST_CASE_METHOD(HeldTable, "a row that never ends is an error that names its line") {
  RowCutter cutter(table->format, table->format_options);
  cutter.Append("1,a\n2,\"");
  const std::string megabyte(size_t{1} << 20, 'x');
  const auto append_too_much = [&] {
    for (size_t bytes = 0; bytes <= 2 * protocol::kMaxPayloadBytes; bytes += megabyte.size()) {
      cutter.Cut();
      cutter.Append(megabyte);
    }
  };
  CHECK_THROWS_WITH(append_too_much(), "the row that starts on line 2 is longer than 64 MiB");
}

TEST_CASE("the cutter gives as many rows as are asked for") {
  using Pieces = std::vector<std::string>;
  const auto [format, pieces] = GENERATE(table<std::string, Pieces>({
      {"csv", {"1,\"a\nb\"\r\n2,c\n", "3,d\r4,e\r", "5,f\n"}},
      {"json", {"{\"n\":1}\r\n{\"n\":\r2}\n", "{\"n\":3}\n"}},
      {"packed", {"aaaa\n\n\n\n", "cccc"}},
  }));
  const HeldTable held(format);
  RowCutter cutter(held.table->format, held.table->format_options);
  cutter.Append(std::accumulate(pieces.begin(), pieces.end(), std::string()) + "zz");
  for (const std::string& piece : pieces) CHECK(cutter.Cut(2).bytes == piece);
  CHECK(cutter.Cut(2).bytes.empty());
  CHECK(cutter.CutRest().bytes == "zz");
}

}  // namespace
}  // namespace penstock::ingress::testing
