#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "engine/runtime/engine.h"
#include "engine/runtime/feed.h"
#include "ingress/storage/table_log.h"

namespace penstock::storage {

// Brings one job from places in its tables' logs to their live feeds, with no turn lost or doubled. A thread
// replays the logs, merged in the order of their stamps. Once their ends are near it subscribes to the feeds
// and keeps what they publish, which holds up producers as a slow job does, until the replay has got there.
//
// Thread-safe. Destroy it after the job has ended, and from no callback of the engine.
class CatchUp {
 public:
  struct Input {
    std::shared_ptr<engine::Feed> feed;
    std::shared_ptr<TableLog> log;
    ingress::FormatPtr format;
    std::shared_ptr<TableLog::Pin> pin;        // At or before `from`. It is this one's own to move.
    std::optional<engine::FeedPosition> from;  // Empty for now.
  };

  // If the ends are near already, it has subscribed when it returns.
  CatchUp(std::vector<Input> inputs, engine::Engine& engine);
  ~CatchUp();

  // It may not be on disk yet.
  const engine::FeedPosition& start(size_t input) const;
  // For the job to subscribe to.
  std::shared_ptr<engine::Publisher> publisher(size_t input) const;
  // Once it has.
  void Start();

  // Whether the job has been given all that its feeds have published, or has left, or has failed.
  bool is_over() const;
  // Whether producers are waiting for it.
  bool is_subscribed() const { return subscribed_; }
  // Whether it failed the job, because a log could not be read.
  bool failed() const { return failed_; }

 private:
  class Relay;
  class Replay;

  bool IsNear(const std::vector<uint64_t>& turns) const;
  void Subscribe();
  void Run(const std::stop_token& stop);

  engine::Engine& engine_;
  std::vector<Input> inputs_;
  const std::shared_ptr<Relay> relay_;
  std::vector<engine::FeedPosition> starts_;
  std::vector<engine::FeedPosition> seams_;  // Where the feeds take over.
  std::atomic<bool> subscribed_ = false;
  std::atomic<bool> failed_ = false;
  std::thread thread_;
};

}  // namespace penstock::storage
