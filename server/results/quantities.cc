#include "server/results/quantities.h"

#include <fmt/core.h>

#include <cmath>

namespace penstock::server {

std::string CountText(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string Counted(uint64_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", CountText(count), count == 1 ? one : several);
}

std::string RateText(double rows_per_second) {
  if (rows_per_second >= 1e6) return fmt::format("{:.1f} M rows/s", rows_per_second / 1e6);
  return Counted(static_cast<uint64_t>(std::llround(rows_per_second)), "row/s", "rows/s");
}

std::string BytesText(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; size >= 1024; ++prefix) size /= 1024;
  return fmt::format("{:.1f} {}iB", size, *prefix);
}

std::string SpanText(std::chrono::nanoseconds span) {
  const int64_t seconds = std::chrono::floor<std::chrono::seconds>(span).count();
  if (seconds < 1) return fmt::format("{} ms", std::chrono::floor<std::chrono::milliseconds>(span).count());
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

}  // namespace penstock::server
