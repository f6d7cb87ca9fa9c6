#include "ingress/connectors/remote/dispatch.h"

namespace penstock::ingress {
namespace {

class DirectOutlet final : public ParcelOutlet {
 public:
  explicit DirectOutlet(Route route) : ParcelOutlet(route), route_(std::move(route)) {}

  void Open(const std::stop_token& stop) override { dispatch_.emplace(route_, stop, false).Tend(); }
  bool is_remote() const override { return true; }
  void Confirm() override { dispatch_->Confirm(); }
  void Tend() override { dispatch_->Tend(); }

 private:
  void Send(std::string_view bytes, const std::optional<engine::Progress>& progress) override {
    dispatch_->Send({++parcels_, std::string(bytes), progress});
  }
  void Finish(const std::optional<engine::Progress>& goodbye) override {
    dispatch_->Close(goodbye ? std::optional(Parcel{++parcels_, {}, goodbye}) : std::nullopt);
  }

  const Route route_;
  std::optional<Dispatch> dispatch_;
  uint64_t parcels_ = 0;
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
