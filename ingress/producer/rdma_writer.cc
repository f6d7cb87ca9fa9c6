#include "ingress/producer/rdma_writer.h"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace penstock::producer {
namespace {

using protocol::FrameKind;

constexpr int kResolveMillis = 2'000;
constexpr int kHeartbeatsPerTimeout = 5;
// Within the usual memlock limit of 8 MiB, for a few producers in one process.
constexpr size_t kStagingBytes = size_t{2} << 20;

[[noreturn]] void FailToRoute(int error) {
  throw RdmaWriter::Obstacle(
      "no RDMA device here has a route to it (" + std::generic_category().message(error) + ")",
      "give the address of an interface that \"rdma link\" lists on the daemon's machine; loopback does not "
      "work");
}

[[noreturn]] void FailOn(const verbs::Manager::Event& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
      FailToRoute(-event.status);
    case RDMA_CM_EVENT_REJECTED:
      if (const std::string reason = event.private_data.substr(0, event.private_data.find('\0'));
          !reason.empty())
        throw RdmaWriter::Obstacle("the daemon turned the connection down", reason);
      throw Error("nothing listens there; is penstockd running with that address as its --rdma?");
    case RDMA_CM_EVENT_DISCONNECTED:
      throw Error("it closed the connection");
    default:
      throw Error(std::string("the connection failed with ") + rdma_event_str(event.type));
  }
}

}  // namespace

RdmaWriter::RdmaWriter(sockaddr_storage daemon, std::string token, OnReply on_reply)
    : token_(std::move(token)), on_reply_(std::move(on_reply)), id_(manager_.NewId()) {
  if (rdma_resolve_addr(id_.get(), nullptr, reinterpret_cast<sockaddr*>(&daemon), kResolveMillis) != 0)
    FailToRoute(errno);
}

RdmaWriter::~RdmaWriter() {
  if (terms_) rdma_disconnect(id_.get());
}

std::array<int, 2> RdmaWriter::descriptors() const {
  return {manager_.descriptor(), terms_ ? channel_->descriptor() : -1};
}

size_t RdmaWriter::SlotsFor(const Queued& message) const {
  return terms_ ? (message.unwritten_bytes() + terms_->slot_bytes - 1) / terms_->slot_bytes : 0;
}

void RdmaWriter::Queue(std::string header, std::shared_ptr<const std::string> payload) {
  backlog_ += SlotsFor(queue_.emplace_back(Queued{std::move(header), std::move(payload)}));
}

void RdmaWriter::Work() {
  while (const auto event = manager_.Next()) Handle(*event);
  if (!terms_) return;
  channel_->ClearWakeups();
  channel_->Arm();
  ReceiveFrames();
  if (ahead_ && channel_->CanSend()) Send({.kind = FrameKind::kLast, .body = *std::exchange(ahead_, {})});
  while (SendNext()) {
  }
  const Instant now = Clock::System().Now();
  const bool short_of_slots = backlog_ > std::max(reported_backlog_, slots_.size());
  if (channel_->MustSend() || (channel_->CanSend() && (short_of_slots || now >= *heartbeat_at_))) Send({});
  if (now >= *heartbeat_at_) heartbeat_at_ = now + terms_->timeout / kHeartbeatsPerTimeout;
}

void RdmaWriter::Handle(const verbs::Manager::Event& event) {
  if (event.type == RDMA_CM_EVENT_ADDR_RESOLVED) {
    if (rdma_resolve_route(id_.get(), kResolveMillis) != 0) FailToRoute(errno);
  } else if (event.type == RDMA_CM_EVENT_ROUTE_RESOLVED) {
    domain_ = verbs::AllocateDomain(id_->verbs);
    channel_.emplace(id_.get(), domain_.get());
    const std::string greeting = protocol::RdmaGreeting(token_);
    rdma_conn_param parameters = verbs::ConnectionParameters(greeting);
    verbs::Check(rdma_connect(id_.get(), &parameters), "connect to it");
  } else if (event.type == RDMA_CM_EVENT_ESTABLISHED) {
    Establish(protocol::DecodeRdmaTerms(event.private_data));
  } else {
    if (terms_) ReceiveFrames();  // Its last replies may say why.
    FailOn(event);
  }
}

void RdmaWriter::Establish(const protocol::RdmaTerms& terms) {
  terms_ = terms;
  heartbeat_at_ = Clock::System().Now();
  staging_.emplace(domain_.get(), std::clamp<size_t>(kStagingBytes / terms.slot_bytes, 2, 16),
                   terms.slot_bytes);
  for (const Queued& message : queue_) backlog_ += SlotsFor(message);
}

void RdmaWriter::ReceiveFrames() {
  while (const auto received = channel_->Receive()) {
    const protocol::Frame& frame = received->frame;
    if (frame.kind == FrameKind::kGrant) slots_.push_back({frame.address, frame.key});
    if (frame.kind == FrameKind::kPart || frame.kind == FrameKind::kLast) reply_ += frame.body;
    if (frame.kind == FrameKind::kLast) on_reply_(std::exchange(reply_, {}), *terms_);
  }
  while (!writes_in_flight_.empty() && writes_in_flight_.front() <= channel_->arrived())
    writes_in_flight_.pop_front();
}

// False if the next frame has to wait.
bool RdmaWriter::SendNext() {
  if (queue_.empty() || !channel_->CanSend()) return false;
  Queued& message = queue_.front();
  const size_t bytes = std::min(message.unwritten_bytes(), terms_->slot_bytes);
  const bool first = message.written_bytes == 0;
  ibv_sge piece{};
  std::optional<ibv_send_wr> write;
  if (bytes != 0) {
    if (slots_.empty() || writes_in_flight_.size() == staging_->count()) return false;
    const size_t buffer = writes_++ % staging_->count();
    message.written_bytes += message.payload->copy((*staging_)[buffer], bytes, message.written_bytes);
    piece = staging_->Piece(buffer, bytes);
    write = {.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
    write->wr.rdma = {slots_.front().address, slots_.front().key};
    slots_.pop_front();
    --backlog_;
    writes_in_flight_.push_back(channel_->sent() + 1);
  }
  protocol::Frame frame{.kind = FrameKind::kPart, .written_bytes = static_cast<uint32_t>(bytes)};
  if (message.unwritten_bytes() == 0) {
    frame.kind = FrameKind::kLast;
    frame.body = std::move(message.header);
    queue_.pop_front();
  } else if (first) {
    frame.body = message.header;
  }
  Send(std::move(frame), write);
  return true;
}

void RdmaWriter::Send(protocol::Frame frame, std::optional<ibv_send_wr> write) {
  reported_backlog_ = backlog_;
  frame.backlog = static_cast<uint32_t>(backlog_);
  channel_->Send(std::move(frame), write, write ? std::optional(write->wr.rdma.rkey) : std::nullopt);
}

}  // namespace penstock::producer
