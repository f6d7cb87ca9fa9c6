#include "server/script/shared_sink.h"

#include <optional>
#include <string>
#include <utility>

#include "engine/runtime/strand.h"

namespace penstock::server {
namespace {

// Makes the jobs' calls one at a time. Callbacks keep it alive, perhaps on the sink's own thread, so it
// only borrows the sink, and uses it only for a job whose Close has not finished.
class SinkTurns : public std::enable_shared_from_this<SinkTurns> {
 public:
  using Done = engine::Sink::Done;

  SinkTurns(engine::Sink& sink, size_t jobs, Counter& serial_nanoseconds)
      : sink_(sink), strand_(serial_nanoseconds), writers_(jobs), progress_(jobs), open_(jobs) {}

  void Write(size_t job, std::string bytes, Done done) {
    Post([this, job, bytes = std::move(bytes), done = std::move(done)]() mutable {
      ++writers_[job].unfinished;
      sink_.Write(std::move(bytes), Finishing(job, std::move(done)));
    });
  }

  void Advance(size_t job, engine::Progress progress, Done done) {
    Post([this, job, progress, done = std::move(done)]() mutable {
      ++writers_[job].unfinished;
      progress_[job] = progress;
      sink_.Advance(engine::Together(progress_), Finishing(job, std::move(done)));
    });
  }

  void Close(size_t job, Done done) {
    Post([this, job, done = std::move(done)]() mutable {
      Writer& writer = writers_[job];
      writer.closing = true;
      // It no longer holds the others back.
      if (open_ > 1 && sink_.follows_progress() && progress_[job].is_active()) {
        progress_[job].idle = true;
        ++writer.unfinished;
        sink_.Advance(engine::Together(progress_), Finishing(job, [](const std::optional<Error>&) {}));
      }
      if (--open_ == 0) {
        ++writer.unfinished;
        sink_.Close(Finishing(job, std::move(done)));
      } else if (writer.unfinished == 0) {
        done(std::nullopt);
      } else {
        writer.after_writes = std::move(done);
      }
    });
  }

  void Cancel(size_t job) {
    Post([this, job] {
      Writer& writer = writers_[job];
      if (writer.closing && writer.unfinished == 0) return;
      writer.cancelled = true;
      if (!std::exchange(cancelled_, true)) sink_.Cancel();
    });
  }

 private:
  struct Writer {
    size_t unfinished = 0;
    bool closing = false;
    bool cancelled = false;
    Done after_writes;
  };

  void Post(Callback<void()> action) {
    const auto keep_alive = shared_from_this();
    strand_.Post(std::move(action));
  }

  Done Finishing(size_t job, Done done) {
    return [self = shared_from_this(), job, done = std::move(done)](std::optional<Error> error) mutable {
      self->Post([turns = self.get(), job, done = std::move(done), error = std::move(error)]() mutable {
        turns->Finish(turns->writers_[job], done, std::move(error));
      });
    };
  }

  void Finish(Writer& writer, const Done& done, std::optional<Error> error) {
    // A cancelled sink may drop rows without a word.
    if (cancelled_ && !writer.cancelled) error = Error("another job that writes its table was cancelled");
    --writer.unfinished;
    done(std::move(error));
    if (writer.unfinished == 0 && writer.after_writes) std::exchange(writer.after_writes, {})(std::nullopt);
  }

  engine::Sink& sink_;
  engine::Strand strand_;
  std::vector<Writer> writers_;
  std::vector<engine::Progress> progress_;
  size_t open_;
  bool cancelled_ = false;
};

class SinkShare final : public engine::Sink {
 public:
  SinkShare(std::shared_ptr<engine::Sink> sink, std::shared_ptr<SinkTurns> turns, size_t job)
      : sink_(std::move(sink)), turns_(std::move(turns)), job_(job) {}

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    sink_->Encode(columns, rows, out);
  }
  void Write(std::string bytes, Done done) override {
    turns_->Write(job_, std::move(bytes), std::move(done));
  }
  void Advance(engine::Progress progress, Done done) override {
    turns_->Advance(job_, progress, std::move(done));
  }
  void Close(Done done) override { turns_->Close(job_, std::move(done)); }
  void Cancel() override { turns_->Cancel(job_); }
  bool follows_progress() const override { return sink_->follows_progress(); }

 private:
  const std::shared_ptr<engine::Sink> sink_;
  const std::shared_ptr<SinkTurns> turns_;
  const size_t job_;
};

}  // namespace

std::vector<std::unique_ptr<engine::Sink>> ShareSink(std::unique_ptr<engine::Sink> sink, size_t jobs,
                                                     Counter& serial_nanoseconds) {
  std::vector<std::unique_ptr<engine::Sink>> shares;
  if (jobs == 1) {
    shares.push_back(std::move(sink));
    return shares;
  }
  const std::shared_ptr<engine::Sink> shared = std::move(sink);
  const auto turns = std::make_shared<SinkTurns>(*shared, jobs, serial_nanoseconds);
  for (size_t job = 0; job < jobs; ++job) shares.push_back(std::make_unique<SinkShare>(shared, turns, job));
  return shares;
}

}  // namespace penstock::server
