#include "server/daemon/scripts.h"

#include <algorithm>
#include <utility>

#include "server/daemon/log.h"
#include "server/results/wire.h"
#include "server/script/execute.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kHeartbeatInterval = 1s;
// How long a client may go without reading. Its query is dropped much sooner if it holds up others, and this
// leaves it time to learn why.
constexpr auto kReaderPatience = 120s;
constexpr size_t kMostSessions = 256;

// Streams what a script reports, once it has been accepted.
class ReplyStream final : public Listener {
 public:
  explicit ReplyStream(http::Exchange& exchange) : exchange_(exchange) {
    exchange.set_patience(kReaderPatience);
  }

  bool accepted() const { return accepted_; }

  void Send(std::string_view lines) {
    if (!std::exchange(begun_, true)) exchange_.BeginStream("application/x-ndjson");
    exchange_.Send(lines);
    last_sent_ = Clock::System().Now();
  }

  void OnAccepted() override { accepted_ = true; }
  void OnNotice(const std::string& notice) override { Send(wire::NoticeLine(notice)); }
  void OnRows(std::string_view lines) override { Send(wire::RowLines(lines)); }

  void OnSchema(const std::vector<ResultColumn>& columns, bool may_stall) override {
    exchange_.set_patience(may_stall ? std::nullopt : std::optional(kReaderPatience));
    Send(wire::SchemaLine(columns));
  }

  void OnWait(const Status& status) override {
    // Sending is the only way to learn that a client has left for good.
    const auto quiet = Clock::System().Now() - last_sent_;
    if (quiet >= kHeartbeatInterval || (quiet >= kHeartbeatInterval / 20.0 && exchange_.HasHungUp()))
      Send(wire::HeartbeatLine(status()));
  }

 private:
  http::Exchange& exchange_;
  bool accepted_ = false;
  bool begun_ = false;
  Instant last_sent_ = Clock::System().Now();
};

}  // namespace

void Scripts::Run(const std::string& script, const std::string& session_name, http::Exchange& exchange) {
  const std::shared_ptr<NamedSession> session = OpenSession(session_name);
  const std::lock_guard lock(session->in_use);
  ReplyStream reply(exchange);
  try {
    const ScriptOutcome outcome = ExecuteScript(script, instance_, session->state, reply);
    reply.Send(wire::EndLine(outcome.statements, outcome.jobs));
  } catch (const http::ConnectionLost& lost) {
    if (lost.stalled) Log(Severity::kWarning, "dropped a client that had stopped reading its results");
    throw;
  } catch (...) {
    if (!reply.accepted()) throw http::Refusal(instance_.close_reason() ? 503 : 400, CurrentError());
    reply.Send(wire::ErrorLine(CurrentError()));
  }
}

std::shared_ptr<Scripts::NamedSession> Scripts::OpenSession(const std::string& name) {
  auto session = std::make_shared<NamedSession>();
  if (name.empty()) return session;
  session->name = name;
  const std::lock_guard lock(mutex_);
  if (const auto known = std::ranges::find(sessions_, name, &NamedSession::name); known != sessions_.end()) {
    session = *known;
    sessions_.erase(known);
  }
  sessions_.push_front(session);
  if (sessions_.size() > kMostSessions) sessions_.pop_back();
  return session;
}

}  // namespace penstock::server
