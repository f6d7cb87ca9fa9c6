#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/runtime/progress.h"
#include "ingress/connectors/remote/retry.h"
#include "ingress/connectors/sink_thread.h"

// How results reach a broker or a peer that may go away at any time.
namespace penstock::ingress {

// One write of a sink: whole rows, or else how far they have got.
struct Parcel {
  uint64_t number = 0;  // From 1.
  std::string bytes;
  std::optional<engine::Progress> progress;
};

// One connection of a sink. Used by one thread. Any call may block, and may throw Stopped, Outage, or Error
// for what another try would not cure. After a throw it is destroyed.
class Courier {
 public:
  virtual ~Courier() = default;
  // The number of the last parcel that the far end had when this connected. 0 if it cannot tell.
  virtual uint64_t delivered() const { return 0; }
  virtual void Send(const Parcel& parcel) = 0;
  // Returns once the far end has all that was sent.
  virtual void Confirm() = 0;
  // While nothing is unconfirmed: keeps the connection alive, and notices its loss.
  virtual void Tend() = 0;
  // After Confirm, if nothing will follow.
  virtual void Close() {}
};

struct Route {
  // A courier that waits for its far end says why to the Retry, and says when that is over.
  std::function<std::unique_ptr<Courier>(Retry&)> connect;
  std::shared_ptr<Health> health;
  bool follows_progress = false;
};

// Keeps parcels until they are confirmed, and sends them again through a new courier for as long as that
// takes. Used by one thread. Throws Stopped, or what a courier throws but Outage.
class Dispatch {
 public:
  // With `outlasts_errors`, it takes any Error for an Outage.
  Dispatch(const Route& route, const std::stop_token& stop, bool outlasts_errors)
      : connect_(route.connect), retry_(route.health, stop), outlasts_errors_(outlasts_errors) {}

  void Send(Parcel parcel);
  void Confirm();
  // While nothing is unconfirmed. It makes one try at most.
  void Tend();
  // Confirms, and then makes one try at sending `farewell`, which the far end can do without.
  void Close(std::optional<Parcel> farewell);

  size_t unconfirmed_bytes() const { return unconfirmed_bytes_; }

 private:
  // Brings a courier up to date, and then calls that, if anything. False after an outage.
  bool Try(void (Courier::*call)());

  const std::function<std::unique_ptr<Courier>(Retry&)> connect_;
  Retry retry_;
  const bool outlasts_errors_;
  std::unique_ptr<Courier> courier_;
  std::vector<Parcel> unconfirmed_;
  size_t unconfirmed_bytes_ = 0;
  size_t sent_ = 0;  // Of those, by this courier.
};

// Turns a sink's writes into parcels. If it closes while it holds the far end's watermark, it says goodbye.
class ParcelOutlet : public Outlet {
 public:
  void Write(std::string_view bytes) final { Send(bytes, std::nullopt); }
  void Advance(const engine::Progress& progress) final {
    owes_goodbye_ = progress.holds_watermark();
    Send({}, progress);
  }
  void Close() final { Finish(owes_goodbye_ ? std::optional(engine::Progress{.idle = true}) : std::nullopt); }
  bool follows_progress() const final { return follows_progress_; }

 protected:
  explicit ParcelOutlet(const Route& route) : follows_progress_(route.follows_progress) {}
  virtual void Send(std::string_view bytes, const std::optional<engine::Progress>& progress) = 0;
  virtual void Finish(const std::optional<engine::Progress>& goodbye) = 0;

 private:
  const bool follows_progress_;
  bool owes_goodbye_ = false;
};

// A write is done once the far end has it. After a restart, a job repeats what it wrote since its checkpoint.
std::unique_ptr<Outlet> MakeDirectOutlet(Route route);

}  // namespace penstock::ingress
