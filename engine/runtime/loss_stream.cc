#include "engine/runtime/loss_stream.h"

#include <algorithm>
#include <future>
#include <span>
#include <utility>

#include "engine/base/utf8.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/feed.h"

namespace penstock::engine {

class LossStream::Reader final : public Source {
 public:
  // It counts from now, since the jobs that start with it may decode their first rows before it has started.
  explicit Reader(LossStream& stream) : stream_(stream) { ++stream_.readers_; }
  Reader(const Reader&) = delete;
  ~Reader() override {
    Stop();
    --stream_.readers_;
  }

  void Start(std::shared_ptr<Feed> feed) override {
    stream_.strand_.Post([&stream = stream_, outlet = outlet_, feed = std::move(feed)] {
      outlet->feed = feed;
      const auto earlier = std::make_shared<Losses>();
      for (const auto& [row, noted_at] : stream.kept_) {
        earlier->rows.push_back(row);
        earlier->noted_at.push_back(noted_at);
      }
      stream.Push(stream.outlets_.emplace_back(outlet), earlier, nullptr);
    });
  }

  void Stop() override {
    stream_.strand_.Post([&stream = stream_, outlet = outlet_] { std::erase(stream.outlets_, outlet); });
  }

 private:
  LossStream& stream_;
  const std::shared_ptr<Outlet> outlet_ = std::make_shared<Outlet>();
};

const Schema& LossStream::Columns() {
  static const Schema columns = {
      {"noted_at", Type::kInstant, false}, {"job", Type::kString},     {"table_name", Type::kString},
      {"source", Type::kString},           {"line", Type::kBigInt},    {"column_name", Type::kString},
      {"reason", Type::kString},           {"raw_text", Type::kString}};
  return columns;
}

LossStream::LossStream(Engine& engine)
    : engine_(engine), layout_(Layout::Native(Columns())), strand_(engine.serial_nanoseconds()) {}

std::unique_ptr<Source> LossStream::MakeSource() { return std::make_unique<Reader>(*this); }

void LossStream::Add(uint64_t count, std::vector<Rejection> rows, std::shared_ptr<const void> lease) {
  std::vector<EventTime> noted_at(rows.size(), engine_.clock().WallTime().count());
  auto losses = std::make_shared<const Losses>(Losses{std::move(rows), std::move(noted_at)});
  strand_.Post([this, count, losses = std::move(losses), lease = std::move(lease)] {
    Keep(count, *losses);
    for (const std::shared_ptr<Outlet>& outlet : outlets_) Push(outlet, losses, lease);
  });
}

void LossStream::End(std::shared_ptr<Feed> feed) {
  strand_.Post([this, feed = std::move(feed)] {
    if (std::erase_if(outlets_, [&](const auto& outlet) { return outlet->feed == feed; }) != 0) feed->End();
  });
}

std::optional<LossStream::Stall> LossStream::LongestStall() {
  std::promise<std::optional<Stall>> found;
  std::future<std::optional<Stall>> answer = found.get_future();
  strand_.Post([this, found = std::move(found)]() mutable {
    std::optional<Stall> longest;
    for (const std::shared_ptr<Outlet>& outlet : outlets_) {
      const std::chrono::nanoseconds length = engine_.clock().Now() - outlet->moved_at.load();
      if (outlet->unfinished != 0 && (!longest || length > longest->length))
        longest = {outlet->feed->config().job, length};
    }
    found.set_value(std::move(longest));
  });
  return answer.get();
}

void LossStream::Keep(uint64_t count, const Losses& losses) {
  constexpr size_t kLatestRows = 1000;
  const size_t most_rows = keeps_all_ ? SIZE_MAX : kLatestRows;
  const size_t most_bytes =
      std::min(keeps_all_ ? SIZE_MAX : size_t{1} << 20, engine_.pool().limit_bytes() / 16);
  const std::span latest = std::span(losses.rows).last(std::min(losses.rows.size(), most_rows));
  uint64_t forgotten = count - std::min<uint64_t>(count, latest.size());
  for (const Rejection& row : latest) {
    kept_bytes_ += BytesOf(kept_.emplace_back(row, losses.noted_at.back()).first);
    for (; kept_.size() > most_rows || kept_bytes_ > most_bytes; ++forgotten, kept_.pop_front())
      kept_bytes_ -= BytesOf(kept_.front().first);
  }
  forgotten_rows_.Add(forgotten);
}

void LossStream::Push(const std::shared_ptr<Outlet>& outlet, const std::shared_ptr<const Losses>& losses,
                      const std::shared_ptr<const void>& lease) const {
  const auto decode = [losses, layout = layout_, &pool = engine_.pool()](size_t first, size_t end) {
    BundleBuilder builder(layout, {&pool});
    builder.Reserve(end - first);
    for (size_t i = first; i < end; ++i) {
      const Rejection& row = losses->rows[i];
      std::byte* const record = builder.Append();
      auto field = layout->fields.begin();
      const auto put = [&](auto value, bool is_null) {
        StoreUnaligned(record + field->offset, value);
        if (field->nullable()) record[field->null_offset] = std::byte{is_null};
        ++field;
      };
      // Names of files and producers may be any bytes.
      const auto put_text = [&](const std::string& text) {
        put(builder.texts().Copy(ValidPrefix(text)), text.empty());
      };
      put(losses->noted_at[i], false);
      for (const std::string* text : {&row.job, &row.table, &row.source}) put_text(*text);
      put(row.line, row.line == 0);
      for (const std::string* text : {&row.column, &row.cause, &row.text}) put_text(*text);
    }
    return Decoded{.bundle = builder.Finish(), .line_count = end - first};
  };
  const size_t most_bytes = std::max(engine_.in_flight_bytes() / 4, size_t{16} << 10);
  for (size_t first = 0, end = 0; first < losses->rows.size(); first = end) {
    size_t bytes = 0;
    while (end < losses->rows.size() && bytes < most_bytes) bytes += BytesOf(losses->rows[end++]);
    if (outlet->unfinished++ == 0) outlet->moved_at = engine_.clock().Now();
    outlet->feed->Push({.decode = [decode, first, end] { return decode(first, end); },
                        .bytes = bytes,
                        .done =
                            [lease, weak = std::weak_ptr(outlet), &clock = engine_.clock()](const Receipt&) {
                              const std::shared_ptr<Outlet> finisher = weak.lock();
                              if (finisher == nullptr) return;
                              finisher->moved_at = clock.Now();
                              --finisher->unfinished;
                            }});
  }
}

}  // namespace penstock::engine
