#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "engine/base/clock.h"
#include "engine/base/mailbox.h"
#include "ingress/protocol/wire.h"
#include "ingress/transports/fed_table.h"
#include "ingress/transports/pieces.h"
#include "ingress/transports/refusal_log.h"

namespace penstock::ingress {

// An endpoint that carries the acknowledged protocol. It outlives the sessions that it has served.
struct Carrier {
  Transport transport = Transport::kZmq;
  std::string endpoint;  // For the log.
  // Must not block, and may lose the reply.
  std::function<void(const std::string& connection, const std::string& reply)> send;
};

// Where a request came from, and so where its replies go.
struct Peer {
  const Carrier* carrier = nullptr;
  std::string connection;  // Whatever the carrier needs.

  // A session that was restored has no peer until its producer speaks.
  void Send(const protocol::Reply& reply) const {
    if (carrier != nullptr) carrier->send(connection, protocol::Encode(reply));
  }
};

struct SessionsConfig {
  FindFedTable find_table;
  // Past this, the session that has been silent longest is forgotten.
  size_t max_sessions = 10'000;
};

// The daemon's side of the acknowledged protocol, for all its transports: it orders each session's
// messages, pushes each to its table once, grants credit and acknowledges. A session may move from one
// peer to another. On a table that has a log it is in the log before it is welcomed, and outlasts the daemon.
//
// Used by the thread that runs `mailbox`, which must not be run once this is destroyed.
class Sessions {
 public:
  // Whatever a transport has set aside for a message. It is let go once that is acknowledged or dropped.
  using Claim = std::shared_ptr<const void>;

  Sessions(SessionsConfig config, std::shared_ptr<Mailbox> mailbox, RefusalLog& refusals,
           const Clock& clock = Clock::System());

  // First: takes back the sessions that the table's log recovered, and pushes the rest of any message that a
  // crash cut short.
  void Restore(const FedTable& table);

  // Takes any bytes. What is wrong with them is counted and answered, not thrown.
  void Receive(const Peer& peer, std::string_view header, Payload payload, Claim claim = nullptr);
  // For a message that the transport itself finds wrong.
  void Refuse(const Peer& peer, uint64_t session, protocol::RefusalCode code, const std::string& reason);

  // Acknowledges what has finished and counts the time that producers have been paused. Call it
  // after receiving or running the mailbox, and a few times a second while busy().
  void Update();

  // From now on, new sessions and new rows are refused as unavailable.
  void StopTaking() { stopping_ = true; }
  // Last: tells the producers whose sessions end with the daemon, so that none waits for a reply.
  void SayFarewell() const;
  // Whether a message that was taken is still to be acknowledged, or a producer is held up.
  bool busy() const { return !busy_.empty(); }
  size_t size() const { return sessions_.size(); }

 private:
  struct Session;
  using SessionPtr = std::shared_ptr<Session>;
  using Key = std::tuple<std::string, std::string, uint64_t>;  // Table, producer, session.

  void Handle(const Peer& peer, const protocol::Request& request, Payload payload, Claim claim);
  SessionPtr FindOrOpen(const Peer& peer, const protocol::Request& request, const FedTable& table);
  static SessionPtr MakeSession(const FedTable& table);
  SessionPtr Open(const protocol::Request& request, const FedTable& table);
  // Forgets the sessions that a resume ends, so that whatever their producers still send is refused.
  std::vector<uint64_t> Oust(const protocol::Request& request, const SessionPtr& resumed);
  // Makes it the one that a resume gets.
  void Begin(Session& session, const protocol::Request& request);
  // These are among the sessions of the request's table and producer.
  SessionPtr LastBegun(const protocol::Request& request, const FedTable& table) const;
  std::vector<SessionPtr> SessionsOfProducer(const protocol::Request& request) const;
  std::string WhyUnknown(const protocol::Request& request) const;
  void Close(const Key& key);
  void MakeRoom();
  void Forget(const Key& key);
  void Unlist(const Key& key);
  void List(const SessionPtr& session);
  void Welcome(const SessionPtr& session, const protocol::Request& request, const FedTable& table,
               bool is_new);
  void CheckTaking(const Peer& peer) const;
  void ReceiveRows(const SessionPtr& session, const FedTable& table, const protocol::Request& request,
                   Payload payload, Claim claim);
  void Push(const SessionPtr& session, const FedTable& table, const protocol::Request& request,
            Payload payload, Claim claim);
  // For the message that follows those taken.
  void Deliver(const SessionPtr& session, const FedTable& table, Rows rows, storage::SessionMessage message,
               Claim claim);
  void MarkBusy(const SessionPtr& session);
  void Answer(Session& session, protocol::ReplyKind kind, std::string text = {}, std::string bookmark = {});

  const SessionsConfig config_;
  const std::shared_ptr<Mailbox> mailbox_;
  RefusalLog& refusals_;
  const Clock& clock_;
  bool stopping_ = false;
  uint64_t begun_ = 0;
  uint64_t opened_ = 0;

  std::list<SessionPtr> by_silence_;  // The longest silent first.
  std::map<Key, std::list<SessionPtr>::iterator> sessions_;
  std::set<SessionPtr> busy_;
  std::map<std::string, size_t> busy_by_table_;
};

}  // namespace penstock::ingress
