#include "ingress/protocol/rdma_frames.h"

#include "ingress/protocol/bytes.h"
#include "ingress/protocol/token.h"

namespace penstock::protocol {

static_assert(64 + kMaxTableNameBytes + kMaxProducerNameBytes + 1 + kMaxBookmarkBytes <= kMaxFrameBodyBytes,
              "every request must fit one frame");

std::string Encode(const Frame& frame) {
  Writer out;
  out.Put<uint8_t>(static_cast<uint8_t>(frame.kind));
  out.Put<uint8_t>(0);
  out.Put<uint16_t>(frame.receives);
  out.Put<uint32_t>(frame.backlog);
  out.Put<uint32_t>(frame.written_bytes);
  out.Put<uint32_t>(frame.key);
  out.Put<uint64_t>(frame.address);
  out.PutBytes(frame.body);
  return out.Finish();
}

Frame DecodeFrame(std::string_view bytes) {
  Reader in(bytes);
  Frame frame;
  frame.kind = static_cast<FrameKind>(in.Get<uint8_t>());
  if (frame.kind < FrameKind::kHeartbeat || frame.kind > FrameKind::kLast)
    Malformed("there is no frame of kind " + std::to_string(static_cast<int>(frame.kind)));
  in.Get<uint8_t>();
  frame.receives = in.Get<uint16_t>();
  frame.backlog = in.Get<uint32_t>();
  frame.written_bytes = in.Get<uint32_t>();
  frame.key = in.Get<uint32_t>();
  frame.address = in.Get<uint64_t>();
  frame.body = in.rest();
  return frame;
}

std::string RdmaGreeting(std::string_view token) {
  Writer out;
  out.PutPreamble();
  if (!token.empty()) out.PutBytes(TokenDigest(token));
  return out.Finish();
}

void CheckRdmaGreeting(std::string_view bytes, std::string_view token) {
  Reader in(bytes);
  in.CheckPreamble();
  if (!token.empty() && !IsDigestOf(in.rest().substr(0, SHA256_DIGEST_LENGTH), token))
    Malformed("the token is missing or wrong");
}

std::string Encode(const RdmaTerms& terms) {
  Writer out;
  out.PutPreamble();
  out.Put<uint32_t>(terms.slot_bytes);
  out.Put<uint32_t>(terms.timeout.count());
  return out.Finish();
}

RdmaTerms DecodeRdmaTerms(std::string_view bytes) {
  Reader in(bytes);
  in.CheckPreamble();
  RdmaTerms terms;
  terms.slot_bytes = in.Get<uint32_t>();
  terms.timeout = std::chrono::milliseconds(in.Get<uint32_t>());
  if (terms.slot_bytes < kMinSlotBytes || terms.slot_bytes > kMaxSlotBytes || terms.timeout.count() == 0)
    Malformed("the daemon's slot size or timeout is out of range");
  return terms;
}

}  // namespace penstock::protocol
