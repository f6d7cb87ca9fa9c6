#pragma once

#include <map>
#include <optional>
#include <string>

#include "ingress/connectors/source_thread.h"

namespace penstock::ingress {

// Which followed files are active producers, and so hold their table's watermark back. While none is, the
// source itself is one, at the greatest watermark of all: an idle table would let the other side of a join
// run ahead, and make the next file late.
//
// Used on a source's thread, and may throw Stopped. For a table with no watermark it does nothing.
class WatermarkHolds {
 public:
  // The table becomes idle after `idle_timeout` with no change, if there is one.
  WatermarkHolds(Pump& pump, std::optional<Instant::duration> idle_timeout, Instant now);

  bool Has(const std::string& file) const { return held_until_.contains(file); }
  // Whether a producer can say goodbye without making the table idle.
  bool IsAnyActive() const { return !held_until_.empty() || source_is_active_; }
  std::optional<Instant> NextRelease() const;

  // Holds the watermark just before a row at `time` would, or with kBeforeTime, where it is. Of several
  // files, the earliest must come first.
  void Hold(const std::string& file, EventTime time);
  // After all of a look's holds, and before its rows.
  void StartReading(Instant now);
  // These do nothing for a file that is not held.
  void KeepUntil(const std::string& file, Instant time);
  void ReleaseUnlessLast(const std::string& file);
  // Releases those that were kept until no later than `looked_at`.
  void EndLook(Instant looked_at);

 private:
  void Send(engine::Delivery delivery);
  void ActivateSource();

  Pump& pump_;
  const std::optional<Instant::duration> idle_timeout_;
  std::map<std::string, Instant> held_until_;
  bool source_is_active_ = false;
  bool has_news_ = true;  // The greatest watermark may have risen since the source last took it on.
  std::optional<Instant> idle_at_;
};

}  // namespace penstock::ingress
