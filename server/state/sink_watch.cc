#include "server/state/sink_watch.h"

#include <optional>
#include <string>
#include <utility>

namespace penstock::server {

class SinkWatch::Watched final : public engine::Sink {
 public:
  Watched(std::unique_ptr<engine::Sink> sink, std::shared_ptr<SinkWatch> watch)
      : sink_(std::move(sink)), watch_(std::move(watch)) {}

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    sink_->Encode(columns, rows, out);
  }
  void Write(std::string bytes, Done done) override {
    sink_->Write(std::move(bytes), watch_->Track(std::move(done)));
  }
  void Advance(engine::Progress progress, Done done) override {
    sink_->Advance(progress, watch_->Track(std::move(done)));
  }
  void Close(Done done) override { sink_->Close(watch_->Track(std::move(done))); }
  void Cancel() override { sink_->Cancel(); }
  bool follows_progress() const override { return sink_->follows_progress(); }

 private:
  const std::unique_ptr<engine::Sink> sink_;
  const std::shared_ptr<SinkWatch> watch_;
};

std::unique_ptr<engine::Sink> SinkWatch::Watch(std::unique_ptr<engine::Sink> sink) {
  return std::make_unique<Watched>(std::move(sink), shared_from_this());
}

std::chrono::nanoseconds SinkWatch::silent_for() const {
  const std::lock_guard lock(mutex_);
  return unfinished_ != 0 ? Clock::System().Now() - waiting_since_ : std::chrono::nanoseconds(0);
}

engine::Sink::Done SinkWatch::Track(engine::Sink::Done done) {
  const std::lock_guard lock(mutex_);
  if (unfinished_++ == 0) waiting_since_ = Clock::System().Now();
  return [watch = shared_from_this(), done = std::move(done)](std::optional<Error> error) {
    watch->Finished();
    done(std::move(error));
  };
}

void SinkWatch::Finished() {
  const std::lock_guard lock(mutex_);
  --unfinished_;
  waiting_since_ = Clock::System().Now();
}

}  // namespace penstock::server
