#include "dsl/diagnostic.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "dsl/secrets.h"
#include "dsl/utf8.h"

namespace penstock::dsl {
namespace {

// With its label, a line of this many code points fits a wide terminal.
constexpr size_t kMaxShown = 100;
constexpr size_t kShownBeforeError = 40;
constexpr std::string_view kEllipsis = "...";

// One code point, as it is safe to print.
struct Glyph {
  std::string_view text;
  size_t width = 1;  // In terminal cells.
};

// wcwidth would depend on the locale of whichever process renders the error.
size_t Width(char32_t c) {
  using Range = std::pair<char32_t, char32_t>;
  constexpr std::array<Range, 4> kZero = {
      {{0x300, 0x36F}, {0x200B, 0x200F}, {0xFE00, 0xFE0F}, {0xFEFF, 0xFEFF}}};
  constexpr std::array<Range, 8> kDouble = {{{0x1100, 0x115F},
                                             {0x2E80, 0xA4CF},
                                             {0xAC00, 0xD7A3},
                                             {0xF900, 0xFAFF},
                                             {0xFF00, 0xFF60},
                                             {0xFFE0, 0xFFE6},
                                             {0x1F300, 0x1FAFF},
                                             {0x20000, 0x3FFFD}}};
  const auto holds = [c](Range range) { return c >= range.first && c <= range.second; };
  if (std::ranges::any_of(kZero, holds)) return 0;
  return std::ranges::any_of(kDouble, holds) ? 2 : 1;
}

std::vector<Glyph> Glyphs(std::string_view line) {
  std::vector<Glyph> glyphs;
  while (!line.empty()) {
    const CodePoint next = DecodeUtf8(line);
    if (!next.valid) {
      glyphs.push_back({.text = "\uFFFD"});
    } else if (next.value < 0x20 || (next.value >= 0x7F && next.value < 0xA0)) {
      glyphs.push_back({.text = " "});  // Tabs and other controls would move the cursor.
    } else {
      glyphs.push_back({.text = line.substr(0, next.bytes), .width = Width(next.value)});
    }
    line.remove_prefix(next.bytes);
  }
  return glyphs;
}

std::optional<std::string_view> FindLine(std::string_view script, int number) {
  if (number < 1) return std::nullopt;
  for (; number > 1; --number) {
    const size_t end = script.find('\n');
    if (end == std::string_view::npos) return std::nullopt;
    script.remove_prefix(end + 1);
  }
  script = script.substr(0, script.find('\n'));
  if (script.ends_with('\r')) script.remove_suffix(1);
  return script;
}

std::string RenderSource(std::string_view line, Position position) {
  const std::vector<Glyph> glyphs = Glyphs(line);
  const size_t error_begin = std::min(static_cast<size_t>(std::max(position.column, 1) - 1), glyphs.size());
  const size_t error_end = error_begin + static_cast<size_t>(std::max(position.length, 0));

  size_t begin = 0;
  if (glyphs.size() > kMaxShown && error_begin > kShownBeforeError) {
    begin = std::min(error_begin - kShownBeforeError, glyphs.size() - kMaxShown);
  }
  const size_t end = std::min(begin + kMaxShown, glyphs.size());

  std::string shown = fmt::format("  line {}, column {}:  ", position.line, position.column);
  if (begin > 0) shown += kEllipsis;
  size_t indent = shown.size();
  size_t carets = 0;
  for (size_t i = begin; i < end; ++i) {
    shown += glyphs[i].text;
    if (i < error_begin) {
      indent += glyphs[i].width;
    } else if (i < error_end) {
      carets += glyphs[i].width;
    }
  }
  if (end < glyphs.size()) shown += kEllipsis;
  return fmt::format("{}\n{}{}\n", shown, std::string(indent, ' '),
                     std::string(std::max<size_t>(carets, 1), '^'));
}

}  // namespace

std::string RenderDiagnostic(std::string_view script, Position position, std::string_view message,
                             std::string_view hint) {
  std::string rendered = fmt::format("error: {}\n", message);
  const std::string shown = StarSecrets(SkipByteOrderMark(script));
  if (const auto line = FindLine(shown, position.line)) {
    rendered += RenderSource(*line, position);
  }
  if (!hint.empty()) rendered += fmt::format("hint: {}\n", hint);
  return rendered;
}

}  // namespace penstock::dsl
