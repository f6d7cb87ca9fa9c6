#include "engine/runtime/loss_stream.h"

#include <algorithm>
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
    stream_.strand_.Post([&stream = stream_, place = place_, feed = std::move(feed)] {
      *place = stream.feeds_.emplace_back(feed);
      stream.Push(*feed, std::make_shared<std::vector<Loss>>(stream.kept_.begin(), stream.kept_.end()),
                  nullptr);
    });
  }

  void Stop() override {
    stream_.strand_.Post([&stream = stream_, place = place_] { std::erase(stream.feeds_, *place); });
  }

 private:
  LossStream& stream_;
  // Its feed, which only the strand touches.
  const std::shared_ptr<std::shared_ptr<Feed>> place_ = std::make_shared<std::shared_ptr<Feed>>();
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

void LossStream::Add(uint64_t count, std::vector<Rejection> rows, std::string job,
                     std::shared_ptr<const void> lease) {
  auto losses = std::make_shared<std::vector<Loss>>();
  losses->reserve(rows.size());
  const EventTime now = engine_.clock().WallTime().count();
  for (Rejection& row : rows) losses->push_back({now, job, std::move(row)});
  strand_.Post([this, count, losses = std::move(losses), lease = std::move(lease)] {
    Keep(count, *losses);
    for (const std::shared_ptr<Feed>& feed : feeds_) Push(*feed, losses, lease);
  });
}

void LossStream::End(std::shared_ptr<Feed> feed) {
  strand_.Post([this, feed = std::move(feed)] {
    if (std::erase(feeds_, feed) != 0) feed->End();
  });
}

void LossStream::Keep(uint64_t count, const std::vector<Loss>& losses) {
  constexpr size_t kLatestRows = 1000;
  const size_t most_rows = keeps_all_ ? SIZE_MAX : kLatestRows;
  const size_t most_bytes =
      std::min(keeps_all_ ? SIZE_MAX : size_t{1} << 20, engine_.pool().limit_bytes() / 16);
  const std::span latest = std::span(losses).last(std::min(losses.size(), most_rows));
  uint64_t forgotten = count - std::min<uint64_t>(count, latest.size());
  for (const Loss& loss : latest) {
    kept_bytes_ += BytesOf(kept_.emplace_back(loss).row);
    for (; kept_.size() > most_rows || kept_bytes_ > most_bytes; ++forgotten, kept_.pop_front())
      kept_bytes_ -= BytesOf(kept_.front().row);
  }
  forgotten_rows_.Add(forgotten);
}

void LossStream::Push(Feed& feed, const Losses& losses, const std::shared_ptr<const void>& lease) const {
  const auto decode = [layout = layout_, &pool = engine_.pool()](std::span<const Loss> some) {
    BundleBuilder builder(layout, {&pool});
    builder.Reserve(some.size());
    for (const auto& [noted_at, job, row] : some) {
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
      put(noted_at, false);
      for (const std::string* text : {&job, &row.table, &row.source}) put_text(*text);
      put(row.line, row.line == 0);
      for (const std::string* text : {&row.column, &row.cause, &row.text}) put_text(*text);
    }
    return Decoded{.bundle = builder.Finish(), .line_count = some.size()};
  };
  const size_t most_bytes = engine_.in_flight_bytes() / 4;
  for (std::span<const Loss> rest = *losses; !rest.empty();) {
    size_t count = 0;
    size_t bytes = 0;
    while (count < rest.size() && bytes < most_bytes) bytes += BytesOf(rest[count++].row);
    feed.Push({.decode = [decode, losses, some = rest.first(count)] { return decode(some); },
               .bytes = bytes,
               .done = [lease](const Receipt&) {}});
    rest = rest.subspan(count);
  }
}

}  // namespace penstock::engine
