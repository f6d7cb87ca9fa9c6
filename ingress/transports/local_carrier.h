#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/base/mailbox.h"
#include "ingress/producer/link.h"
#include "ingress/transports/sessions.h"

namespace penstock::ingress {

// Carries the acknowledged protocol from a daemon's own jobs to its own tables, so that one which inserts
// into such a table is a producer like any other. Thread-safe. It must outlive its links and the sessions.
class LocalCarrier {
 public:
  // Until this is called requests are lost, as the protocol allows.
  void Open(Sessions& sessions, std::shared_ptr<Mailbox> mailbox);
  // Once `mailbox` is no longer run. Links then throw Error where they would wait.
  void Close();
  std::unique_ptr<producer::Link> Connect();

 private:
  class Link;

  void Reply(const std::string& connection, const std::string& reply);

  const Carrier carrier_{
      Transport::kJob, "a job of this daemon",
      [this](const std::string& connection, const std::string& reply) { Reply(connection, reply); }};
  std::mutex mutex_;
  Sessions* sessions_ = nullptr;
  std::shared_ptr<Mailbox> mailbox_;
  uint64_t connections_ = 0;
  bool is_closed_ = false;
  std::map<std::string, Link*> links_;
};

}  // namespace penstock::ingress
