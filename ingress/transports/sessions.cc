#include "ingress/transports/sessions.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "engine/runtime/engine.h"
#include "ingress/formats/json_rows.h"
#include "ingress/transports/table_description.h"

namespace penstock::ingress {

using protocol::Refusal;
using protocol::RefusalCode;
using protocol::ReplyKind;
using protocol::Request;
using protocol::RequestKind;

namespace {

// How long a PING that is held up counts as a pause. Producers send two a second.
constexpr std::chrono::seconds kHeldUpFor{2};

void CheckFingerprint(const Request& request, uint64_t fingerprint) {
  if (request.fingerprint == fingerprint || (request.kind == RequestKind::kHello && request.fingerprint == 0))
    return;
  throw Refusal(RefusalCode::kFingerprint, "the fingerprint is not that of table " + Quoted(request.table) +
                                               ": the producer expects other columns or another format");
}

}  // namespace

struct Sessions::Session {
  struct Taken {
    uint64_t cost;
    Claim claim;
    std::optional<Receipt> receipt;
  };

  uint64_t next_sequence() const { return acknowledged + taken.size() + 1; }
  // A producer that keeps to its credit never sends to a full session.
  bool full() const { return taken_cost >= window_bytes; }
  bool resend_due() const { return last_sent >= next_sequence() && !resend_asked && !full(); }

  // Acknowledges the finished messages at the front. False if there were none.
  bool Retire() {
    const uint64_t before = acknowledged;
    for (; !taken.empty() && taken.front().receipt && !taken.front().receipt->unsaved; taken.pop_front()) {
      Receipt& receipt = *taken.front().receipt;
      ++acknowledged;
      taken_cost -= taken.front().cost;
      accepted += receipt.accepted;
      rejected += receipt.rejected;
      unread += receipt.unread;
      for (Rejection& row : receipt.rejections) {
        if (rejections.size() == protocol::kMaxRejectionsPerReply) break;
        rejections.push_back(
            {acknowledged, row.line, std::move(row.column), std::move(row.cause), std::move(row.text)});
      }
    }
    return acknowledged != before;
  }

  void CountPause(Instant now) {
    if (out_of_credit_since && counters != nullptr) {
      counters->backpressure_nanoseconds.Add(std::chrono::nanoseconds(now - *out_of_credit_since).count());
    }
    out_of_credit_since.reset();
  }

  void Save(Callback<void()> when_on_disk = {}) const {
    const std::shared_ptr<storage::TableLog> to = log.lock();
    if (to == nullptr) return;
    to->SaveSession(
        {log_key, storage::SessionName{std::get<1>(key), std::get<2>(key), ordinal, ousted, closed}},
        std::move(when_on_disk));
  }

  Key key;
  Peer peer;
  std::weak_ptr<storage::TableLog> log;
  uint64_t log_key = 0;
  bool is_saved = true;              // Or else it is on its way to the log, and a restart would forget it.
  uint64_t ordinal = 0;              // 0 until it has begun, by taking rows or a bookmark.
  std::vector<uint64_t> ousted;      // The sessions that ended when it resumed.
  std::string bookmark;              // The last that was taken.
  bool closed = false;               // It is kept only to be resumed.
  std::weak_ptr<engine::Feed> feed;  // Weak, so that a dropped table is freed.
  std::shared_ptr<TableCounters> counters;
  uint64_t fingerprint = 0;
  uint64_t window_bytes = 0;  // The credit of all the table's sessions together.
  uint64_t credit_bytes = 0;

  uint64_t last_sent = 0;     // As far as we have heard.
  bool resend_asked = false;  // Once a gap, or every message behind the gap would cause a resend.
  std::list<Taken> taken;     // The messages after `acknowledged`.
  uint64_t taken_cost = 0;

  uint64_t acknowledged = 0;
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;
  std::vector<protocol::RejectedRow> rejections;  // Until the producer has seen them.

  // A producer may be waiting for any acknowledgement that we owe it, so it is not idle meanwhile.
  std::shared_ptr<std::atomic<bool>> paused = std::make_shared<std::atomic<bool>>(false);
  std::optional<Instant> out_of_credit_since;
  Instant held_up_until = Instant::min();
};

Sessions::Sessions(SessionsConfig config, std::shared_ptr<Mailbox> mailbox, RefusalLog& refusals,
                   const Clock& clock)
    : config_(std::move(config)), mailbox_(std::move(mailbox)), refusals_(refusals), clock_(clock) {}

void Sessions::Restore(const FedTable& table) {
  if (table.log == nullptr) return;
  storage::TableLog::Recovered& recovered = table.log->recovered();
  for (const auto& [log_key, saved] : std::exchange(recovered.sessions, {})) {
    const SessionPtr session = MakeSession(table);
    session->key = {table.name, saved.name.producer, saved.name.number};
    session->log_key = log_key;
    // It begins as its first message comes, which may not have reached the log.
    session->ordinal = saved.sequence != 0 || saved.unfinished ? saved.name.ordinal : 0;
    session->ousted = saved.name.ousted;
    session->closed = saved.name.closed;
    session->bookmark = saved.bookmark;
    session->acknowledged = saved.sequence;
    session->accepted = saved.accepted;
    session->rejected = saved.rejected;
    session->unread = saved.unread;
    begun_ = std::max(begun_, saved.name.ordinal);
    opened_ = std::max(opened_, log_key);
    List(session);
    if (!saved.unfinished) continue;
    const auto rest = std::make_shared<const std::string>(std::move(recovered.unfinished_rows.at(log_key)));
    const storage::Sequel& sequel = saved.unfinished->sequel;
    Deliver(session, table,
            {{*rest, rest}, std::make_shared<const std::string>(sequel.header), sequel.lines_before},
            {.signals = saved.unfinished->signals}, nullptr);
  }
}

void Sessions::Receive(const Peer& peer, std::string_view header, Payload payload, Claim claim) {
  Request request;
  try {
    request = protocol::DecodeRequest(header);
    Handle(peer, request, std::move(payload), std::move(claim));
  } catch (const Refusal& refusal) {
    Refuse(peer, request.session, refusal.code(), refusal.what());
  }
}

void Sessions::Refuse(const Peer& peer, uint64_t session, RefusalCode code, const std::string& reason) {
  refusals_.Add(peer.carrier->endpoint, reason);
  peer.Send({.kind = ReplyKind::kRefusal, .code = code, .session = session, .text = reason});
}

void Sessions::Handle(const Peer& peer, const Request& request, Payload payload, Claim claim) {
  if (request.payload_bytes != payload.bytes.size()) {
    throw Refusal(RefusalCode::kMalformed, "the header announces " + std::to_string(request.payload_bytes) +
                                               " bytes of payload, but " +
                                               std::to_string(payload.bytes.size()) + " came");
  }
  protocol::CheckPayloadSize(payload.bytes.size());
  if (request.kind == RequestKind::kClose) return Close({request.table, request.producer, request.session});

  FedTablePtr table;
  try {
    table = config_.find_table(request.table);
  } catch (const Error& error) {
    throw Refusal(RefusalCode::kNoTable, WithHint(error));
  }
  if (request.needs_reader && !table->feed->is_read())
    throw Refusal(RefusalCode::kUnavailable, "no job there reads table " + Quoted(table->name));
  const uint64_t opened_before = opened_;
  const SessionPtr session = FindOrOpen(peer, request, *table);
  session->peer = peer;
  std::erase_if(session->rejections, [&](const auto& row) { return row.sequence <= request.acknowledged; });

  if (request.kind == RequestKind::kRows)
    return ReceiveRows(session, *table, request, std::move(payload), std::move(claim));
  if (request.held_up) {
    // Its rows are not lost, and it is we who keep it from sending them.
    session->held_up_until = clock_.Now() + kHeldUpFor;
    MarkBusy(session);
    return Answer(*session, ReplyKind::kAcknowledgement);
  }
  session->last_sent = request.sequence;
  session->resend_asked = false;
  if (request.kind == RequestKind::kHello) return Welcome(session, request, *table, opened_ != opened_before);
  if (session->resend_due()) CheckTaking(peer);
  Answer(*session, session->resend_due() ? ReplyKind::kResend : ReplyKind::kAcknowledgement);
}

void Sessions::Welcome(const SessionPtr& session, const Request& request, const FedTable& table,
                       bool is_new) {
  const SessionPtr marked = session->ordinal != 0 ? session : LastBegun(request, table);
  Callback<void()> welcome = [this, session, key = session->key, text = DescribeTable(table),
                              bookmark = marked ? marked->bookmark : ""] {
    if (session->key != key) return;
    session->is_saved = true;
    Answer(*session, ReplyKind::kWelcome, text, session->ordinal != 0 ? session->bookmark : bookmark);
  };
  if (is_new && table.log != nullptr) {
    session->is_saved = false;
    return session->Save(
        [mailbox = mailbox_, welcome = std::move(welcome)]() mutable { mailbox->Post(std::move(welcome)); });
  }
  // So that a disk that is slow or full is not taken for a dead daemon.
  session->is_saved ? welcome() : Answer(*session, ReplyKind::kAcknowledgement);
}

Sessions::SessionPtr Sessions::MakeSession(const FedTable& table) {
  auto session = std::make_shared<Session>();
  session->feed = table.feed;
  session->log = table.log;
  session->counters = table.feed->config().counters;
  session->fingerprint = Fingerprint(table);
  session->window_bytes = table.feed->in_flight_bytes();
  return session;
}

Sessions::SessionPtr Sessions::FindOrOpen(const Peer& peer, const Request& request, const FedTable& table) {
  const auto found = sessions_.find({request.table, request.producer, request.session});
  const bool known = found != sessions_.end() && !(*found->second)->closed;
  if (known && (*found->second)->feed.lock() == table.feed) {
    CheckFingerprint(request, (*found->second)->fingerprint);
    by_silence_.splice(by_silence_.end(), by_silence_, found->second);
    return by_silence_.back();
  }
  if (request.kind == RequestKind::kHello && request.sequence == 0) {
    CheckTaking(peer);
    return Open(request, table);
  }
  throw Refusal(RefusalCode::kForgotten,
                known ? "table " + Quoted(table.name) + " was dropped and created again during the session"
                      : WhyUnknown(request));
}

Sessions::SessionPtr Sessions::Open(const Request& request, const FedTable& table) {
  CheckFingerprint(request, Fingerprint(table));

  SessionPtr session = request.resume ? LastBegun(request, table) : nullptr;
  if (session != nullptr && session->bookmark.empty()) {
    throw Refusal(RefusalCode::kForgotten, "the last producer named " + Quoted(request.producer) +
                                               " sent rows but no bookmark, so there is no telling where to "
                                               "resume; start without resuming, or under another name");
  }
  std::vector<uint64_t> ousted;
  if (request.resume) ousted = Oust(request, session);
  const Key key{request.table, request.producer, request.session};
  Forget(key);
  MakeRoom();
  ++opened_;
  const bool resumes = session != nullptr;
  if (!resumes) {
    session = MakeSession(table);
    session->log_key = opened_;
  }
  session->key = key;
  session->closed = false;
  session->ousted = std::move(ousted);
  if (resumes) Begin(*session, request);
  List(session);
  return session;
}

// One that has not begun goes too, since its first rows may be on their way.
std::vector<uint64_t> Sessions::Oust(const Request& request, const SessionPtr& resumed) {
  std::vector<uint64_t> numbers;
  for (const SessionPtr& session : SessionsOfProducer(request)) {
    if (session != resumed && session->ordinal != 0) continue;
    numbers.push_back(std::get<uint64_t>(session->key));
    session == resumed ? Unlist(session->key) : Forget(session->key);
  }
  return numbers;
}

void Sessions::Begin(Session& session, const Request& request) {
  session.ordinal = ++begun_;
  session.Save();
  for (const SessionPtr& earlier : SessionsOfProducer(request)) {
    if (earlier->closed) Forget(earlier->key);
  }
}

Sessions::SessionPtr Sessions::LastBegun(const Request& request, const FedTable& table) const {
  SessionPtr last;
  for (const SessionPtr& session : SessionsOfProducer(request)) {
    if (session->feed.lock() == table.feed && session->ordinal > (last ? last->ordinal : 0)) last = session;
  }
  return last;
}

std::vector<Sessions::SessionPtr> Sessions::SessionsOfProducer(const Request& request) const {
  std::vector<SessionPtr> found;
  if (request.producer.empty()) return found;  // It cannot resume, and may have thousands.
  const auto end = sessions_.upper_bound({request.table, request.producer, UINT64_MAX});
  for (auto at = sessions_.lower_bound({request.table, request.producer, 0}); at != end; ++at)
    found.push_back(*at->second);
  return found;
}

std::string Sessions::WhyUnknown(const Request& request) const {
  for (const SessionPtr& session : SessionsOfProducer(request)) {
    if (std::ranges::count(session->ousted, request.session) != 0)
      return "another producer named " + Quoted(request.producer) + " has resumed this session";
  }
  return "the daemon does not know this session on table " + Quoted(request.table) +
         ": it may have restarted";
}

// A producer can die between its CLOSE and noting that it has finished, and must not then start again.
void Sessions::Close(const Key& key) {
  const auto found = sessions_.find(key);
  if (found == sessions_.end()) return;
  Session& session = **found->second;
  session.closed = true;
  session.bookmark.empty() || std::get<1>(key).empty() ? Forget(key) : session.Save();
}

void Sessions::MakeRoom() {
  if (sessions_.size() < config_.max_sessions) return;
  const auto oldest = std::find_if(by_silence_.begin(), by_silence_.end(),
                                   [](const SessionPtr& session) { return session->taken.empty(); });
  if (oldest == by_silence_.end()) {
    throw Refusal(RefusalCode::kUnavailable,
                  "the daemon has its limit of " + std::to_string(config_.max_sessions) + " busy sessions");
  }
  Forget((*oldest)->key);
}

void Sessions::Forget(const Key& key) {
  const auto found = sessions_.find(key);
  if (found == sessions_.end()) return;
  const Session& session = **found->second;
  if (const std::shared_ptr<storage::TableLog> log = session.log.lock()) log->SaveSession({session.log_key});
  Unlist(key);
}

void Sessions::Unlist(const Key& key) {
  const auto found = sessions_.find(key);
  const auto place = found->second;
  sessions_.erase(found);
  by_silence_.erase(place);  // Last, since `key` may be the session's own.
}

void Sessions::List(const SessionPtr& session) {
  sessions_.emplace(session->key, by_silence_.insert(by_silence_.end(), session));
}

// Rows that were taken may need the daemon's own jobs to pass on their results before they are done.
void Sessions::CheckTaking(const Peer& peer) const {
  if (stopping_ && peer.carrier->transport != Transport::kJob)
    throw Refusal(RefusalCode::kUnavailable, "the daemon is shutting down");
}

void Sessions::ReceiveRows(const SessionPtr& session, const FedTable& table, const Request& request,
                           Payload payload, Claim claim) {
  session->held_up_until = Instant::min();
  if (request.sequence < session->next_sequence()) return Answer(*session, ReplyKind::kAcknowledgement);
  CheckTaking(session->peer);
  if (request.sequence == session->next_sequence() && !session->full()) {
    // If more was sent, it is on its way behind this one; a ping will tell if it is not.
    session->last_sent = request.sequence;
    session->resend_asked = false;
    return Push(session, table, request, std::move(payload), std::move(claim));
  }
  session->last_sent = request.sequence;
  if (session->resend_due()) Answer(*session, ReplyKind::kResend);
}

void Sessions::Push(const SessionPtr& session, const FedTable& table, const Request& request, Payload payload,
                    Claim claim) {
  if (session->ordinal == 0 && (request.payload_bytes != 0 || !request.bookmark.empty()))
    Begin(*session, request);
  if (!request.bookmark.empty()) session->bookmark = request.bookmark;
  const auto header = request.json_rows         ? std::make_shared<const std::string>(kJsonRowsHeader)
                      : request.place.no_header ? std::make_shared<const std::string>()
                                                : nullptr;
  Deliver(session, table, {std::move(payload), header, request.place.lines_before},
          {.bookmark = request.bookmark,
           .signals = {request.watermark, request.goodbye || request.flush, request.flush,
                       request.promises_only}},
          std::move(claim));
}

void Sessions::Deliver(const SessionPtr& session, const FedTable& table, Rows rows,
                       storage::SessionMessage message, Claim claim) {
  const Carrier* carrier = session->peer.carrier;
  engine::Delivery delivery{.producer = std::get<1>(session->key),
                            .transport = carrier != nullptr ? carrier->transport : Transport::kZmq,
                            .watermark = message.signals.watermark,
                            .promises_only = message.signals.promises_only,
                            .goodbye = message.signals.goodbye,
                            .flush = message.signals.flush,
                            .paused = session->paused};
  if (table.log != nullptr) {
    message.session_key = session->log_key;
    message.sequence = session->next_sequence();
    message.payload = rows.payload;
    rows.message = std::make_shared<storage::SessionMessage>(std::move(message));
  }
  Session::Taken& taken = session->taken.emplace_back(
      Session::Taken{protocol::Cost(rows.payload.bytes.size()), std::move(claim)});
  session->taken_cost += taken.cost;
  MarkBusy(session);
  // A busy session is kept alive, and a list's elements stay where they are.
  delivery.done = [mailbox = mailbox_, &taken](const Receipt& receipt) {
    mailbox->Post([&taken, receipt = receipt]() mutable { taken.receipt = std::move(receipt); });
  };
  PushRows(table, std::move(rows), std::move(delivery));
}

void Sessions::MarkBusy(const SessionPtr& session) {
  session->paused->store(true);
  if (busy_.insert(session).second) ++busy_by_table_[std::get<0>(session->key)];
}

void Sessions::SayFarewell() const {
  for (const SessionPtr& session : by_silence_) {
    if (session->closed || !session->log.expired()) continue;
    session->peer.Send({.kind = ReplyKind::kRefusal,
                        .code = RefusalCode::kForgotten,
                        .session = std::get<uint64_t>(session->key),
                        .text = "the daemon is shutting down"});
  }
}

void Sessions::Update() {
  const Instant now = clock_.Now();
  for (auto at = busy_.begin(); at != busy_.end();) {
    Session& session = **at;
    session.CountPause(now);
    if (session.Retire()) {
      Answer(session, session.resend_due() && !stopping_ ? ReplyKind::kResend : ReplyKind::kAcknowledgement);
    }
    const bool held_up = now < session.held_up_until && !stopping_;
    if (held_up || !session.taken.empty()) {
      if (held_up || session.taken_cost >= session.credit_bytes) session.out_of_credit_since = now;
      ++at;
      continue;
    }
    session.paused->store(false);
    const std::string& table = std::get<0>(session.key);
    if (--busy_by_table_[table] == 0) busy_by_table_.erase(table);
    at = busy_.erase(at);
  }
}

void Sessions::Answer(Session& session, ReplyKind kind, std::string text, std::string bookmark) {
  // The table's busy sessions share its window. Any credit above 0 lets one message through.
  const auto& [table, producer, id] = session.key;
  const auto busy = busy_by_table_.find(table);
  const size_t sharers = (busy == busy_by_table_.end() ? 0 : busy->second) + (session.paused->load() ? 0 : 1);
  session.credit_bytes = std::max<uint64_t>(session.window_bytes / sharers, 1);
  if (kind == ReplyKind::kResend) session.resend_asked = true;
  const std::shared_ptr<storage::TableLog> log = session.log.lock();
  if (kind == ReplyKind::kAcknowledgement && log != nullptr && (!session.taken.empty() || !session.is_saved))
    text = log->disk().trouble().value_or("");
  session.peer.Send({.kind = kind,
                     .session = id,
                     .next_sequence = session.next_sequence(),
                     .acknowledged = session.acknowledged,
                     .fingerprint = session.fingerprint,
                     .credit_bytes = session.credit_bytes,
                     .accepted = session.accepted,
                     .rejected = session.rejected,
                     .unread = session.unread,
                     .max_payload_bytes = protocol::kMaxPayloadBytes,
                     .text = std::move(text),
                     .rejections = session.rejections,
                     .bookmark = std::move(bookmark)});
}

}  // namespace penstock::ingress
