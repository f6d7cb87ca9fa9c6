#include "ingress/protocol/wire.h"

#include "ingress/protocol/bytes.h"

namespace penstock::protocol {
namespace {

constexpr uint16_t kHasWatermark = 1;
constexpr uint16_t kGoodbye = 2;
constexpr uint16_t kFlush = 4;
constexpr uint16_t kNoHeader = 8;
constexpr uint16_t kHasBookmark = 16;
constexpr uint16_t kResume = 32;
constexpr uint16_t kHeldUp = 64;
constexpr uint16_t kPromisesOnly = 128;
constexpr uint16_t kNeedsReader = 256;
constexpr uint16_t kJsonRows = 512;
constexpr uint16_t kFlagsOfRows =
    kHasWatermark | kGoodbye | kFlush | kNoHeader | kHasBookmark | kPromisesOnly | kJsonRows;

void Check(const Request& request, uint16_t flags) {
  if (request.kind < RequestKind::kHello || request.kind > RequestKind::kClose) {
    Malformed("there is no message of kind " + std::to_string(static_cast<int>(request.kind)));
  }
  if ((flags & ~(kFlagsOfRows | kResume | kHeldUp | kNeedsReader)) != 0)
    Malformed("the message has an unknown flag");
  if (request.session == 0) Malformed("a session cannot be 0");
  if (request.kind != RequestKind::kRows && ((flags & kFlagsOfRows) != 0 || request.payload_bytes != 0)) {
    Malformed("only a ROWS message can have those flags or a payload");
  }
  if (request.resume && (request.kind != RequestKind::kHello || request.producer.empty())) {
    Malformed("only the HELLO of a named producer can resume");
  }
  if (request.held_up && request.kind != RequestKind::kPing) Malformed("only a PING can be held up");
  if (request.kind == RequestKind::kRows && request.sequence == 0) Malformed("sequence numbers start at 1");
  if (request.watermark && !IntRange{kEarliestTimestamp, kLatestTimestamp}.Contains(*request.watermark)) {
    Malformed("the watermark " + std::to_string(*request.watermark) +
              " is not a time in milliseconds between the years 0 and 9999");
  }
  CheckNames(request.table, request.producer);
}

}  // namespace

void CheckNames(std::string_view table, std::string_view producer) {
  if (table.empty()) Malformed("the table's name is empty");
  if (table.size() > kMaxTableNameBytes) {
    Malformed("the table's name is longer than " + std::to_string(kMaxTableNameBytes) + " bytes");
  }
  if (producer.size() > kMaxProducerNameBytes) {
    Malformed("the producer's name is longer than " + std::to_string(kMaxProducerNameBytes) + " bytes");
  }
}

void CheckPayloadSize(size_t bytes) {
  if (bytes <= kMaxPayloadBytes) return;
  throw Refusal(RefusalCode::kTooLarge, "a payload of " + std::to_string(bytes) +
                                            " bytes is over the limit of " +
                                            std::to_string(kMaxPayloadBytes >> 20) + " MiB");
}

std::string Encode(const Request& request) {
  Writer out;
  out.PutPreamble();
  out.Put<uint8_t>(static_cast<uint8_t>(request.kind));
  out.Put<uint16_t>((request.watermark ? kHasWatermark : 0) | (request.goodbye ? kGoodbye : 0) |
                    (request.flush ? kFlush : 0) | (request.place.no_header ? kNoHeader : 0) |
                    (request.bookmark.empty() ? 0 : kHasBookmark) | (request.resume ? kResume : 0) |
                    (request.held_up ? kHeldUp : 0) | (request.promises_only ? kPromisesOnly : 0) |
                    (request.needs_reader ? kNeedsReader : 0) | (request.json_rows ? kJsonRows : 0));
  out.Put<uint64_t>(request.session);
  out.Put<uint64_t>(request.sequence);
  out.Put<uint64_t>(request.acknowledged);
  out.Put<uint64_t>(request.fingerprint);
  out.Put<uint64_t>(static_cast<uint64_t>(request.watermark.value_or(0)));
  out.Put<uint64_t>(request.place.lines_before);
  out.Put<uint32_t>(request.payload_bytes);
  out.Put<uint16_t>(request.table.size());
  out.Put<uint16_t>(request.producer.size());
  out.PutBytes(request.table);
  out.PutBytes(request.producer);
  if (!request.bookmark.empty()) out.Put<uint8_t>(request.bookmark.size());
  out.PutBytes(request.bookmark);
  return out.Finish();
}

Request DecodeRequest(std::string_view bytes) {
  Reader in(bytes);
  in.CheckPreamble();
  Request request;
  request.kind = static_cast<RequestKind>(in.Get<uint8_t>());
  const auto flags = in.Get<uint16_t>();
  request.goodbye = (flags & kGoodbye) != 0;
  request.flush = (flags & kFlush) != 0;
  request.resume = (flags & kResume) != 0;
  request.held_up = (flags & kHeldUp) != 0;
  request.promises_only = (flags & kPromisesOnly) != 0;
  request.needs_reader = (flags & kNeedsReader) != 0;
  request.json_rows = (flags & kJsonRows) != 0;
  request.session = in.Get<uint64_t>();
  request.sequence = in.Get<uint64_t>();
  request.acknowledged = in.Get<uint64_t>();
  request.fingerprint = in.Get<uint64_t>();
  const auto watermark = static_cast<EventTime>(in.Get<uint64_t>());
  if ((flags & kHasWatermark) != 0) request.watermark = watermark;
  request.place = {(flags & kNoHeader) != 0, in.Get<uint64_t>()};
  request.payload_bytes = in.Get<uint32_t>();
  const auto table_bytes = in.Get<uint16_t>();
  const auto producer_bytes = in.Get<uint16_t>();
  request.table = in.GetBytes(table_bytes);
  request.producer = in.GetBytes(producer_bytes);
  if ((flags & kHasBookmark) != 0) request.bookmark = in.GetBytes(in.Get<uint8_t>());
  Check(request, flags);
  return request;
}

std::string Encode(const Reply& reply) {
  Writer out;
  out.PutPreamble();
  out.Put<uint8_t>(static_cast<uint8_t>(reply.kind));
  out.Put<uint16_t>(static_cast<uint16_t>(reply.code));
  out.Put<uint64_t>(reply.session);
  out.Put<uint64_t>(reply.next_sequence);
  out.Put<uint64_t>(reply.acknowledged);
  out.Put<uint64_t>(reply.fingerprint);
  out.Put<uint64_t>(reply.credit_bytes);
  out.Put<uint64_t>(reply.accepted);
  out.Put<uint64_t>(reply.rejected);
  out.Put<uint64_t>(reply.unread);
  out.Put<uint32_t>(reply.max_payload_bytes);
  out.Put<uint32_t>(reply.rejections.size());
  out.PutString(reply.text);
  for (const RejectedRow& row : reply.rejections) {
    out.Put<uint64_t>(row.sequence);
    out.Put<uint64_t>(row.line);
    out.PutString(row.column);
    out.PutString(row.cause);
    out.PutString(row.text);
  }
  if (reply.kind == ReplyKind::kWelcome) out.PutString(reply.bookmark);
  return out.Finish();
}

Reply DecodeReply(std::string_view bytes) {
  Reader in(bytes);
  in.CheckPreamble();
  Reply reply;
  reply.kind = static_cast<ReplyKind>(in.Get<uint8_t>());
  if (reply.kind < ReplyKind::kWelcome || reply.kind > ReplyKind::kRefusal) return reply;
  reply.code = static_cast<RefusalCode>(in.Get<uint16_t>());
  reply.session = in.Get<uint64_t>();
  reply.next_sequence = in.Get<uint64_t>();
  reply.acknowledged = in.Get<uint64_t>();
  reply.fingerprint = in.Get<uint64_t>();
  reply.credit_bytes = in.Get<uint64_t>();
  reply.accepted = in.Get<uint64_t>();
  reply.rejected = in.Get<uint64_t>();
  reply.unread = in.Get<uint64_t>();
  reply.max_payload_bytes = in.Get<uint32_t>();
  const auto rejection_count = in.Get<uint32_t>();
  reply.text = in.GetString();
  // Nothing is reserved, so a false count runs out of bytes before it costs memory.
  for (uint32_t i = 0; i < rejection_count; ++i) {
    RejectedRow& row = reply.rejections.emplace_back();
    row.sequence = in.Get<uint64_t>();
    row.line = in.Get<uint64_t>();
    row.column = in.GetString();
    row.cause = in.GetString();
    row.text = in.GetString();
  }
  if (reply.kind == ReplyKind::kWelcome) reply.bookmark = in.GetString();
  return reply;
}

}  // namespace penstock::protocol
