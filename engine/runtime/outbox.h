#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/base/counters.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/progress.h"

namespace penstock::engine {

// The results that a job has handed to its sink and that are not yet written, with the markers that
// wait for them. Used on the job's strand only.
class Outbox {
 public:
  struct Chunk {
    std::string bytes;  // Empty if the sink discards its rows.
    uint64_t rows = 0;
    memory::Block counted;  // Against memory.limit, until it is written.
  };

  // `make_done` gives what the sink is to call after each write, which must lead to OnWritten.
  Outbox(Sink& sink, JobCounters& counters, Engine& engine, std::function<Sink::Done()> make_done)
      : sink_(sink), counters_(counters), engine_(engine), make_done_(std::move(make_done)) {}

  void Write(Chunk chunk) {
    rows_since_marker_ = true;
    if (chunk.bytes.empty()) {
      counters_.output_rows.Add(chunk.rows);
      return;
    }
    unwritten_bytes_ += chunk.bytes.size();
    writes_.push_back({chunk.bytes.size(), chunk.rows, std::move(chunk.counted)});
    sink_.Write(std::move(chunk.bytes), make_done_());
  }

  // For a sink that follows progress.
  void Advance(const Progress& progress) {
    if (std::exchange(announced_, progress) == progress) return;
    ++unwritten_bytes_;  // Or else a checkpoint would not wait for it.
    writes_.push_back({.bytes = 1});
    sink_.Advance(progress, make_done_());
  }

  void ReleaseWhenWritten(Marker marker) {
    Waiting waiting{std::move(marker), std::exchange(rows_since_marker_, false)};
    if (writes_.empty()) {
      ObserveDelay(waiting);
    } else {
      writes_.back().behind.push_back(std::move(waiting));
    }
  }

  // The oldest write has finished.
  void OnWritten(bool succeeded) {
    const PendingWrite write = std::move(writes_.front());
    writes_.pop_front();
    unwritten_bytes_ -= write.bytes;
    if (!succeeded) return;
    counters_.output_rows.Add(write.rows);
    for (const Waiting& waiting : write.behind) ObserveDelay(waiting);
  }

  const Sink& sink() const { return sink_; }
  size_t unwritten_bytes() const { return unwritten_bytes_; }

 private:
  struct Waiting {
    Marker marker;
    bool caused_output;
  };
  struct PendingWrite {
    size_t bytes;
    uint64_t rows;
    memory::Block counted;
    std::vector<Waiting> behind;
  };

  void ObserveDelay(const Waiting& waiting) {
    if (!waiting.caused_output) return;
    const std::chrono::nanoseconds delay = engine_.clock().Now() - waiting.marker.sequenced_at;
    counters_.output_delay.Observe(std::chrono::duration<double>(delay).count());
    engine_.ObserveOutputDelay(delay);
  }

  Sink& sink_;
  JobCounters& counters_;
  Engine& engine_;
  std::function<Sink::Done()> make_done_;
  std::deque<PendingWrite> writes_;
  size_t unwritten_bytes_ = 0;
  bool rows_since_marker_ = false;
  std::optional<Progress> announced_;
};

}  // namespace penstock::engine
