#include "penstock/producer.h"

#include <string_view>

#include "engine/base/address.h"
#include "ingress/producer/link.h"
#include "ingress/producer/session.h"

namespace penstock {
namespace {

// Error is no part of the installed interface.
template <typename Call>
auto AsFailure(const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    throw Producer::Failure(error.what(), error.hint());
  }
}

Address AddressAfter(std::string_view scheme, std::string_view url) {
  try {
    return Address::Parse(url.substr(scheme.size()));
  } catch (const Error&) {
    throw std::invalid_argument(Quoted(url) + " is not of the form " + std::string(scheme) + "HOST:PORT");
  }
}

}  // namespace

std::unique_ptr<producer::Link> producer::Connect(const std::string& url,
                                                  const Producer::Credentials& credentials) {
  if (url.starts_with("tcp://")) return ConnectZmq(AddressAfter("tcp://", url), credentials);
  if (url.starts_with("rdma://")) return ConnectRdma(AddressAfter("rdma://", url), credentials);
  throw std::invalid_argument(Quoted(url) + " starts with neither tcp:// nor rdma://");
}

struct Producer::State : producer::Session {
  using Session::Session;
};

Producer::Producer(const std::string& address, Options options)
    : state_(AsFailure([&] {
        std::unique_ptr<producer::Link> link = producer::Connect(address, options.credentials);
        return std::make_unique<State>(std::move(link), std::move(options));
      })) {}
Producer::Producer(Producer&& other) noexcept = default;
Producer& Producer::operator=(Producer&& other) noexcept = default;
Producer::~Producer() = default;

const std::string& Producer::description() const { return state_->description(); }
const std::optional<std::string>& Producer::resumed_at() const { return state_->resumed_at(); }
const Producer::Progress& Producer::progress() const { return state_->progress(); }
size_t Producer::best_message_bytes() const { return state_->link().best_payload_bytes(); }

void Producer::Send(Message message) {
  AsFailure([&] { state_->Send(std::move(message)); });
}
void Producer::Poll(std::chrono::milliseconds duration) {
  AsFailure([&] { state_->Poll(duration); });
}
void Producer::Drain() {
  AsFailure([&] { state_->Drain(); });
}

}  // namespace penstock
