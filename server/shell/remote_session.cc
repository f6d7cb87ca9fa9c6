#include "server/shell/remote_session.h"

#include <fmt/core.h>

#include "server/results/status_line.h"
#include "server/results/wire.h"

namespace penstock::server {
namespace {

class FirstColumn final : public Listener {
 public:
  void OnNotice(const std::string& /*notice*/) override {}
  void OnSchema(const std::vector<ResultColumn>& /*columns*/, bool /*may_stall*/) override {}
  void OnRows(std::string_view lines) override {
    for (size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
      values.emplace_back(json_.Read(lines.substr(0, end)).at(0).value.value_or(""));
  }

  std::vector<std::string> values;

 private:
  JsonReader json_;
};

}  // namespace

RemoteSession::RemoteSession(const SqlCommand& command, const std::string& name)
    : printer_(command.format),
      client_(command.server, command.access),
      impatient_client_(command.server, command.access, std::chrono::seconds(2)),
      target_(name.empty() ? "/v1/sql" : "/v1/sql?session=" + name) {}

bool RemoteSession::Execute(const std::string& script) {
  printer_.OnAccepted();
  wire::Reader reader(printer_);
  interrupted_ = false;
  try {
    const StatusClearer clearer;
    const unsigned status = client_.Post(target_, script, [&](unsigned, std::string_view piece) {
      if (interrupted_) throw Error("interrupted");
      reader.Read(piece);
    });
    if (!reader.ended())
      throw Error(fmt::format("the reply, with HTTP status {}, is not a daemon's", status));
    return true;
  } catch (const Error& error) {
    if (!interrupted_) PrintError(error, script);
    return interrupted_;
  }
}

void RemoteSession::Interrupt() {
  interrupted_ = true;
  client_.Interrupt();
}

std::vector<std::string> RemoteSession::List(const std::string& statement) {
  FirstColumn column;
  wire::Reader reader(column);
  try {
    impatient_client_.Post(target_, statement, [&](unsigned, std::string_view piece) { reader.Read(piece); });
    return std::move(column.values);
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace penstock::server
