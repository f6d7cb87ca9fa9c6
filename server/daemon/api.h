#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "ingress/transports/endpoints.h"
#include "server/daemon/gate.h"
#include "server/http/server.h"
#include "server/script/check.h"
#include "server/state/instance.h"

namespace penstock::server {

// The routes of the HTTP API: see docs/operating.md. Thread-safe.
class Api {
 public:
  Api(Instance& instance, const ingress::Endpoints& endpoints, Gate gate)
      : instance_(instance), endpoints_(endpoints), gate_(std::move(gate)) {}

  void Handle(http::Exchange& exchange);

  // Waits, for at most `timeout`, until no request is sending rows or waiting for their receipt.
  void AwaitUploads(std::chrono::milliseconds timeout);

 private:
  struct Request;
  class UploadSlot;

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

  // A shell's state, between its scripts.
  struct NamedSession {
    std::string name;
    std::mutex in_use;
    SessionState state;
  };
  std::shared_ptr<NamedSession> OpenSession(const std::string& name);

  Instance& instance_;
  const ingress::Endpoints& endpoints_;
  const Gate gate_;

  std::mutex mutex_;
  std::condition_variable upload_ended_;
  size_t uploads_ = 0;
  std::list<std::shared_ptr<NamedSession>> sessions_;  // The most recently used first.
};

}  // namespace penstock::server
