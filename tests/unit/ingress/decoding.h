#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "rows.h"

// Running a format on some bytes, and all that comes of it.
namespace penstock::ingress::testing {

using Settings = std::vector<Option>;

inline memory::Pool& TestPool() {
  static memory::Pool pool({.hbm_mode = memory::HbmMode::kOff});
  return pool;
}

inline FormatPtr Make(const Schema& schema, Settings settings = {}, bool has_event_time = false) {
  Options options(std::move(settings));
  FormatPtr format = MakeFormat(schema, options, has_event_time);
  REQUIRE(options.FirstUnknown() == nullptr);
  return format;
}

// From a copy of exactly this size, so that a sanitizer sees any read beyond it.
inline engine::Decoded DecodeCopy(const Format& format, std::string_view bytes,
                                  std::optional<std::string_view> header = std::nullopt) {
  const auto copy = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  return format.Decode({{copy->data(), copy->size()}, copy}, header, TestPool());
}

struct Outcome {
  Strings rows;
  std::vector<uint64_t> lines;
  Strings rejections;
  uint64_t rejected = 0;
  uint64_t line_count = 0;

  bool operator==(const Outcome&) const = default;

  void Add(const engine::Decoded& decoded) {
    AppendRows(decoded.bundle, rows);
    for (size_t row = 0; lines.size() < rows.size(); ++row)
      lines.push_back(line_count + decoded.lines.LineOf(row));
    for (Rejection rejection : decoded.rejections) {
      rejection.line += line_count;
      rejections.push_back(rejection.ToString());
    }
    rejected += decoded.rejected;
    line_count += decoded.line_count;
  }
};

inline Outcome Read(const FormatPtr& format, std::string_view bytes) {
  Outcome outcome;
  outcome.Add(DecodeCopy(*format, bytes));
  return outcome;
}

}  // namespace penstock::ingress::testing
