#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/exchange/exporter.h"
#include "engine/pipeline/pipeline.h"
#include "engine/runtime/job.h"
#include "ingress/connectors/connector.h"

// One job that several daemons run together, as docs/scale-out.md describes.
namespace penstock::ingress {

struct GroupSpec {
  struct Input {
    ConnectorPtr connector;
    engine::FeedConfig feed;
    std::string start;  // See Connector::StartOfSource.
  };

  std::string exchange_topic() const { return "penstock-exchange-" + name; }

  std::string name;  // Of the group.
  std::chrono::milliseconds commit_interval{};
  // How partial states are dealt out. Empty if the query keeps no state, so that nothing is exchanged.
  std::optional<engine::ExportSpec> exchange;
  uint64_t query = 0;                                        // Its fingerprint.
  std::function<std::shared_ptr<engine::Plan>()> make_plan;  // The whole of it, uncut.
  std::vector<Input> inputs;                                 // Of that plan.
  std::vector<size_t> streams;                               // Among those. The others are static tables.
  ConnectorPtr target;

  // These are set as it is launched.
  engine::Engine* engine = nullptr;
  std::string job;
  std::string identity;  // Unique among the daemons, and the same after a restart.
  std::shared_ptr<engine::JobSamples> samples;
  std::function<void()> on_end;  // Optional, and called as JobSpec::on_end is.
};

// This daemon's part in such a job. It keeps nothing that a checkpoint would need, and so cannot be frozen.
// Stopping it leaves its work to the others. Thread-safe.
class GroupJob : public engine::Runner {
 public:
  struct Traffic {
    uint64_t sent_bytes = 0;
    uint64_t received_bytes = 0;
  };

  // What it waits for, and which part is its own.
  virtual std::string Describe() const = 0;
  // Of both halves of the plan, since the last rebalance.
  virtual std::vector<engine::Plan::AnalysedLine> Analyse() const = 0;
  virtual uint64_t rejected_rows() const = 0;
  virtual Traffic exchanged() const = 0;

  std::unique_ptr<engine::FrozenJob> Freeze() final { return nullptr; }
  uint64_t turns_taken() const final { return 0; }
  void NoteCheckpoint(const engine::JobSnapshot& /*snapshot*/) final {}
  engine::JobReport Report() const final { return {}; }
};

inline Error NotInKafka(const std::string& table) {
  return Error("this query cannot be split over daemons: table " + Quoted(table) +
                   " is not in Kafka, so its rows cannot be shared out",
               "a static table, which each daemon reads whole, is bounded and has no WATERMARK");
}

}  // namespace penstock::ingress
