#include "server/results/text_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <utility>

#include "dsl/utf8.h"

namespace penstock::server {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kTextWidth = 16;
constexpr size_t kWidestDeclaredText = 100;

struct TypeLook {
  std::string_view prefix;
  size_t width;
  bool right_aligned;
};
constexpr auto kTypeLooks = std::to_array<TypeLook>({
    {"BOOLEAN", 5, false},
    {"TINYINT", 4, true},
    {"SMALLINT", 6, true},
    {"INT", 10, true},
    {"BIGINT", 10, true},
    {"DECIMAL", 14, true},
    {"FLOAT", 12, true},
    {"DOUBLE", 20, true},
    {"DATE", 10, false},
    {"TIMESTAMP", 23, false},
});

TypeLook LookOf(const std::string& type) {
  for (const TypeLook& look : kTypeLooks) {
    if (type.starts_with(look.prefix)) return look;
  }
  const size_t open = type.find('(');
  const size_t length = open == std::string::npos ? 0 : std::strtoul(type.c_str() + open + 1, nullptr, 10);
  return {{}, length == 0 || length > kWidestDeclaredText ? kTextWidth : std::max<size_t>(length, 4), false};
}

bool ActsOnTerminal(char32_t c) {
  const bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  const bool breaks_or_reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return control || breaks_or_reorders;
}

// In terminal cells, whatever the locale of the process.
size_t Width(char32_t c) {
  if (c < 0x80) return 1;
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = ::uselocale(utf8);
  const int width = ::wcwidth(static_cast<wchar_t>(c));
  ::uselocale(previous);
  return width < 0 ? 1 : width;
}

}  // namespace

size_t TerminalWidth(std::string_view printable) {
  size_t width = 0;
  while (!printable.empty()) {
    const dsl::CodePoint next = dsl::DecodeUtf8(printable);
    width += Width(next.value);
    printable.remove_prefix(next.bytes);
  }
  return width;
}

std::string Printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const dsl::CodePoint next = dsl::DecodeUtf8(text);
    if (next.valid && !ActsOnTerminal(next.value)) {
      shown += text.substr(0, next.bytes);
    } else if (next.value == '\n' || next.value == '\r' || next.value == '\t') {
      shown += next.value == '\n' ? "\\n" : next.value == '\r' ? "\\r" : "\\t";
    } else if (next.bytes == 1) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else {
      shown += fmt::format("\\u{:04x}", static_cast<uint32_t>(next.value));
    }
    text.remove_prefix(next.bytes);
  }
  return shown;
}

TextTable::TextTable(const std::vector<ResultColumn>& columns) {
  const auto is_sentence = [](const ResultColumn& column) {
    return column.name == kWaitingFor && column.width != 0;
  };
  if (std::ranges::any_of(columns, is_sentence)) {
    tracks_.push_back({0, false});
    for (const ResultColumn& column : columns) {
      stacked_names_.push_back(column.name);
      tracks_[0].width = std::max(tracks_[0].width, column.name.size());
    }
    return;
  }
  std::vector<JsonMember> names;
  for (const auto& [name, type, width] : columns) {
    const TypeLook look = LookOf(type);
    tracks_.push_back(
        {width == 0 ? look.width : std::clamp<size_t>(width, 4, kWidestDeclaredText), look.right_aligned});
    names.push_back({{}, name});
  }
  if (columns.size() == 1 && columns[0].name == "plan" && LookOf(columns[0].type).prefix.empty()) return;
  AppendRow(names, heading_);
  for (const Track& track : tracks_)
    heading_.append(&track == tracks_.data() ? 0 : kGap, ' ').append(track.width, '-');
  heading_ += '\n';
}

void TextTable::AppendRow(const std::vector<JsonMember>& values, std::string& out) {
  for (size_t i = 0; i < stacked_names_.size(); ++i)
    out += fmt::format("{:{}}{}\n", stacked_names_[i], tracks_[0].width + kGap,
                       Printable(values[i].value.value_or("NULL")));
  if (!stacked_names_.empty()) return;
  size_t spaces = 0;  // Held back, so that no line ends in padding.
  for (size_t i = 0; i < tracks_.size(); ++i) {
    Track& track = tracks_[i];
    const std::string text = Printable(values[i].value.value_or("NULL"));
    const size_t width = TerminalWidth(text);
    track.width = std::max(track.width, width);
    const size_t padding = track.width - width;
    if (track.right_aligned) spaces += padding;
    if (!text.empty()) out.append(std::exchange(spaces, 0), ' ').append(text);
    spaces += (track.right_aligned ? 0 : padding) + kGap;
  }
  out += '\n';
}

}  // namespace penstock::server
