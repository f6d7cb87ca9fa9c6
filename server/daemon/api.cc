#include "server/daemon/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "dsl/parser.h"
#include "engine/base/value_text.h"
#include "ingress/protocol/bytes.h"
#include "ingress/transports/table_description.h"
#include "metrics/exposition.h"
#include "server/daemon/job_json.h"
#include "server/daemon/snapshot.h"
#include "server/page/page.h"
#include "server/results/json.h"
#include "server/results/suggestion.h"

namespace penstock::server {
namespace {

using http::Refusal;

constexpr std::string_view kJson = "application/json";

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
  scripts_.Run(script, request.Parameter("session"), request.exchange);
}

void Api::PostRows(const Request& request) {
  const bool goodbye = request.Flag("goodbye");
  const bool flush = request.Flag("flush");
  const ingress::FedTablePtr table = FedTableOf(request);
  const Uploads::Slot slot(uploads_);
  request.exchange.Reply(
      kJson, TakeRows(request.exchange, slot, table, request.Parameter("producer"), goodbye, flush));
}

void Api::PostSession(const Request& request) {
  const Uploads::Slot slot(uploads_);
  const auto body = std::make_shared<const std::string>(
      ReadWhole(request.exchange, "message", sizeof(uint16_t) + UINT16_MAX + protocol::kMaxPayloadBytes));
  const size_t header_end =
      sizeof(uint16_t) + (body->size() < sizeof(uint16_t) ? 0 : protocol::Reader(*body).Get<uint16_t>());
  if (body->size() < header_end) throw Refusal(400, Error("the body ends before the request's header does"));
  request.exchange.Reply("application/octet-stream",
                         endpoints_.Exchange(body->substr(sizeof(uint16_t), header_end - sizeof(uint16_t)),
                                             {std::string_view(*body).substr(header_end), body}));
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
  request.exchange.Reply(metrics::kContentType, metrics::Exposition(TakeSnapshot(instance_, endpoints_)));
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
