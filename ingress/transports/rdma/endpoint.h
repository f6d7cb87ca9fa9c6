#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/base/descriptor.h"
#include "engine/runtime/engine.h"
#include "ingress/transports/rdma/config.h"
#include "ingress/transports/rdma/connection.h"
#include "ingress/transports/rdma/listener.h"
#include "ingress/transports/sessions.h"

namespace penstock::ingress {

// The --rdma endpoint of docs/rdma.md. It accepts producers, shares the slots among them, passes their
// messages to the sessions, and drops those that fail or fall silent.
//
// Used by the thread of `sessions`, except that any may call Stats and Fault. Only the constructor throws:
// what goes wrong later ends one connection, and is logged.
class RdmaEndpoint {
 public:
  RdmaEndpoint(const RdmaConfig& config, engine::Engine& engine, Sessions& sessions, RefusalLog& log,
               std::shared_ptr<Mailbox> mailbox);

  // As bound: "rdma://192.0.2.1:7463".
  const std::string& endpoint() const { return carrier_.endpoint; }
  // For the log: its devices and its pool.
  std::string Describe() const;
  RdmaStats Stats() const;
  std::optional<Error> Fault() const { return listener_.Fault(); }

  // Call Serve after running the mailbox, when this is readable, and once patience() has passed. That is
  // zero while a connection is being polled, and empty if there is nothing to wait for.
  int descriptor() const { return wakeups_.get(); }
  std::optional<std::chrono::milliseconds> patience() const;
  void Serve(bool readable);

  // Last: waits up to `linger` for the replies to arrive, and disconnects.
  void Close(std::chrono::milliseconds linger);

 private:
  struct Ending {
    Disconnect cause;
    std::string reason;
  };
  struct Client {
    bool MayBeGranted() const { return established && !refused && !ending; }

    verbs::Owned<rdma_cm_id> id;
    std::unique_ptr<RdmaConnection> connection;
    Peer peer;
    std::string address;
    Instant heard_at;
    Instant poll_until;
    bool established = false;
    bool waiting = false;  // It is in `waiting_`.
    bool refused = false;  // It is heard no more, and ends once it has been told why.
    std::optional<Ending> ending;
  };
  using ClientNumber = uint64_t;

  void TakeWakeups();
  void Handle(const verbs::Manager::Event& event);
  void Accept(verbs::Owned<rdma_cm_id> id, const std::string& greeting);
  void TurnDown(rdma_cm_id* id, const std::string& reason, const Error& error);
  void Watch(int descriptor, ClientNumber number);
  void Reply(const std::string& connection, const std::string& reply);
  // Runs `step` unless the client is ending, which it is if that throws.
  template <typename Step>
  void Try(Client& client, const Step& step);
  void Receive(Client& client);
  void PollClients();
  void AwaitSlot(ClientNumber number, Client& client);
  void GrantSlots();
  void EndSilentClients();
  void DropEndedClients();

  const protocol::RdmaTerms terms_;
  const std::string token_;
  memory::Pool& pool_;
  Sessions& sessions_;
  RefusalLog& log_;
  SlotPool slots_;
  CopyBudget copies_;
  RdmaListener listener_;
  const Carrier carrier_;
  const Descriptor wakeups_;  // An epoll of the listener, as client 0, and of every connection.

  ClientNumber last_number_ = 0;
  std::map<ClientNumber, Client> clients_;
  std::map<ClientNumber, Client*> polled_;  // The others are armed, or not yet established.
  std::deque<ClientNumber> waiting_;        // For a slot, in turn.
  Instant check_silence_at_;

  mutable std::mutex stats_mutex_;
  RdmaStats stats_;
};

}  // namespace penstock::ingress
