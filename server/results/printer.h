#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/clock.h"
#include "ingress/formats/format.h"
#include "server/results/json.h"
#include "server/results/listener.h"
#include "server/results/text_table.h"

namespace penstock::server {

enum class OutputFormat : uint8_t { kTable, kCsv, kJson };

// Whoever read standard output has left, as `head` does.
struct OutputClosed : std::exception {};
bool IsOutputClosed();

// Prints results on standard output as they come, and notices on standard error. `run` and `sql`
// share it, which is why they print the same bytes. A terminal that has been quiet for a second gets the
// status line, which the caller clears. SIGPIPE must be ignored. Throws OutputClosed,
// or Error if writing fails in another way.
class Printer : public Listener {
 public:
  explicit Printer(OutputFormat format);

  void OnAccepted() override;
  void OnNotice(const std::string& notice) override;
  void OnSchema(const std::vector<ResultColumn>& columns, bool may_stall) override;
  void OnRows(std::string_view lines) override;
  void OnWait(const Status& status) override;
  void OnPrintingJob() override { shares_terminal_ = may_reach_terminal_; }
  std::unique_ptr<engine::Sink> MakeSink(const Schema& columns) override;

 private:
  class AnnouncingSink;

  void Print(std::string_view bytes);
  void AppendCsvRow(const std::vector<JsonMember>& values, std::string& out);

  const OutputFormat format_;
  const bool prints_to_terminal_;
  const bool may_reach_terminal_;  // Also through a pipe.
  bool shares_terminal_ = false;
  const std::shared_ptr<std::atomic<Instant>> status_due_ = std::make_shared<std::atomic<Instant>>();
  JsonReader json_;
  size_t column_count_ = 0;
  std::optional<TextTable> table_;
  // Every value is text by now. Passing it through the format keeps the rules of quoting in one place.
  ingress::FormatPtr csv_;
  std::vector<std::unique_ptr<engine::Vector>> csv_values_;
  std::vector<const engine::Vector*> csv_columns_;
};

}  // namespace penstock::server
