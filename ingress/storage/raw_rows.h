#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingress/formats/format.h"

// A delivery's rows as they came, which is how a log keeps them.
namespace penstock::storage {

// What takes effect after the rows of a producer's message.
struct Signals {
  std::optional<EventTime> watermark;
  bool goodbye = false;
  bool flush = false;
  bool promises_only = false;  // Of the rows themselves.
};

// One of a session's. A long one is delivered in pieces, and is stored whole with the first, so that a crash
// cannot leave half of it taken.
struct SessionMessage {
  uint64_t session_key = 0;
  uint64_t sequence = 0;
  std::string bookmark;
  Signals signals;
  ingress::Payload payload;
  uint64_t stored_at = 0;  // The log's own: where the payload lies.
};

// How to read the part of a message that follows a piece.
struct Sequel {
  std::string header;
  uint64_t lines_before = 0;
};

struct RawRows {
  // Throws memory::OutOfMemory only.
  engine::Decoded Decode(const ingress::Format& format, memory::Pool& pool) const;
  uint64_t Count(const ingress::Format& format) const;

  // Each is read alone, so that one's header, open quote or half row cannot touch the next.
  std::vector<ingress::Payload> payloads;
  // What Format::Decode takes: null if a payload may itself begin with a header.
  std::shared_ptr<const std::string> header;
  // If they are a session's. There is then one payload at most, which is the message or a piece of it.
  std::shared_ptr<SessionMessage> message;
  std::optional<Sequel> sequel;  // Unless it is the last piece.
  // Of a single payload, if the worker that decoded it has spared the log that pass.
  std::optional<uint64_t> checksum;
};
// What engine::Delivery::raw holds.
using RawRowsPtr = std::shared_ptr<const RawRows>;

}  // namespace penstock::storage
