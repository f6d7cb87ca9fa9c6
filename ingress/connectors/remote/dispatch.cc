#include "ingress/connectors/remote/dispatch.h"

namespace penstock::ingress {
namespace {

class DirectOutlet final : public Outlet {
 public:
  explicit DirectOutlet(Route route) : route_(std::move(route)) {}

  void Open(const std::stop_token& stop) override { dispatch_.emplace(route_, stop, false).Tend(); }
  void Write(std::string_view bytes) override { dispatch_->Send({++parcels_, std::string(bytes)}); }
  void Advance(const engine::Progress& progress) override {
    owes_goodbye_ = progress.holds_watermark();
    dispatch_->Send({++parcels_, {}, progress});
  }
  void Confirm() override { dispatch_->Confirm(); }
  void Tend() override { dispatch_->Tend(); }
  void Close() override {
    dispatch_->Close(owes_goodbye_ ? std::optional(Parcel{++parcels_, {}, engine::Progress{.idle = true}})
                                   : std::nullopt);
  }

  bool follows_progress() const override { return route_.follows_progress; }
  bool is_remote() const override { return true; }

 private:
  const Route route_;
  std::optional<Dispatch> dispatch_;
  uint64_t parcels_ = 0;
  bool owes_goodbye_ = false;
};

}  // namespace

void Dispatch::Send(Parcel parcel) {
  unconfirmed_bytes_ += parcel.bytes.size();
  unconfirmed_.push_back(std::move(parcel));
  do {
    retry_.AwaitDue();
  } while (!Try(nullptr));
}

void Dispatch::Confirm() {
  if (unconfirmed_.empty()) return;
  while (!Try(&Courier::Confirm)) retry_.AwaitDue();
  retry_.Succeeded();
  unconfirmed_.clear();
  unconfirmed_bytes_ = sent_ = 0;
}

void Dispatch::Tend() {
  if (!retry_.is_due()) return;
  const bool connects = courier_ == nullptr;
  if (Try(nullptr) && connects) retry_.Succeeded();
  if (courier_ != nullptr) Try(&Courier::Tend);
}

void Dispatch::Close(std::optional<Parcel> farewell) {
  Confirm();
  if (farewell) {
    unconfirmed_.push_back(std::move(*farewell));
    Try(&Courier::Confirm);
  }
  if (courier_ != nullptr) Try(&Courier::Close);
}

bool Dispatch::Try(void (Courier::*call)()) {
  try {
    if (courier_ == nullptr) courier_ = connect_(retry_);
    for (; sent_ < unconfirmed_.size(); ++sent_) {
      if (unconfirmed_[sent_].number > courier_->delivered()) courier_->Send(unconfirmed_[sent_]);
    }
    if (call != nullptr) (*courier_.*call)();
    return true;
  } catch (const Error& error) {
    courier_.reset();
    sent_ = 0;
    if (!outlasts_errors_ && dynamic_cast<const Outage*>(&error) == nullptr) throw;
    retry_.Failed(error.what() + (error.hint().empty() ? "" : " (" + error.hint() + ")"));
    return false;
  }
}

std::unique_ptr<Outlet> MakeDirectOutlet(Route route) {
  return std::make_unique<DirectOutlet>(std::move(route));
}

}  // namespace penstock::ingress
