#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

// Numbers as people read them. Pure functions.
namespace penstock::server {

// "1,234,567"
std::string CountText(uint64_t count);
// "1 row", "1,234 rows"
std::string Counted(uint64_t count, std::string_view one, std::string_view several);
// "850 rows/s", "12.5 M rows/s"
std::string RateText(double rows_per_second);
// "512 B", "1.5 MiB"
std::string BytesText(uint64_t bytes);
// "40 ms", "12 s", "3 min 20 s", "2 h 5 min"
std::string SpanText(std::chrono::nanoseconds span);

}  // namespace penstock::server
