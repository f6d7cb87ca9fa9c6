#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/base/mailbox.h"
#include "ingress/transports/sessions.h"

namespace penstock::ingress {

// Carries the acknowledged protocol for threads that each serve one HTTP request, and so can pass on one
// reply. Any other is lost, as the protocol allows. Thread-safe. It borrows `sessions`, which belong to the
// thread that runs `mailbox`.
class HttpCarrier {
 public:
  HttpCarrier(Sessions& sessions, std::shared_ptr<Mailbox> mailbox);

  // Takes any bytes. Returns the reply once its session has nothing left to acknowledge, or else after a
  // second the latest, which may be none.
  std::string Exchange(std::string header, Payload payload);

 private:
  struct Waiter {
    std::string reply;
    bool is_done = false;
    std::condition_variable changed;
  };

  void Tell(const std::string& connection, const std::string& reply, bool is_last);

  Sessions& sessions_;
  const std::shared_ptr<Mailbox> mailbox_;
  const Carrier carrier_;

  std::mutex mutex_;
  uint64_t exchanges_ = 0;
  std::map<std::string, Waiter> waiters_;
};

}  // namespace penstock::ingress
