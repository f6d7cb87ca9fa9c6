#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/type.h"
#include "engine/runtime/connector.h"

namespace penstock::server {

struct ResultColumn {
  std::string name;
  std::string type;  // As SQL spells it.
  size_t width = 0;  // The characters of its longest value, if it is text and all are known.
};

// The column of DESCRIBE JOB that is too long for a table.
inline constexpr std::string_view kWaitingFor = "waiting_for";

// Whoever a script reports to. Only the thread that runs the script calls it. A call may block, and
// one that throws abandons the script and cancels its SELECT.
class Listener {
 public:
  virtual ~Listener() = default;

  // The script has passed its check and starts to take effect. This call must not block.
  virtual void OnAccepted() {}
  virtual void OnNotice(const std::string& notice) = 0;
  // Begins a result. If `may_stall`, taking its rows slowly holds up nobody else.
  virtual void OnSchema(const std::vector<ResultColumn>& columns, bool may_stall) = 0;
  // Whole lines, each a JSON object with a member for each column, in order.
  virtual void OnRows(std::string_view lines) = 0;
  // Comes at least every 100 ms or so while the script waits for a job. `status` says in a line how that is
  // getting on, or nothing; it takes a moment.
  using Status = std::function<std::string()>;
  virtual void OnWait(const Status& /*status*/) {}
  // A job is about to start that writes to this process's standard output by itself. Must not block.
  virtual void OnPrintingJob() {}

  // If not null, a SELECT's rows go straight to this sink, with no OnSchema or OnRows. Must not block.
  virtual std::unique_ptr<engine::Sink> MakeSink(const Schema& /*columns*/) { return nullptr; }
};

inline std::vector<ResultColumn> ResultColumns(const Schema& schema) {
  std::vector<ResultColumn> columns;
  columns.reserve(schema.size());
  for (const Column& column : schema) columns.push_back({column.name, column.type.ToString()});
  return columns;
}

}  // namespace penstock::server
