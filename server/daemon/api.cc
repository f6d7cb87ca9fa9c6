#include "server/daemon/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <vector>

#include "dsl/parser.h"
#include "engine/base/value_text.h"
#include "ingress/protocol/bytes.h"
#include "ingress/transports/upload.h"
#include "metrics/exposition.h"
#include "server/daemon/job_json.h"
#include "server/daemon/log.h"
#include "server/page/page.h"
#include "server/results/suggestion.h"
#include "server/results/wire.h"
#include "server/script/execute.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using http::Refusal;

constexpr std::string_view kJson = "application/json";
constexpr auto kHeartbeatInterval = 1s;
// How long a client may go without reading. Its query is dropped much sooner if it holds up others, and this
// leaves it time to learn why.
constexpr auto kReaderPatience = 120s;
// A body of rows may be a stream, and quiet for a while.
constexpr auto kProducerPatience = 10min;
// Back-pressure can block every upload, and STOP JOB must still get a connection.
constexpr size_t kMostUploads = http::Server::kMostConnections / 2;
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

std::string ReadWhole(http::Exchange& exchange, std::string_view what, size_t most_bytes) {
  std::string body;
  for (std::string_view piece; !(piece = exchange.ReadBody()).empty();) {
    if (body.append(piece).size() > most_bytes) {
      throw Refusal(413, Error(fmt::format("the {} is longer than the limit of {} bytes", what, most_bytes),
                               "send it in parts"));
    }
  }
  return body;
}

JsonObject CountsJson(const Receipt& counts) {
  JsonObject object;
  object.Number("accepted", counts.accepted)
      .Number("rejected", counts.rejected)
      .Number("unread", counts.unread)
      .Raw("rejections", RejectionsJson(counts.rejections, false));
  return object;
}

// Gives `start` a callback, and waits for what that is called with.
template <typename Start>
Receipt AwaitReceipt(const Start& start) {
  std::promise<Receipt> finished;
  std::future<Receipt> receipt = finished.get_future();
  start([finished = std::move(finished)](const Receipt& counts) mutable { finished.set_value(counts); });
  Receipt counts = receipt.get();
  if (counts.unsaved)
    throw Refusal(503,
                  Error("the daemon shut down before the rows were on disk", "some may have been taken"));
  return counts;
}

}  // namespace

struct Api::Request {
  // The last one given, or the empty string.
  std::string Parameter(std::string_view key) const {
    std::string found;
    for (const auto& [name, value] : target.parameters) {
      if (name == key) found = value;
    }
    return found;
  }

  bool Flag(std::string_view key) const {
    bool found = false;
    for (const auto& [name, value] : target.parameters) {
      if (name != key) continue;
      const std::optional<bool> flag = ParseBoolean(value);
      if (!flag)
        throw Refusal(400, Error(fmt::format("{} must be true or false, not {}", key, Quoted(value))));
      found = *flag;
    }
    return found;
  }

  // Of the table or the job.
  const std::string& name() const { return target.segments.at(2); }

  http::Exchange& exchange;
  http::Target target;
};

class Api::UploadSlot {
 public:
  explicit UploadSlot(Api& api) : api_(api) {
    const std::lock_guard lock(api_.mutex_);
    if (api_.uploads_ == kMostUploads)
      throw Refusal(503, Error(fmt::format("{} other requests are sending rows", kMostUploads), "try again"));
    ++api_.uploads_;
  }

  // An upload holds a few copies of a piece while it waits, so the more there are, the less each reads.
  size_t PieceBytes() const {
    constexpr size_t kShareOfLimit = 256;
    const std::lock_guard lock(api_.mutex_);
    return api_.instance_.engine().pool().limit_bytes() / kShareOfLimit / api_.uploads_;
  }
  ~UploadSlot() {
    const std::lock_guard lock(api_.mutex_);
    --api_.uploads_;
    api_.upload_ended_.notify_all();
  }

 private:
  Api& api_;
};

void Api::Handle(http::Exchange& exchange) {
  struct Route {
    std::string method;
    std::vector<std::string> path;  // "*" is a name.
    std::vector<std::string> parameters;
    void (Api::*handle)(const Request&);
  };
  static const std::vector<Route> routes = {
      {"POST", {"v1", "sql"}, {"session"}, &Api::PostSql},
      {"POST", {"v1", "tables", "*", "rows"}, {"producer", "flush", "goodbye"}, &Api::PostRows},
      {"POST", {"v1", "session"}, {}, &Api::PostSession},
      {"GET", {"v1", "tables", "*"}, {}, &Api::GetTable},
      {"GET", {"v1", "tables", "*", "rejected"}, {}, &Api::GetRejected},
      {"GET", {"v1", "jobs"}, {}, &Api::GetJobs},
      {"GET", {"v1", "jobs", "*"}, {}, &Api::GetJob},
      {"GET", {"v1", "jobs", "*", "rows"}, {"last"}, &Api::GetLatestRows},
      {"GET", {"v1", "jobs", "*", "late"}, {}, &Api::GetLateRows},
      {"GET", {"metrics"}, {}, &Api::GetMetrics},
      {"GET", {"healthz"}, {}, &Api::GetHealth},
      {"GET", {}, {}, &Api::GetPage},
  };

  gate_.CheckSite(exchange);
  Request request = {exchange};
  try {
    request.target = http::Target::Parse(exchange.target());
  } catch (const Error& error) {
    throw Refusal(400, error);
  }
  const auto route = std::ranges::find_if(routes, [&](const Route& candidate) {
    return std::ranges::equal(
        candidate.path, request.target.segments,
        [](const std::string& want, const std::string& got) { return want == "*" || want == got; });
  });
  // Probes seldom can carry one. The page holds no data, and is what asks its user for the token.
  if (route == routes.end() || (route->handle != &Api::GetHealth && route->handle != &Api::GetPage))
    gate_.CheckToken(exchange);
  if (route == routes.end()) {
    throw Refusal(404, Error("there is nothing at " + Quoted(exchange.target()),
                             "scripts go to POST /v1/sql, and rows to POST /v1/tables/NAME/rows"));
  }
  const bool reads = route->method == "GET";
  if (exchange.method() != route->method && !(reads && exchange.method() == "HEAD")) {
    throw Refusal(405,
                  Error(fmt::format("{} takes {}, not {}", Quoted(exchange.target()), route->method,
                                    Quoted(exchange.method()))),
                  reads ? "GET, HEAD" : route->method);
  }
  // A misspelt flush must not pass unnoticed, but probes and scrapers add parameters of their own.
  for (const auto& [key, value] : request.target.parameters) {
    if (!reads && std::ranges::count(route->parameters, key) == 0)
      throw Refusal(400, Error("there is no parameter " + Quoted(key), Suggestion(key, route->parameters)));
  }
  (this->*route->handle)(request);
}

void Api::PostSql(const Request& request) {
  const std::string script = ReadWhole(request.exchange, "script", dsl::kMaxScriptBytes);
  const std::shared_ptr<NamedSession> session = OpenSession(request.Parameter("session"));
  const std::lock_guard lock(session->in_use);
  ReplyStream reply(request.exchange);
  try {
    const ScriptOutcome outcome = ExecuteScript(script, instance_, session->state, reply);
    reply.Send(wire::EndLine(outcome.statements, outcome.jobs));
  } catch (const http::ConnectionLost& lost) {
    if (lost.stalled) Log(Severity::kWarning, "dropped a client that had stopped reading its results");
    throw;
  } catch (...) {
    if (!reply.accepted()) throw Refusal(instance_.close_reason() ? 503 : 400, CurrentError());
    reply.Send(wire::ErrorLine(CurrentError()));
  }
}

std::shared_ptr<Api::NamedSession> Api::OpenSession(const std::string& name) {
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

void Api::PostRows(const Request& request) {
  const bool goodbye = request.Flag("goodbye");
  const bool flush = request.Flag("flush");
  const ingress::FedTablePtr table = FedTableOf(request);
  const UploadSlot slot(*this);
  request.exchange.set_patience(kProducerPatience);

  std::optional<ingress::Upload> upload;
  try {
    upload.emplace(table, request.Parameter("producer"));
    ingress::Unwrapper unwrapper(table->format->wrapping());
    for (bool more = true; more;) {
      const std::string_view raw = request.exchange.ReadBodyUpTo(slot.PieceBytes());
      more = !raw.empty();
      more ? unwrapper.Put(raw) : unwrapper.End();
      for (std::string_view piece; !(piece = unwrapper.Next()).empty();) {
        std::promise<void> taken;
        const std::future<void> ready = taken.get_future();
        upload->Write(piece, [taken = std::move(taken)]() mutable { taken.set_value(); });
        ready.wait();
      }
    }
  } catch (const Error& error) {
    const auto* cause = dynamic_cast<const Refusal*>(&error);
    Refusal refusal(cause != nullptr ? cause->status() : 400, error);
    // The rows before the fault stay in the table, and the client must know how many.
    const Receipt counts =
        upload ? AwaitReceipt([&](auto done) { upload->Abandon(std::move(done)); }) : Receipt();
    refusal.set_body(CountsJson(counts).Raw("error", wire::ErrorJson(error)).Line());
    throw std::move(refusal);
  }
  const Receipt counts = AwaitReceipt([&](auto done) { upload->Finish(goodbye, flush, std::move(done)); });
  request.exchange.Reply(kJson, CountsJson(counts).Line());
}

void Api::PostSession(const Request& request) {
  const UploadSlot slot(*this);
  const auto body = std::make_shared<const std::string>(
      ReadWhole(request.exchange, "message", sizeof(uint16_t) + UINT16_MAX + protocol::kMaxPayloadBytes));
  const size_t header_end =
      sizeof(uint16_t) + (body->size() < sizeof(uint16_t) ? 0 : protocol::Reader(*body).Get<uint16_t>());
  if (body->size() < header_end) throw Refusal(400, Error("the body ends before the request's header does"));
  request.exchange.Reply("application/octet-stream",
                         endpoints_.Exchange(body->substr(sizeof(uint16_t), header_end - sizeof(uint16_t)),
                                             {std::string_view(*body).substr(header_end), body}));
}

void Api::AwaitUploads(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  upload_ended_.wait_for(lock, timeout, [&] { return uploads_ == 0; });
}

void Api::GetTable(const Request& request) {
  request.exchange.Reply(kJson, ingress::DescribeTable(*FedTableOf(request)) + "\n");
}

void Api::GetRejected(const Request& request) {
  const TablePtr table = TableOf(request);
  const RejectionLog& log = table->counters->rejected;
  request.exchange.Reply(kJson, JsonObject()
                                    .Number("rejected", log.count())
                                    .Raw("rejections", RejectionsJson(log.Latest(), true))
                                    .Line());
}

void Api::GetJobs(const Request& request) { request.exchange.Reply(kJson, JobsJson(instance_.Jobs())); }

void Api::GetJob(const Request& request) { request.exchange.Reply(kJson, JobJson(*JobOf(request))); }

void Api::GetLatestRows(const Request& request) {
  const std::string last = request.Parameter("last");
  const std::optional<int64_t> count = last.empty() ? engine::LatestRows::kMostRows : ParseInteger(last);
  if (!count || *count < 0) throw Refusal(400, Error("last must be a number of rows, not " + Quoted(last)));
  request.exchange.Reply(kJson, LatestRowsJson(*JobOf(request), static_cast<size_t>(*count)));
}

void Api::GetLateRows(const Request& request) {
  request.exchange.Reply(kJson, LateRowsJson(*JobOf(request)));
}

void Api::GetMetrics(const Request& request) {
  metrics::Snapshot snapshot = {.memory = instance_.engine().pool().Stats(),
                                .governor = instance_.governor().Stats(),
                                .placement = instance_.placer().Stats(),
                                .refused_messages = endpoints_.refused_messages(),
                                .rdma = endpoints_.rdma_stats(),
                                .serial_nanoseconds = instance_.engine().serial_nanoseconds().value(),
                                .target_delay = instance_.engine().target_delay(),
                                .disk_stalled = instance_.disk().trouble().has_value()};
  for (const TablePtr& table : instance_.catalog().Tables()) {
    snapshot.tables.push_back(metrics::TableSnapshot::Of(
        table->name(), table->connector->takes_producers() ? "" : table->connector->name(),
        *table->counters));
    if (const auto log = table->log()) snapshot.tables.back().log_bytes = log->bytes();
    if (const auto health = table->connector->health()) {
      snapshot.tables.back().is_reached = !health->trouble();
      snapshot.tables.back().retries = health->retries.value();
    }
  }
  for (const JobPtr& job : instance_.Jobs()) {
    const std::shared_ptr<const JobStatus> status = job->Status();
    snapshot.jobs.push_back(
        metrics::JobSnapshot::Of(job->name(), status->state, status->counters, status->state_bytes));
    if (const auto traffic = job->exchanged())
      snapshot.jobs.back().exchanged_bytes = {traffic->sent_bytes, traffic->received_bytes};
    const std::optional<JobInspection> found = job->Inspect();
    if (found && found->job.wait && !found->job.wait->by_clock && !job->outline().batch) {
      snapshot.jobs.back().watermark = found->job.wait->watermark;
      snapshot.jobs.back().waited = Clock::System().Now() - found->job.wait->moved_at;
    }
  }
  request.exchange.Reply(metrics::kContentType, metrics::Exposition(snapshot));
}

// HTTP is the last endpoint to start and the first to stop.
void Api::GetHealth(const Request& request) {
  std::optional<Error> fault = endpoints_.Fault();
  if (const std::optional<std::string> trouble = instance_.disk().trouble())
    fault = Error(*trouble, "work that needs the disk waits, and goes on by itself once it can");
  if (fault)
    throw Refusal(503, gate_.HasToken(request.exchange)
                           ? *fault
                           : Error("the daemon is not well", "the token shows why"));
  request.exchange.Reply(kJson, JsonObject().Text("status", "ok").Line());
}

void Api::GetPage(const Request& request) { request.exchange.Reply("text/html; charset=utf-8", Page()); }

JobPtr Api::JobOf(const Request& request) const {
  if (JobPtr job = instance_.FindJob(request.name())) return job;
  std::vector<std::string> names;
  for (const JobPtr& job : instance_.Jobs()) names.push_back(job->name());
  throw Refusal(404, Error("there is no job " + Quoted(request.name()),
                           Suggestion(request.name(), names, "GET /v1/jobs lists them")));
}

TablePtr Api::TableOf(const Request& request) const {
  try {
    return instance_.catalog().GetTable(request.name());
  } catch (const Error& error) {
    throw Refusal(404, error);
  }
}

ingress::FedTablePtr Api::FedTableOf(const Request& request) const {
  try {
    return instance_.catalog().GetFedTable(request.name());
  } catch (const Error& error) {
    throw Refusal(instance_.catalog().Find(request.name()) ? 400 : 404, error);
  }
}

}  // namespace penstock::server
