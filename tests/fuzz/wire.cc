// Any bytes, as each kind of message, and as a series of requests to a table. Each is a byte for the length
// of its header, the header, and the payload that the header announces.

#include "engine/runtime/engine.h"
#include "ingress/protocol/rdma_frames.h"
#include "ingress/transports/sessions.h"
#include "ingress/transports/table_description.h"

namespace {

using namespace penstock;

// What is taken is written back as a message that reads the same.
template <typename Message>
std::optional<Message> Read(Message (*decode)(std::string_view), std::string_view bytes) {
  std::optional<Message> message;
  try {
    message = decode(bytes);
  } catch (const protocol::Refusal&) {
    return std::nullopt;
  }
  PENSTOCK_CHECK(decode(Encode(*message)) == *message);
  return message;
}

void Converse(std::string_view bytes) {
  static auto* const pool =
      new memory::Pool({.limit_bytes = size_t{16} << 20, .hbm_mode = memory::HbmMode::kOff});
  static auto* const engine = new engine::Engine({.threads = 1}, *pool);
  const Schema columns = {{"n", Type::kInt}};
  Options options({});
  auto table = std::make_shared<const ingress::FedTable>(
      ingress::FedTable{"t",
                        columns,
                        {},
                        ingress::MakeFormat(columns, options),
                        engine::Feed::Create(*engine, {.table = "t"})});
  const auto mailbox = std::make_shared<Mailbox>();
  ingress::RefusalLog refusals(nullptr);
  ingress::Sessions sessions({.find_table = [&](const std::string&) { return table; }, .max_sessions = 3},
                             mailbox, refusals);
  const ingress::Carrier carrier{
      .send = [](const std::string&, const std::string& reply) { protocol::DecodeReply(reply); }};
  const auto take = [&](size_t count) {
    return std::exchange(bytes, bytes.substr(std::min(count, bytes.size()))).substr(0, count);
  };
  while (!bytes.empty()) {
    std::string header(take(static_cast<uint8_t>(take(1)[0])));
    std::optional<protocol::Request> request = Read(protocol::DecodeRequest, header);
    const auto payload = std::make_shared<const std::string>(take(request ? request->payload_bytes : 0));
    // The search would never find it.
    if (request && request->fingerprint == 0) {
      request->fingerprint = ingress::Fingerprint(*table);
      header = Encode(*request);
    }
    sessions.Receive({&carrier}, header, {*payload, payload});
    mailbox->RunPosted();
    sessions.Update();
  }
  for (sessions.StopTaking(); sessions.busy(); sessions.Update()) mailbox->RunPosted();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  Read(protocol::DecodeReply, bytes);
  Read(protocol::DecodeFrame, bytes);
  Read(protocol::DecodeRdmaTerms, bytes);
  Converse(bytes);
  return 0;
}
