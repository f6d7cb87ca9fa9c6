#include "ingress/transports/rdma/endpoint.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <utility>

namespace penstock::ingress {
namespace {

// About two full slots at 40 Gb/s, so a stream at that rate takes no interrupt.
constexpr std::chrono::microseconds kPollAfterFrame{100};
constexpr size_t kMostConnections = 1024;
constexpr size_t kMostRejectionBytes = 148;  // What InfiniBand's REJ carries.
constexpr int kSilenceChecksPerTimeout = 5;
// Of memory.limit, for each table: half of what input and output have.
constexpr size_t kCopiesShareOfLimit = 16;

Instant TimeNow() { return Clock::System().Now(); }

size_t SlotCount(const RdmaConfig& config, const engine::Engine& engine) {
  // Jobs may hold half, which is then twice what one table has in flight.
  const size_t pool_bytes = config.pool_bytes.value_or(4 * engine.in_flight_bytes());
  const size_t slots = std::max(pool_bytes / config.slot_bytes, RdmaConfig::kLeastSlots);
  if (slots > engine.pool().limit_bytes() / 2 / config.slot_bytes) {
    throw Error(fmt::format("its pool of {} MiB would take over half of memory.limit",
                            slots * config.slot_bytes >> 20),
                "lower rdma.pool or rdma.slot");
  }
  return slots;
}

}  // namespace

RdmaEndpoint::RdmaEndpoint(const RdmaConfig& config, engine::Engine& engine, Sessions& sessions,
                           RefusalLog& log, std::shared_ptr<Mailbox> mailbox)
    : terms_{config.slot_bytes, config.timeout},
      token_(config.token),
      pool_(engine.pool()),
      sessions_(sessions),
      log_(log),
      slots_(pool_, SlotCount(config, engine), config.slot_bytes, std::move(mailbox)),
      copies_(pool_.limit_bytes() / kCopiesShareOfLimit),
      listener_(*config.address, slots_),
      carrier_{Transport::kRdma, "rdma://" + listener_.address().ToString(),
               std::bind_front(&RdmaEndpoint::Reply, this)},
      wakeups_(epoll_create1(EPOLL_CLOEXEC)) {
  Watch(listener_.manager().descriptor(), 0);
  slots_.Report(stats_);
}

std::string RdmaEndpoint::Describe() const {
  return fmt::format("{} slots of {} KiB, registered with {}", slots_.size(), slots_.slot_bytes() >> 10,
                     listener_.DeviceNames());
}

RdmaStats RdmaEndpoint::Stats() const {
  const std::lock_guard lock(stats_mutex_);
  return stats_;
}

std::optional<std::chrono::milliseconds> RdmaEndpoint::patience() const {
  if (clients_.empty()) return std::nullopt;
  if (!polled_.empty()) return std::chrono::milliseconds(0);
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(check_silence_at_ - TimeNow()), {});
}

void RdmaEndpoint::Serve(bool readable) {
  if (readable) TakeWakeups();
  PollClients();
  EndSilentClients();
  DropEndedClients();
  GrantSlots();
  const std::lock_guard lock(stats_mutex_);
  stats_.connections = clients_.size();
  slots_.Report(stats_);
}

void RdmaEndpoint::Close(std::chrono::milliseconds linger) {
  const Instant deadline = TimeNow() + linger;
  const auto is_told = [](const auto& entry) { return entry.second.connection->flushed(); };
  while (!std::all_of(clients_.begin(), clients_.end(), is_told) && TimeNow() < deadline) {
    pollfd item{descriptor(), POLLIN};
    Serve(poll(&item, 1, polled_.empty() ? 10 : 0) > 0);
  }
  polled_.clear();
  clients_.clear();
}

template <typename Step>
void RdmaEndpoint::Try(Client& client, const Step& step) {
  if (client.ending) return;
  try {
    step();
  } catch (const Error& error) {
    client.ending = {Disconnect::kFailed, error.what()};
  }
}

void RdmaEndpoint::Watch(int descriptor, ClientNumber number) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = number}};
  verbs::Check(epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, descriptor, &event), "watch an RDMA channel");
}

void RdmaEndpoint::TakeWakeups() {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(wakeups_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    if (const ClientNumber number = event.data.u64; number != 0) {
      Client& client = clients_.at(number);
      client.connection->channel().ClearWakeups();
      polled_.emplace(number, &client);
      continue;
    }
    try {
      while (const auto next = listener_.manager().Next()) Handle(*next);
    } catch (const Error& error) {
      log_.Warn(endpoint() + ": " + error.what());
    }
  }
}

void RdmaEndpoint::Handle(const verbs::Manager::Event& event) {
  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
    return Accept(verbs::Owned<rdma_cm_id>(event.id), event.private_data);
  const auto found = std::find_if(clients_.begin(), clients_.end(),
                                  [&](const auto& entry) { return entry.second.id.get() == event.id; });
  if (found == clients_.end()) {
    if (const std::optional<Error> fault = Fault()) throw Error(WithHint(*fault));
    throw Error(std::string("the listener got ") + rdma_event_str(event.type) +
                ", and may accept no producer until the daemon is started again");
  }
  Client& client = found->second;
  polled_.emplace(found->first, &client);
  if (event.type == RDMA_CM_EVENT_ESTABLISHED) {
    client.established = true;
    return;
  }
  Receive(client);  // What it sent before it left.
  if (event.type != RDMA_CM_EVENT_DISCONNECTED) {
    client.ending = {Disconnect::kFailed, rdma_event_str(event.type)};
  } else if (!client.ending) {
    client.ending = {client.refused ? Disconnect::kFailed : Disconnect::kClosed};
  }
}

void RdmaEndpoint::Accept(verbs::Owned<rdma_cm_id> id, const std::string& greeting) {
  const std::string address = verbs::PeerAddress(id.get()).ToString();
  try {
    protocol::CheckRdmaGreeting(greeting, token_);
    if (clients_.size() >= kMostConnections)
      throw Error(fmt::format("the daemon has its limit of {} RDMA connections", kMostConnections));
    auto connection =
        std::make_unique<RdmaConnection>(id.get(), listener_.DeviceOf(*id), slots_, copies_, pool_);
    const ClientNumber number = ++last_number_;
    Watch(connection->channel().descriptor(), number);
    const std::string terms = Encode(terms_);
    rdma_conn_param parameters = verbs::ConnectionParameters(terms);
    verbs::Check(rdma_accept(id.get(), &parameters), "accept");
    clients_.emplace(
        number,
        Client{
            std::move(id), std::move(connection), {&carrier_, std::to_string(number)}, address, TimeNow()});
  } catch (const verbs::MemlockError& error) {
    TurnDown(id.get(),
             "the daemon's memlock limit has no room for another producer; lift it there, as with \"ulimit "
             "-l unlimited\"",
             error);
  } catch (const Error& error) {
    TurnDown(id.get(), error.what(), error);
  }
}

// The producer gets `reason`, and the log `error`.
void RdmaEndpoint::TurnDown(rdma_cm_id* id, const std::string& reason, const Error& error) {
  log_.Warn("turned down an RDMA connection from " + verbs::PeerAddress(id).ToString() + ": " +
            WithHint(error));
  rdma_reject(id, reason.data(), std::min(reason.size(), kMostRejectionBytes));
}

void RdmaEndpoint::Reply(const std::string& connection, const std::string& reply) {
  const auto found = clients_.find(std::stoull(connection));
  if (found == clients_.end()) return;
  found->second.connection->QueueReply(reply);
  polled_.emplace(found->first, &found->second);
}

void RdmaEndpoint::Receive(Client& client) {
  if (!client.established) return;
  Try(client, [&] {
    try {
      const bool heard =
          client.connection->Receive([&](std::string_view header, Payload payload, auto claim) {
            if (!client.refused) sessions_.Receive(client.peer, header, std::move(payload), std::move(claim));
          });
      if (heard) client.poll_until = TimeNow() + kPollAfterFrame;
      if (heard && !client.refused) client.heard_at = TimeNow();
    } catch (const protocol::Refusal& refusal) {
      if (!std::exchange(client.refused, true))
        sessions_.Refuse(client.peer, 0, refusal.code(), refusal.what());
      client.poll_until = TimeNow() + kPollAfterFrame;
    }
    client.connection->Flush();
    if (client.refused && client.connection->flushed()) client.ending = {Disconnect::kFailed};
  });
}

void RdmaEndpoint::PollClients() {
  for (auto at = polled_.begin(); at != polled_.end();) {
    const ClientNumber number = at->first;
    Client* const client = at->second;
    const Instant now = TimeNow();
    // Arming comes first, so that a completion is either seen here or wakes us.
    if (now >= client->poll_until) Try(*client, [&] { client->connection->channel().Arm(); });
    Receive(*client);
    AwaitSlot(number, *client);
    at = now >= client->poll_until && !client->ending ? polled_.erase(at) : std::next(at);
  }
}

void RdmaEndpoint::AwaitSlot(ClientNumber number, Client& client) {
  if (!client.ending && !std::exchange(client.waiting, true)) waiting_.push_back(number);
}

// A slot at a time and in turn, so that a producer with little to send never waits behind one with much.
void RdmaEndpoint::GrantSlots() {
  if (copies_.Admit()) {
    for (auto& [number, client] : clients_) AwaitSlot(number, client);
  }
  std::vector<std::pair<ClientNumber, Client*>> content;
  const auto grant = [&](ClientNumber number, Client& client) {
    Try(client, [&] { client.connection->Grant(); });
    if (client.ending) polled_.emplace(number, &client);
  };
  for (; !waiting_.empty() && slots_.HasFree(); waiting_.pop_front()) {
    const auto found = clients_.find(waiting_.front());
    if (found == clients_.end()) continue;
    auto& [number, client] = *found;
    client.waiting = client.MayBeGranted() && client.connection->NeedsSlot();
    if (client.waiting) {
      grant(number, client);
      waiting_.push_back(number);
    } else {
      content.emplace_back(number, &client);
    }
  }
  for (const auto& [number, client] : content) {
    while (client->MayBeGranted() && slots_.MayGrantAhead() && client->connection->TakesSlotAhead())
      grant(number, *client);
  }
}

// The device of a frozen producer still takes all that we send it, so only its silence shows.
void RdmaEndpoint::EndSilentClients() {
  const Instant now = TimeNow();
  if (now < check_silence_at_) return;
  check_silence_at_ = now + terms_.timeout / kSilenceChecksPerTimeout;
  for (auto& [number, client] : clients_) {
    if (now - client.heard_at < terms_.timeout) continue;
    polled_.emplace(number, &client);
    Receive(client);  // It may be we who were held up.
    if (!client.ending && now - client.heard_at >= terms_.timeout)
      client.ending = {Disconnect::kSilent, fmt::format("it was silent for {} ms", terms_.timeout.count())};
  }
}

void RdmaEndpoint::DropEndedClients() {
  for (auto at = polled_.begin(); at != polled_.end();) {
    const auto [number, client] = *at++;
    if (!client->ending) continue;
    const auto [cause, reason] = *client->ending;
    if (!reason.empty()) log_.Warn("dropped the RDMA connection from " + client->address + ": " + reason);
    polled_.erase(number);
    clients_.erase(number);
    const std::lock_guard lock(stats_mutex_);
    ++stats_.disconnects[static_cast<size_t>(cause)];
  }
}

}  // namespace penstock::ingress
