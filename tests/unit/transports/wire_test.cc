#include "ingress/protocol/wire.h"

#include <random>

#include "ingress/protocol/rdma_frames.h"
#include "tests/support/catch.h"

namespace penstock::protocol {
namespace {

using namespace std::string_literals;

std::string RandomBytes(std::mt19937_64& random, size_t least, size_t most) {
  std::string bytes(least + random() % (most - least + 1), 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

Request RandomRequest(std::mt19937_64& random) {
  Request request{.kind = static_cast<RequestKind>(1 + random() % 4),
                  .table = RandomBytes(random, 1, 40),
                  .producer = RandomBytes(random, 0, 40),
                  .session = random() | 1,
                  .sequence = random() | 1,
                  .acknowledged = random(),
                  .fingerprint = random()};
  request.resume = request.kind == RequestKind::kHello && !request.producer.empty() && random() % 2 == 0;
  request.held_up = request.kind == RequestKind::kPing && random() % 2 == 0;
  if (request.kind != RequestKind::kRows) return request;
  request.bookmark = RandomBytes(random, 0, 3);
  if (random() % 2 == 0) {
    request.watermark = std::uniform_int_distribution(kEarliestTimestamp, kLatestTimestamp)(random);
  }
  request.goodbye = random() % 2 == 0;
  request.flush = random() % 2 == 0;
  request.place = {random() % 2 == 0, random()};
  request.payload_bytes = static_cast<uint32_t>(random());
  return request;
}

Reply RandomReply(std::mt19937_64& random) {
  Reply reply{static_cast<ReplyKind>(129 + random() % 4), static_cast<RefusalCode>(random() % 8)};
  for (uint64_t* field : {&reply.session, &reply.next_sequence, &reply.acknowledged, &reply.fingerprint,
                          &reply.credit_bytes, &reply.accepted, &reply.rejected, &reply.unread}) {
    *field = random();
  }
  reply.max_payload_bytes = static_cast<uint32_t>(random());
  reply.text = RandomBytes(random, 0, 40);
  if (reply.kind == ReplyKind::kWelcome) reply.bookmark = RandomBytes(random, 0, 9);
  reply.rejections.resize(random() % 4);
  for (RejectedRow& row : reply.rejections) {
    row = {random(), random(), RandomBytes(random, 0, 9), RandomBytes(random, 0, 9),
           RandomBytes(random, 0, 9)};
  }
  return reply;
}

template <typename Decode>
RefusalCode CodeOf(Decode decode, const std::string& bytes) {
  try {
    decode(bytes);
    return RefusalCode::kNone;
  } catch (const Refusal& refusal) {
    return refusal.code();
  }
}

template <typename Message, typename Decode>
void CheckRoundTripAndTruncation(const Message& message, Decode decode) {
  const std::string bytes = Encode(message);
  REQUIRE(decode(bytes) == message);
  REQUIRE(decode(bytes + "a later field") == message);
  for (size_t length = 0; length < bytes.size(); ++length) {
    REQUIRE(CodeOf(decode, bytes.substr(0, length)) == RefusalCode::kMalformed);
  }
}

TEST_CASE("a message reads back the same, also when extended, and is refused when cut anywhere") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 100; ++round) {
    CheckRoundTripAndTruncation(RandomRequest(random), DecodeRequest);
    CheckRoundTripAndTruncation(RandomReply(random), DecodeReply);
  }
}

TEST_CASE("the bytes of version 1 never change") {
  const Request request{RequestKind::kRows, "tab", "p", 0x0102, 3, 2, 0xaabb, -2, true, true,
                        {true, 9},          0x100};
  CHECK(Encode(request) ==
        "PNST\1\2\x0f\0"
        "\2\1\0\0\0\0\0\0"
        "\3\0\0\0\0\0\0\0"
        "\2\0\0\0\0\0\0\0"
        "\xbb\xaa\0\0\0\0\0\0"
        "\xfe\xff\xff\xff\xff\xff\xff\xff"
        "\x09\0\0\0\0\0\0\0"
        "\0\1\0\0\3\0\1\0tabp"s);

  const Reply reply{ReplyKind::kResend,       RefusalCode::kNone, 1, 2, 3, 4, 5, 6, 7, 8, 9, "hi",
                    {{10, 11, "x", "yy", ""}}};
  std::string expected = "PNST\1\x83\0\0"s;
  for (char field = 1; field <= 8; ++field) expected += field + std::string(7, 0);
  expected += "\x09\0\0\0\1\0\0\0\2\0\0\0hi\x0a\0\0\0\0\0\0\0\x0b\0\0\0\0\0\0\0\1\0\0\0x\2\0\0\0yy\0\0\0\0"s;
  CHECK(Encode(reply) == expected);

  const std::string marked = Encode(Request{.kind = RequestKind::kRows, .table = "t", .bookmark = "here"});
  CHECK(marked.substr(6, 2) + marked.substr(64) == "\x10\0t\4here"s);
  CHECK(Encode(Request{.resume = true}).substr(6, 2) == "\x20\0"s);
  CHECK(Encode(Request{.held_up = true}).substr(6, 2) == "\x40\0"s);
  CHECK(Encode(Reply{.kind = ReplyKind::kWelcome, .bookmark = "here"}).substr(84) == "\4\0\0\0here"s);
}

TEST_CASE("the bytes of RDMA frames never change, and wrong ones are refused") {
  const Frame frame{FrameKind::kLast, 1, 2, 3, 4, 5, "body"};
  const std::string bytes = "\4\0\1\0\2\0\0\0\3\0\0\0\4\0\0\0\5\0\0\0\0\0\0\0body"s;
  CHECK(Encode(frame) == bytes);
  CHECK(DecodeFrame(bytes) == frame);
  CHECK(CodeOf(DecodeFrame, bytes.substr(0, kFramePrefixBytes - 1)) == RefusalCode::kMalformed);
  CHECK(CodeOf(DecodeFrame, "\5" + bytes.substr(1)) == RefusalCode::kMalformed);

  CHECK(RdmaGreeting() == "PNST\1");
  const auto asking_for = [](std::string_view token) {
    return [token](std::string_view greeting) { CheckRdmaGreeting(greeting, token); };
  };
  CHECK(CodeOf(asking_for(""), "PNST\2") == RefusalCode::kVersion);
  CHECK(RdmaGreeting("abc").substr(0, 9) == "PNST\1\xba\x78\x16\xbf");
  CHECK_NOTHROW(asking_for("abc")(RdmaGreeting("abc") + std::string(19, '\0')));
  CHECK_THROWS_WITH(asking_for("abc")(RdmaGreeting("abd")), "the token is missing or wrong");
  CHECK_THROWS_WITH(asking_for("abc")(RdmaGreeting()), "the token is missing or wrong");
  const RdmaTerms terms{4096, std::chrono::milliseconds(7)};
  CHECK(Encode(terms) == "PNST\1\0\x10\0\0\7\0\0\0"s);
  CheckRoundTripAndTruncation(terms, DecodeRdmaTerms);
  CHECK(CodeOf(DecodeRdmaTerms, Encode(RdmaTerms{0, terms.timeout})) == RefusalCode::kMalformed);
}

TEST_CASE("a request that breaks a rule is refused") {
  const auto code_with = [](const auto& change) {
    Request request{.kind = RequestKind::kRows, .table = "t", .session = 1, .sequence = 1};
    change(request);
    return CodeOf(DecodeRequest, Encode(request));
  };
  CHECK(code_with([](Request&) {}) == RefusalCode::kNone);
  CHECK(code_with([](Request& r) { r.session = 0; }) == RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.sequence = 0; }) == RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.table = ""; }) == RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.table.resize(kMaxTableNameBytes + 1); }) == RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.producer.resize(kMaxProducerNameBytes + 1); }) ==
        RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.watermark = kLatestTimestamp + 1; }) == RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.kind = RequestKind::kPing, r.flush = true; }) ==
        RefusalCode::kMalformed);

  const auto code_with_byte = [](size_t offset, char value) {
    std::string bytes =
        Encode(Request{.kind = RequestKind::kRows, .table = "t", .session = 1, .sequence = 1});
    bytes[offset] = value;
    return CodeOf(DecodeRequest, bytes);
  };
  CHECK(code_with_byte(0, 'p') == RefusalCode::kMalformed);
  CHECK(code_with_byte(4, 2) == RefusalCode::kVersion);
  CHECK(code_with_byte(5, 5) == RefusalCode::kMalformed);
  CHECK(code_with_byte(6, 16) == RefusalCode::kMalformed);
  CHECK(code_with_byte(6, 64) == RefusalCode::kMalformed);
  CHECK(code_with_byte(7, 4) == RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.producer = "p", r.resume = true; }) == RefusalCode::kMalformed);
  CHECK(code_with([](Request& r) { r.kind = RequestKind::kHello, r.resume = true; }) ==
        RefusalCode::kMalformed);
}

TEST_CASE("a damaged message is refused, or reads as one that is no longer") {
  std::mt19937_64 random(2);
  const auto damage = [&](std::string bytes) {
    for (int i = 0; i < 3; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    return bytes;
  };
  for (int round = 0; round < 5000; ++round) {
    const std::string request = damage(Encode(RandomRequest(random)));
    if (CodeOf(DecodeRequest, request) == RefusalCode::kNone) {
      REQUIRE(Encode(DecodeRequest(request)).size() <= request.size());
    }
    const std::string reply = damage(Encode(RandomReply(random)));
    if (CodeOf(DecodeReply, reply) == RefusalCode::kNone) {
      REQUIRE(Encode(DecodeReply(reply)).size() <= reply.size());
    }
  }
}

}  // namespace
}  // namespace penstock::protocol
