#include "engine/pipeline/latest_rows.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace penstock::engine {
namespace {

size_t WidthOf(Lane lane) {
  return WithLane(lane, [](auto value) { return sizeof(value); });
}

// The value under a NULL may be long, and is not copied.
std::string_view LongTextAt(const Vector& column, size_t row) {
  const Text& text = column.values<Text>()[row];
  return text.is_inline() || column.IsNull(row) ? std::string_view() : text.view();
}

size_t LongTextBytes(Columns columns, size_t first, size_t end) {
  size_t bytes = 0;
  for (const Vector* column : columns) {
    for (size_t row = first; column->lane() == Lane::kText && row < end; ++row)
      bytes += LongTextAt(*column, row).size();
  }
  return bytes;
}

}  // namespace

void LatestRows::Add(Columns columns, size_t rows) {
  size_t first = rows - std::min(rows, kMostRows);
  size_t text_bytes = LongTextBytes(columns, first, rows);
  for (; text_bytes > kMostTextBytes; ++first) text_bytes -= LongTextBytes(columns, first, first + 1);

  Copy copy{rows - first, text_bytes, first != 0};
  copy.bytes.reserve(columns.size() * copy.rows * (1 + sizeof(Text)) + text_bytes);
  for (const Vector* column : columns) {
    const size_t width = WidthOf(column->lane());
    copy.bytes.append(reinterpret_cast<const char*>(column->nulls()) + first, copy.rows);
    copy.bytes.append(column->values<char>() + first * width, copy.rows * width);
    for (size_t row = first; text_bytes != 0 && column->lane() == Lane::kText && row < rows; ++row)
      copy.bytes += LongTextAt(*column, row);
  }
  Push(std::move(copy));
}

void LatestRows::Append(LatestRows later) {
  for (Copy& copy : later.copies_) Push(std::move(copy));
}

void LatestRows::Push(Copy copy) {
  rows_ += copy.rows;
  text_bytes_ += copy.text_bytes;
  const Copy& added = copies_.emplace_back(std::move(copy));
  while (copies_.size() > 1 &&
         (added.follows_gap || rows_ - copies_.front().rows >= kMostRows || text_bytes_ > kMostTextBytes)) {
    rows_ -= copies_.front().rows;
    text_bytes_ -= copies_.front().text_bytes;
    copies_.pop_front();
    copies_.front().follows_gap = true;
  }
}

void LatestRows::Read(size_t count, const Schema& schema,
                      const std::function<void(Columns, size_t rows)>& visit) const {
  std::deque<Vector> vectors;
  std::vector<const Vector*> columns;
  for (const Column& column : schema) columns.push_back(&vectors.emplace_back(column.type.lane()));
  size_t unwanted = rows_ - std::min({count, rows_, kMostRows});
  for (const Copy& copy : copies_) {
    const char* at = copy.bytes.data();
    const auto take = [&](size_t bytes) { return std::exchange(at, at + bytes); };
    std::vector<uint32_t> wanted;
    for (size_t row = std::min(unwanted, copy.rows); row < copy.rows; ++row)
      wanted.push_back(static_cast<uint32_t>(row));
    unwanted -= copy.rows - wanted.size();
    if (wanted.empty()) continue;
    for (Vector& vector : vectors) {
      const size_t bytes = copy.rows * WidthOf(vector.lane());
      std::memcpy(vector.OverwriteNulls(), take(copy.rows), copy.rows);
      std::memcpy(vector.values<char>(), take(bytes), bytes);
      for (size_t row = 0; vector.lane() == Lane::kText && row < copy.rows; ++row) {
        Text& text = vector.values<Text>()[row];
        if (!text.is_inline()) text = vector.IsNull(row) ? Text() : Text({take(text.size()), text.size()});
      }
      vector.Gather(vector, wanted);
    }
    visit(columns, wanted.size());
  }
}

}  // namespace penstock::engine
