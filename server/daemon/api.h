#pragma once

#include <chrono>
#include <utility>

#include "ingress/transports/endpoints.h"
#include "server/daemon/gate.h"
#include "server/daemon/scripts.h"
#include "server/daemon/uploads.h"
#include "server/http/server.h"
#include "server/state/instance.h"

namespace penstock::server {

// The routes of the HTTP API: see docs/operating.md. Thread-safe.
class Api {
 public:
  Api(Instance& instance, const ingress::Endpoints& endpoints, Gate gate)
      : instance_(instance), endpoints_(endpoints), gate_(std::move(gate)) {}

  void Handle(http::Exchange& exchange);

  // Waits, for at most `timeout`, until no request is sending rows or waiting for their receipt.
  void AwaitUploads(std::chrono::milliseconds timeout) { uploads_.AwaitNone(timeout); }

 private:
  struct Request;

  void PostSql(const Request& request);
  void PostRows(const Request& request);
  void PostSession(const Request& request);
  void GetTable(const Request& request);
  void GetRejected(const Request& request);
  void GetJobs(const Request& request);
  void GetJob(const Request& request);
  void GetLatestRows(const Request& request);
  void GetLateRows(const Request& request);
  void GetMetrics(const Request& request);
  void GetHealth(const Request& request);
  void GetPage(const Request& request);

  JobPtr JobOf(const Request& request) const;
  TablePtr TableOf(const Request& request) const;
  ingress::FedTablePtr FedTableOf(const Request& request) const;

  Instance& instance_;
  const ingress::Endpoints& endpoints_;
  const Gate gate_;
  Scripts scripts_{instance_};
  Uploads uploads_{instance_.engine().pool().limit_bytes()};
};

}  // namespace penstock::server
