#include "server/results/printer.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "ingress/connectors/connector.h"
#include "server/results/status_line.h"

namespace penstock::server {
namespace {

// A little under the second between a daemon's heartbeats.
constexpr std::chrono::milliseconds kQuietBeforeStatus{900};

bool IsOutputPiped() {
  struct stat output{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
}

void MakeWayForRows(std::atomic<Instant>& status_due) {
  status_due = Clock::System().Now() + kQuietBeforeStatus;
  ClearStatus();
}

}  // namespace

class Printer::AnnouncingSink final : public engine::Sink {
 public:
  AnnouncingSink(std::unique_ptr<engine::Sink> sink, std::shared_ptr<std::atomic<Instant>> status_due)
      : sink_(std::move(sink)), status_due_(std::move(status_due)) {}

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    sink_->Encode(columns, rows, out);
  }
  void Write(std::string bytes, Done done) override {
    MakeWayForRows(*status_due_);
    sink_->Write(std::move(bytes), std::move(done));
  }
  void Close(Done done) override { sink_->Close(std::move(done)); }
  void Cancel() override { sink_->Cancel(); }

 private:
  const std::unique_ptr<engine::Sink> sink_;
  const std::shared_ptr<std::atomic<Instant>> status_due_;
};

Printer::Printer(OutputFormat format)
    : format_(format),
      prints_to_terminal_(::isatty(STDOUT_FILENO) != 0),
      may_reach_terminal_(prints_to_terminal_ || IsOutputPiped()) {}

void Printer::OnAccepted() { *status_due_ = Clock::System().Now() + kQuietBeforeStatus; }

void Printer::Print(std::string_view bytes) {
  if (may_reach_terminal_) MakeWayForRows(*status_due_);
  while (!bytes.empty()) {
    const ssize_t written = ::write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd output = {STDOUT_FILENO, POLLOUT, 0};
      ::poll(&output, 1, -1);
    } else if (errno == EPIPE) {
      throw OutputClosed();
    } else if (errno != EINTR) {
      throw Error("cannot write to standard output: " + std::generic_category().message(errno));
    }
  }
}

bool IsOutputClosed() {
  pollfd output = {STDOUT_FILENO, 0, 0};
  return ::poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

void Printer::OnNotice(const std::string& notice) { PrintMessage("notice: " + Printable(notice)); }

void Printer::OnSchema(const std::vector<ResultColumn>& columns, bool /*may_stall*/) {
  column_count_ = columns.size();
  if (format_ == OutputFormat::kTable) {
    const char* separator = table_ ? "\n" : "";
    Print(separator + table_.emplace(columns).heading());
  } else if (format_ == OutputFormat::kCsv) {
    Schema schema;
    csv_values_.clear();
    csv_columns_.clear();
    for (const ResultColumn& column : columns) {
      schema.push_back({column.name, Type::kString});
      csv_columns_.push_back(csv_values_.emplace_back(std::make_unique<engine::Vector>(Lane::kText)).get());
    }
    csv_ = ingress::MakeResultFormat(schema, ingress::ResultStyle::kCsv);
    Print(csv_->Preamble());
  }
}

void Printer::OnRows(std::string_view lines) {
  if (format_ == OutputFormat::kJson) return Print(lines);
  std::string text;
  for (size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1)) {
    const std::vector<JsonMember>& values = json_.Read(lines.substr(0, end));
    if (values.empty() || values.size() != column_count_)
      throw Error("the row " + Quoted(lines.substr(0, end)) + " does not match its schema");
    if (table_) {
      table_->AppendRow(values, text);
    } else {
      AppendCsvRow(values, text);
    }
  }
  Print(text);
}

void Printer::AppendCsvRow(const std::vector<JsonMember>& values, std::string& out) {
  for (size_t i = 0; i < values.size(); ++i) {
    csv_values_[i]->values<engine::Text>()[0] = engine::Text(values[i].value.value_or(""));
    csv_values_[i]->OverwriteNulls()[0] = values[i].value ? 0 : 1;
  }
  csv_->Encode(csv_columns_, 1, out);
}

void Printer::OnWait(const Status& status) {
  constexpr std::chrono::milliseconds kRefresh{250};
  if (IsOutputClosed()) throw OutputClosed();
  const Instant now = Clock::System().Now();
  if (now < status_due_->load() || shares_terminal_) return;
  *status_due_ = now + kRefresh;
  if (CanShowStatus()) ShowStatus(status());
}

std::unique_ptr<engine::Sink> Printer::MakeSink(const Schema& columns) {
  if (format_ == OutputFormat::kTable || prints_to_terminal_) return nullptr;
  const auto style = format_ == OutputFormat::kCsv ? ingress::ResultStyle::kCsv : ingress::ResultStyle::kJson;
  std::unique_ptr<engine::Sink> sink = ingress::MakeDescriptorSink(STDOUT_FILENO, "standard output",
                                                                   ingress::MakeResultFormat(columns, style));
  if (!may_reach_terminal_) return sink;
  return std::make_unique<AnnouncingSink>(std::move(sink), status_due_);
}

}  // namespace penstock::server
