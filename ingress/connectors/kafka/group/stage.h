#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "ingress/connectors/kafka/group/group.h"
#include "ingress/connectors/kafka/writer.h"

namespace penstock::ingress {

// What the stages of one daemon work with, for as long as it is in its group.
struct StageContext {
  const Group& group;
  KafkaWriter& writer;
  Retry& retry;
};

// One half of a group's plan, running as a job of the engine between two rebalances. Destroying it drops its
// state. Used by one thread, but for what is const. Its waits throw Stopped, or what has failed the job.
class Stage {
 public:
  // `places` are those that the plan's inputs have in GroupSpec::inputs. `streams` are the feeds for those
  // that are streams, by such places; static tables it reads for itself.
  Stage(const StageContext& context, engine::JobSpec spec, const std::vector<size_t>& places,
        std::vector<std::shared_ptr<engine::Feed>> streams);

  // Waits while too much is under way.
  void Push(size_t place, engine::Delivery delivery, size_t bytes);
  // Until all that was pushed has had its effects written.
  void AwaitQuiet();

  size_t state_bytes() const { return job_->state_bytes(); }
  uint64_t rejected_rows() const;
  std::vector<engine::Plan::AnalysedLine> Analyse() const;

 private:
  struct Outstanding {
    std::mutex mutex;
    std::condition_variable fallen;
    size_t bytes = 0;
  };

  void AwaitOutstanding(size_t most_bytes);
  void CheckJob();

  const StageContext context_;
  const std::shared_ptr<const engine::Plan> plan_;
  const std::vector<std::shared_ptr<engine::Feed>> streams_;
  std::vector<std::shared_ptr<engine::Feed>> feeds_;  // By input of the plan.
  const std::shared_ptr<Outstanding> outstanding_ = std::make_shared<Outstanding>();
  std::unique_ptr<engine::Job> job_;
};

// One after the other.
std::vector<engine::Plan::AnalysedLine> Analyse(const std::vector<const Stage*>& stages);

}  // namespace penstock::ingress
