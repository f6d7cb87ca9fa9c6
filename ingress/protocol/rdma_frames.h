#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// What the two ends of an RDMA connection say to each other, as docs/rdma.md specifies it. Frames carry
// the requests and replies of wire.h, and the slots that payloads are written to. Pure functions; those
// that read take any bytes, and throw Refusal for invalid ones.
namespace penstock::protocol {

inline constexpr size_t kMaxFrameBytes = 2048;
inline constexpr size_t kFramePrefixBytes = 24;
inline constexpr size_t kMaxFrameBodyBytes = kMaxFrameBytes - kFramePrefixBytes;
// The receives that each end keeps posted.
inline constexpr size_t kReceivesPerEnd = 32;

inline constexpr size_t kMinSlotBytes = size_t{4} << 10;
inline constexpr size_t kMaxSlotBytes = size_t{8} << 20;  // The most that Soft-RoCE writes at once.

enum class FrameKind : uint8_t {
  kHeartbeat = 1,
  kGrant = 2,
  kPart = 3,  // Of a payload, in a slot, the first with the request as its body; or of a reply.
  kLast = 4,  // The same, and it ends the message. A producer's has the request as its body.
};

struct Frame {
  FrameKind kind = FrameKind::kHeartbeat;
  uint16_t receives = 0;  // Posted again since the sender's last frame.
  // From a producer: the slots that it needs for what is queued behind this frame, and the bytes that
  // it has just written to its oldest one.
  uint32_t backlog = 0;
  uint32_t written_bytes = 0;
  // Of a kGrant.
  uint32_t key = 0;
  uint64_t address = 0;
  std::string body;

  bool operator==(const Frame&) const = default;
};

// The private data with which the daemon accepts a connection.
struct RdmaTerms {
  size_t slot_bytes = 0;
  std::chrono::milliseconds timeout{0};  // It drops a connection that is silent for so long.

  bool operator==(const RdmaTerms&) const = default;
};

std::string Encode(const Frame& frame);
Frame DecodeFrame(std::string_view bytes);

// The private data with which a producer connects. An empty token is none.
std::string RdmaGreeting(std::string_view token = {});
void CheckRdmaGreeting(std::string_view bytes, std::string_view token);

std::string Encode(const RdmaTerms& terms);
RdmaTerms DecodeRdmaTerms(std::string_view bytes);

}  // namespace penstock::protocol
