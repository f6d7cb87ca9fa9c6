#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/base/options.h"
#include "engine/runtime/feed.h"
#include "ingress/formats/format.h"
#include "ingress/storage/table_log.h"

namespace penstock::ingress {

// What a transport needs of a table that producers feed. Immutable; a table that is dropped and
// created again is a new object.
struct FedTable {
  std::string name;
  Schema columns;                      // The stored ones.
  std::vector<Option> format_options;  // 'format' and its own options: enough for MakeFormat.
  FormatPtr format;
  std::shared_ptr<engine::Feed> feed;
  std::shared_ptr<storage::TableLog> log;  // The feed's journal. Null if nothing is promised across a crash.
};
using FedTablePtr = std::shared_ptr<const FedTable>;

// Called from any thread, once a message, so it must be quick. Throws Error if there is no such
// table, or if it has a connector.
using FindFedTable = std::function<FedTablePtr(const std::string& name)>;

}  // namespace penstock::ingress
