#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/error.h"
#include "engine/base/type.h"

// The messages of the acknowledged protocol and their bytes, as docs/protocol.md specifies them,
// whatever carries them. Pure functions. A released layout never changes: later fields go at the
// end, where decoders ignore them.
namespace penstock::protocol {

inline constexpr uint8_t kWireVersion = 1;
inline constexpr size_t kMaxTableNameBytes = 1024;
inline constexpr size_t kMaxProducerNameBytes = 255;
inline constexpr size_t kMaxBookmarkBytes = 255;
// Of one message, on every transport.
inline constexpr size_t kMaxPayloadBytes = size_t{64} << 20;
inline constexpr size_t kMaxRejectionsPerReply = 16;

// The credit that a message takes. The fixed part bounds the number of tiny ones.
constexpr uint64_t Cost(size_t payload_bytes) { return payload_bytes + 1024; }

enum class RequestKind : uint8_t { kHello = 1, kRows = 2, kPing = 3, kClose = 4 };

// Where a message stands in a longer file, so that it is read as it would be there.
struct Place {
  bool no_header = false;     // Its first row is data, whatever that looks like.
  uint64_t lines_before = 0;  // Added to its line numbers.

  bool operator==(const Place&) const = default;
};

// The header of what a producer sends. Only kRows has a payload, a place, a watermark, a goodbye,
// a flush or a bookmark.
struct Request {
  RequestKind kind = RequestKind::kHello;
  std::string table;
  std::string producer;
  uint64_t session = 0;       // Chosen by the producer; never 0.
  uint64_t sequence = 0;      // From 1 in kRows; otherwise that of the last kRows sent.
  uint64_t acknowledged = 0;  // The highest that the producer has seen acknowledged.
  uint64_t fingerprint = 0;   // 0 in a kHello takes the table as it is.
  std::optional<EventTime> watermark;
  bool goodbye = false;
  bool flush = false;
  Place place;
  uint32_t payload_bytes = 0;
  std::string bookmark;        // The producer's note of where its input stands after this message, if any.
  bool resume = false;         // A kHello takes over its producer's latest session.
  bool held_up = false;        // A kPing has overtaken rows that wait for the daemon to make room.
  bool promises_only = false;  // The rows of a kRows do not move their producer's watermark.
  bool needs_reader = false;   // Refused as unavailable while the table's rows would be unread.
  bool json_rows = false;      // A kRows to a csv table holds lines of JSON.

  bool operator==(const Request&) const = default;
};

// A producer ignores a reply of any other kind.
enum class ReplyKind : uint8_t { kWelcome = 129, kAcknowledgement = 130, kResend = 131, kRefusal = 132 };

// NOLINTNEXTLINE(performance-enum-size): it is two bytes on the wire.
enum class RefusalCode : uint16_t {
  kNone = 0,
  kMalformed = 1,
  kVersion = 2,
  kNoTable = 3,
  kForgotten = 4,
  kFingerprint = 5,
  kTooLarge = 6,
  kUnavailable = 7,  // The only one that may pass if the producer tries again.
};

struct RejectedRow {
  uint64_t sequence = 0;
  uint64_t line = 0;  // Within that message, plus its Place::lines_before.
  std::string column;
  std::string cause;
  std::string text;

  bool operator==(const RejectedRow&) const = default;
};

// What the daemon sends. Every reply but a refusal holds the session's whole state, so losing one
// loses nothing. A refusal has only `code`, `session` and `text`.
struct Reply {
  ReplyKind kind = ReplyKind::kAcknowledgement;
  RefusalCode code = RefusalCode::kNone;
  uint64_t session = 0;
  uint64_t next_sequence = 0;
  uint64_t acknowledged = 0;  // This message and all before it.
  uint64_t fingerprint = 0;
  uint64_t credit_bytes = 0;
  // The rows of all the session's acknowledged messages.
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;
  uint32_t max_payload_bytes = 0;
  std::string text;                     // The table's description in a welcome; else why it refuses or waits.
  std::vector<RejectedRow> rejections;  // The first few after Request::acknowledged.
  std::string bookmark;                 // In a welcome: the session's last, or else its producer's.

  bool operator==(const Reply&) const = default;
};

// Why a message cannot be taken.
class Refusal : public Error {
 public:
  Refusal(RefusalCode code, const std::string& message) : Error(message), code_(code) {}
  RefusalCode code() const { return code_; }

 private:
  RefusalCode code_;
};

// Each throws Refusal if what it is given is past its limit.
void CheckNames(std::string_view table, std::string_view producer);
void CheckPayloadSize(size_t bytes);

// The request's names and bookmark are within their limits.
std::string Encode(const Request& request);
std::string Encode(const Reply& reply);

// They take any bytes, and throw Refusal for those that are not a valid message.
Request DecodeRequest(std::string_view bytes);
Reply DecodeReply(std::string_view bytes);

}  // namespace penstock::protocol
