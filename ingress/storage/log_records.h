#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/feed.h"
#include "ingress/storage/frames.h"
#include "ingress/storage/raw_rows.h"

// What a table's log holds. A segment starts with two frames, a SegmentStart and a TableState, and goes on
// with a Record in each frame.
namespace penstock::storage {

struct SegmentStart {
  uint64_t stamp = 0;  // Of the last turn before it.
  engine::FeedPosition position;
};

// What Sessions knows of one of its own, apart from its messages.
struct SessionName {
  std::string producer;
  uint64_t number = 0;
  uint64_t ordinal = 0;
  std::vector<uint64_t> ousted;
  bool closed = false;
};

// The part of a message that its pieces have yet to deliver.
struct Unfinished {
  Sequel sequel;
  Signals signals;
  uint64_t delivered_bytes = 0;
};

struct SavedSession {
  SessionName name;
  uint64_t sequence = 0;  // Of the last message that was delivered whole.
  std::string bookmark;
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;

  // Of the next message. No segment starts while there is one, so these are not in a TableState.
  std::optional<Unfinished> unfinished;
  Extent message;
};

struct TableState {
  engine::ProducerStates producers;
  std::map<uint64_t, SavedSession> sessions;  // By a key that a session keeps when it is resumed.
};

struct TurnRecord {
  struct Session {
    uint64_t key = 0;
    uint64_t sequence = 0;
    std::string bookmark;
    std::optional<Unfinished> unfinished;
  };
  // For a piece of a message. The first lies at the start of its own frame's body, and has no offset here.
  using Piece = std::optional<Extent>;

  uint64_t stamp = 0;  // Microseconds since the epoch, rising over all the logs of a data folder.
  engine::Verdict verdict;
  engine::ProducerStates producers;
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;
  std::vector<uint64_t>
      payload_bytes;  // They lie end to end, and fill the frame's body unless it is a piece.
  std::optional<std::string> header;
  Piece piece;
  std::optional<Session> session;
};

struct SessionRecord {
  uint64_t key = 0;
  std::optional<SessionName> name;  // Empty forgets it.
};

// One of the two is set.
struct Record {
  std::optional<TurnRecord> turn;
  std::optional<SessionRecord> session;
};

// Moves both past `record`, whose frame has that `body`.
void Apply(const Record& record, const Extent& body, SegmentStart& end, TableState& state);

// Without `holds_results`, which a table never has. A spool stores it after these.
void Fields(auto& io, engine::Progress& it) {
  io(it.watermark, it.flushed_through, it.resting_at_flush, it.idle);
}
void Fields(auto& io, engine::FeedPosition& it) {
  io(it.turns, it.rows, it.lines, it.greatest_time, it.risen_at, it.progress, it.source);
}
void Fields(auto& io, engine::Verdict& it) {
  io(it.producer, it.lines_before, it.rows_before, it.jump.from, it.jump.is_clock, it.entry_watermark,
     it.after_rows, it.after);
}
void Fields(auto& io, engine::ProducerStates::Producer& it) { io(it.watermark, it.active); }
void Fields(auto& io, engine::ProducerStates& it) {
  io(it.heard, it.greatest_watermark, it.flushes, it.awaited, it.flush_pending, it.just_flushed,
     it.heard_any);
}
void Fields(auto& io, Extent& it) { io(it.offset, it.size, it.checksum); }
void Fields(auto& io, SegmentStart& it) { io(it.stamp, it.position); }
void Fields(auto& io, SessionName& it) { io(it.producer, it.number, it.ordinal, it.ousted, it.closed); }
void Fields(auto& io, Unfinished& it) {
  io(it.sequel.header, it.sequel.lines_before, it.signals.watermark, it.signals.goodbye, it.signals.flush,
     it.delivered_bytes, it.signals.promises_only);
}
void Fields(auto& io, SavedSession& it) {
  io(it.name, it.sequence, it.bookmark, it.accepted, it.rejected, it.unread);
}
void Fields(auto& io, TableState& it) { io(it.producers, it.sessions); }
void Fields(auto& io, TurnRecord::Session& it) { io(it.key, it.sequence, it.bookmark, it.unfinished); }
void Fields(auto& io, TurnRecord& it) {
  io(it.stamp, it.verdict, it.producers, it.accepted, it.rejected, it.unread, it.payload_bytes, it.header,
     it.piece, it.session);
}
void Fields(auto& io, SessionRecord& it) { io(it.key, it.name); }
void Fields(auto& io, Record& it) { io(it.turn, it.session); }

}  // namespace penstock::storage
