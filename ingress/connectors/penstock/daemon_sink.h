#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "ingress/connectors/connector.h"
#include "ingress/connectors/remote/retry.h"
#include "ingress/producer/link.h"

namespace penstock::ingress {

// A table of a daemon, this one or another, that producers feed.
struct DaemonTable {
  // Sets `format` and `json_rows`, for a table whose own format is that.
  void ChooseFormat(const FormatPtr& own, const Schema& columns);

  std::function<std::unique_ptr<producer::Link>()> link;  // Any thread may call it.
  std::string name;
  uint64_t fingerprint = 0;             // 0 takes it as it is.
  std::optional<std::string> producer;  // By default, a name of the job's own.
  bool needs_reader = false;            // See Producer::Options.
  bool may_spool = true;
  FormatPtr format;        // What rows are sent in.
  bool json_rows = false;  // That is JsonRowsFormat, and not the table's own.
  Disk* disk = nullptr;
  std::shared_ptr<Health> health = std::make_shared<Health>();
};

// Sends results and their watermark there by the acknowledged protocol. A table with a log gets each once,
// however either daemon restarts, if the sink has a spool.
std::unique_ptr<engine::Sink> MakeDaemonSink(const DaemonTable& table, const SinkStart& start);

}  // namespace penstock::ingress
