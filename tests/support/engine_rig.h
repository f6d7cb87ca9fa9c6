#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dsl/parser.h"
#include "engine/expression/cast.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/feed.h"
#include "engine/runtime/job.h"
#include "planner/planner.h"

// A real engine, with feeds that a test fills and a clock that it turns.
namespace penstock::engine::testing {

class ManualClock final : public Clock {
 public:
  Instant Now() const override { return Instant(std::chrono::milliseconds(milliseconds_.load())); }
  std::chrono::milliseconds WallTime() const override {
    return std::chrono::milliseconds(milliseconds_.load());
  }
  void Advance(std::chrono::milliseconds by) { milliseconds_ += by.count(); }

 private:
  std::atomic<int64_t> milliseconds_ = 0;
};

// Keeps rows as lines of values separated by spaces, with timestamps as milliseconds.
class RecordingSink final : public Sink {
 public:
  void Encode(Columns columns, size_t rows, std::string& out) const override {
    for (size_t row = 0; row < rows; ++row) {
      for (const Vector* column : columns) out += ValueText(ValueAt(*column, row), Type::kBigInt) + ' ';
      out.back() = '\n';
    }
  }
  void Write(std::string bytes, Done done) override {
    {
      const std::lock_guard lock(mutex_);
      text_ += bytes;
      changed_.notify_all();
    }
    Close(std::move(done));
  }
  void Close(Done done) override {
    std::unique_lock lock(mutex_);
    if (stalled_) {
      unfinished_.push_back(std::move(done));
      return;
    }
    lock.unlock();
    done(failure);
  }
  void Cancel() override { Resume(); }

  // No write finishes from Stall until Resume.
  void Stall() {
    const std::lock_guard lock(mutex_);
    stalled_ = true;
  }
  void Resume() {
    std::unique_lock lock(mutex_);
    while (!unfinished_.empty()) {
      const Done done = std::move(unfinished_.front());
      unfinished_.pop_front();
      lock.unlock();
      done(std::nullopt);
      lock.lock();
    }
    stalled_ = false;
  }
  size_t AwaitBytes(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return text_.size() >= count; });
    return text_.size();
  }
  void Discard() {
    const std::lock_guard lock(mutex_);
    text_.clear();
  }
  // The rows since the last call, in order.
  std::vector<std::string> Take() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> lines;
    for (size_t start = 0; start < text_.size(); start += lines.back().size() + 1) {
      lines.push_back(text_.substr(start, text_.find('\n', start) - start));
    }
    text_.clear();
    return lines;
  }

  std::optional<Error> failure;  // Of every write. Set it before any.

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string text_;
  bool stalled_ = false;
  std::deque<Done> unfinished_;
};

struct SavedState {
  JobSnapshot snapshot;
  std::vector<std::pair<size_t, std::string>> bundles;  // With their operators' numbers.
};

struct RunningJob {
  using Rows = std::multiset<std::string>;

  RecordingSink* sink;
  std::unique_ptr<Job> job;

  Rows Take() const {
    const std::vector<std::string> lines = sink->Take();
    return {lines.begin(), lines.end()};
  }
  SavedState Save() const {
    const std::unique_ptr<FrozenJob> frozen = job->Freeze();
    if (frozen == nullptr) throw Error("the job has ended");
    SavedState saved{frozen->snapshot()};
    frozen->SaveState(
        [&](size_t index, std::string_view bundle) { saved.bundles.emplace_back(index, bundle); });
    return saved;
  }
  uint64_t late() const { return job->counters().late_rows.value(); }
};

struct Event {
  int64_t time;
  int64_t key = 0;
  int64_t value = 1;
};

// Every table is (ts, k, v). Where it is joined AS OF a time, k is its key.
class Rig : planner::Catalog {
 public:
  static constexpr std::chrono::seconds kIdleTimeout{30};

  explicit Rig(EngineConfig config = {.threads = 3}, size_t memory_limit = size_t{1} << 30,
               std::optional<memory::Topology> topology = {})
      : pool({.limit_bytes = memory_limit,
              .hbm_mode = memory::HbmMode::kEmulate,
              .topology = std::move(topology)}),
        engine_(config, pool, clock_) {}

  void CreateTable(const std::string& name, int delay_ms = 0, FeedConfig config = {}) {
    Create(name,
           ", PRIMARY KEY (k) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND * " +
               std::to_string(delay_ms),
           std::move(config));
  }
  // A join with it waits for its feed's End.
  void CreateStaticTable(const std::string& name) { Create(name, "", {}); }

  RunningJob Start(const std::string& query, Grouping grouping = Grouping::kAuto,
                   const std::optional<SavedState>& restored = {}) {
    planner::QueryPlan plan =
        planner::PlanQuery(std::get<dsl::Query>(dsl::ParseScript(query)[0].body), *this, {grouping});
    auto sink = std::make_unique<RecordingSink>();
    RunningJob running{sink.get()};
    JobSpec spec{.plan = std::move(plan.plan), .sink = std::move(sink)};
    if (restored) spec.restored = restored->snapshot;
    spec.read_restored_state = [&](const StateVisitor& visit) {
      for (const auto& [index, bundle] : restored->bundles) visit(index, bundle);
    };
    for (const planner::TablePtr& table : plan.inputs) spec.inputs.push_back({feeds_.at(table->name)});
    running.job = std::make_unique<Job>(engine_, std::move(spec));
    return running;
  }

  std::future<Receipt> Push(const std::string& table, std::vector<Event> events, Delivery delivery = {}) {
    std::promise<Receipt> receipt;
    std::future<Receipt> future = receipt.get_future();
    delivery.transport = Transport::kHttp;
    delivery.decode = [layout = tables_.at(table)->layout,
                       rows = std::make_shared<std::vector<Event>>(std::move(events))] {
      return Decoded{std::make_shared<Bundle>(layout, reinterpret_cast<const std::byte*>(rows->data()),
                                              rows->size(), rows)};
    };
    delivery.done = [receipt = std::move(receipt)](const Receipt& counts) mutable {
      receipt.set_value(counts);
    };
    feeds_.at(table)->Push(std::move(delivery));
    return future;
  }
  // Returns once every result that the rows caused has been written.
  Receipt Send(const std::string& table, std::vector<Event> events, Delivery delivery = {}) {
    return Push(table, std::move(events), std::move(delivery)).get();
  }

  Engine& engine() { return engine_; }
  Feed& feed(const std::string& table) { return *feeds_.at(table); }
  void Pass(std::chrono::milliseconds time) { clock_.Advance(time); }
  void TimeOut(const std::string& table) {
    clock_.Advance(kIdleTimeout);
    feed(table).CheckIdle();
  }

  memory::Pool pool;

 private:
  void Create(const std::string& name, const std::string& watermark, FeedConfig config) {
    const auto script =
        dsl::ParseScript("CREATE TABLE " + name + " (ts TIMESTAMP(3), k BIGINT, v BIGINT" + watermark + ")");
    auto table =
        std::make_shared<planner::Table>(planner::BindTable(std::get<dsl::CreateTable>(script[0].body)));
    table->layout = Layout::Packed(table->stored);
    table->bounded = watermark.empty();
    config.table = name;
    config.event_time = planner::CompileEventTime(*table);
    config.idle_timeout = kIdleTimeout;
    feeds_[name] = Feed::Create(engine_, config);
    tables_[name] = table;
  }

  planner::TablePtr FindTable(const std::string& name) const override { return tables_.at(name); }
  planner::ViewPtr FindView(const std::string& /*name*/) const override { return nullptr; }
  std::vector<std::string> Names() const override { return {}; }

  ManualClock clock_;
  Engine engine_;
  std::map<std::string, planner::TablePtr> tables_;
  std::map<std::string, std::shared_ptr<Feed>> feeds_;
};

}  // namespace penstock::engine::testing
