#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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
// share it, which is why they print the same bytes. SIGPIPE must be ignored. Throws OutputClosed,
// or Error if writing fails in another way.
class Printer : public Listener {
 public:
  explicit Printer(OutputFormat format) : format_(format) {}

  void OnNotice(const std::string& notice) override;
  void OnSchema(const std::vector<ResultColumn>& columns, bool may_stall) override;
  void OnRows(std::string_view lines) override;
  void OnWait() override;
  std::unique_ptr<engine::Sink> MakeSink(const Schema& columns) override;

 private:
  void AppendCsvRow(const std::vector<JsonMember>& values, std::string& out);

  const OutputFormat format_;
  JsonReader json_;
  size_t column_count_ = 0;
  std::optional<TextTable> table_;
  // Every value is text by now. Passing it through the format keeps the rules of quoting in one place.
  ingress::FormatPtr csv_;
  std::vector<std::unique_ptr<engine::Vector>> csv_values_;
  std::vector<const engine::Vector*> csv_columns_;
};

}  // namespace penstock::server
