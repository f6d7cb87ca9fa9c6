#include "server/daemon/uploads.h"

#include <fmt/core.h>

#include <future>
#include <optional>
#include <utility>

#include "ingress/transports/upload.h"
#include "server/daemon/job_json.h"
#include "server/results/wire.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using http::Refusal;

// A body of rows may be a stream, and quiet for a while.
constexpr auto kProducerPatience = 10min;
// Back-pressure can block every upload, and STOP JOB must still get a connection.
constexpr size_t kMostUploads = http::Server::kMostConnections / 2;

JsonObject CountsJson(const Receipt& counts) {
  JsonObject object;
  object.Number("accepted", counts.accepted)
      .Number("rejected", counts.rejected)
      .Number("unread", counts.unread)
      .Raw("rejections", RejectionsJson(counts.rejections, false));
  return object;
}

// Gives `start` a callback, and waits for what that is called with.
template <typename Start>
Receipt AwaitReceipt(const Start& start) {
  std::promise<Receipt> finished;
  std::future<Receipt> receipt = finished.get_future();
  start([finished = std::move(finished)](const Receipt& counts) mutable { finished.set_value(counts); });
  Receipt counts = receipt.get();
  if (counts.unsaved)
    throw Refusal(503,
                  Error("the daemon shut down before the rows were on disk", "some may have been taken"));
  return counts;
}

}  // namespace

Uploads::Slot::Slot(Uploads& uploads) : uploads_(uploads) {
  const std::lock_guard lock(uploads_.mutex_);
  if (uploads_.count_ == kMostUploads)
    throw Refusal(503, Error(fmt::format("{} other requests are sending rows", kMostUploads), "try again"));
  ++uploads_.count_;
}

Uploads::Slot::~Slot() {
  const std::lock_guard lock(uploads_.mutex_);
  --uploads_.count_;
  uploads_.ended_.notify_all();
}

size_t Uploads::Slot::PieceBytes() const {
  constexpr size_t kShareOfLimit = 256;
  const std::lock_guard lock(uploads_.mutex_);
  return uploads_.memory_limit_bytes_ / kShareOfLimit / uploads_.count_;
}

void Uploads::AwaitNone(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, timeout, [&] { return count_ == 0; });
}

std::string TakeRows(http::Exchange& exchange, const Uploads::Slot& slot, const ingress::FedTablePtr& table,
                     const std::string& producer, bool goodbye, bool flush) {
  exchange.set_patience(kProducerPatience);

  std::optional<ingress::Upload> upload;
  try {
    upload.emplace(table, producer);
    ingress::Unwrapper unwrapper(table->format->wrapping());
    for (bool more = true; more;) {
      const std::string_view raw = exchange.ReadBodyUpTo(slot.PieceBytes());
      more = !raw.empty();
      more ? unwrapper.Put(raw) : unwrapper.End();
      for (std::string_view piece; !(piece = unwrapper.Next()).empty();) {
        std::promise<void> taken;
        const std::future<void> ready = taken.get_future();
        upload->Write(piece, [taken = std::move(taken)]() mutable { taken.set_value(); });
        ready.wait();
      }
    }
  } catch (const Error& error) {
    const auto* cause = dynamic_cast<const Refusal*>(&error);
    Refusal refusal(cause != nullptr ? cause->status() : 400, error);
    // The rows before the fault stay in the table, and the client must know how many.
    const Receipt counts =
        upload ? AwaitReceipt([&](auto done) { upload->Abandon(std::move(done)); }) : Receipt();
    refusal.set_body(CountsJson(counts).Raw("error", wire::ErrorJson(error)).Line());
    throw std::move(refusal);
  }
  const Receipt counts = AwaitReceipt([&](auto done) { upload->Finish(goodbye, flush, std::move(done)); });
  return CountsJson(counts).Line();
}

}  // namespace penstock::server
