#include <algorithm>
#include <cstdint>
#include <utility>

#include "engine/base/error.h"
#include "ingress/formats/format.h"
#include "ingress/formats/text_fields.h"
#include "ingress/formats/unwrapper_layers.h"

namespace penstock::ingress {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

// Gives each object a line of its own, whether it is in an array or spread over many lines. It follows only
// brackets and strings, and leaves judging to the decoder. A line end ends an object that cannot go on with
// what follows, so one that was cut short costs only itself.
class JsonLinesLayer final : public Unwrapper::Layer {
 public:
  std::optional<bool> Recognise(std::string_view start) override {
    if (start.size() < kByteOrderMark.size() && kByteOrderMark.starts_with(start)) return std::nullopt;
    if (start.size() > kMostRowBytes) return false;
    if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
    start.remove_prefix(std::min(start.find_first_not_of(kJsonSpace), start.size()));
    if (start.empty()) return std::nullopt;
    if (start[0] == '[') {
      const size_t next = start.find_first_not_of(kJsonSpace, 1);
      return next == std::string_view::npos ? std::nullopt
                                            : std::optional(start[next] == '{' || start[next] == ']');
    }
    if (start[0] != '{') return false;
    const size_t line_end = start.find('\n');
    if (line_end == std::string_view::npos) return std::nullopt;
    const char last = start[start.find_last_not_of(kJsonSpace, line_end)];
    return last == '{' || last == '[' || last == ',';
  }

  void Convert(std::string_view& in, std::string& out) override {
    constexpr size_t kStepBytes = size_t{256} << 10;
    for (; !in.empty() && out.size() < kStepBytes; in.remove_prefix(1)) {
      // The lines that were joined are made up for, so that later rows keep their numbers.
      if (open_.empty() && !within_row_ && lines_owed_ > 0) {
        const auto lines = std::min<int64_t>(lines_owed_, kStepBytes);
        out.append(static_cast<size_t>(lines), '\n');
        lines_owed_ -= lines;
      }
      Take(in.front(), out);
    }
  }

  void Finish(std::string& out) override {
    if (within_row_) EndRow(out);
    if (within_array_) throw Error("the JSON array is never closed, so the input is cut short");
  }

 private:
  void Take(char c, std::string& out) {
    if (c == '\n') {
      ++lines_owed_;
      after_line_end_ = true;
      if (within_row_ && (within_string_ || open_.empty())) EndRow(out);
      if (within_row_) out += ' ';
      return;
    }
    if (within_string_) {
      within_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
      out += c;
      return;
    }
    if (kJsonSpace.find(c) != std::string_view::npos) {
      if (within_row_ && !after_line_end_) out += c;
      return;
    }
    if (std::exchange(after_line_end_, false) && within_row_ && !MayFollow(c)) EndRow(out);
    if (open_.empty() && TakeBetweenRows(c, out)) return;
    within_row_ = true;
    within_string_ = c == '"';
    last_ = c;
    out += c;
    if ((c == '{' || c == '[') && open_.size() < kMostRowBytes) open_ += c;
    if ((c != '}' && c != ']') || open_.empty()) return;
    open_.pop_back();
    if (open_.empty()) EndRow(out);
  }

  bool TakeBetweenRows(char c, std::string& out) {
    if (bytes_of_mark_ < kByteOrderMark.size() && c == kByteOrderMark[bytes_of_mark_])
      return ++bytes_of_mark_ != 0;
    bytes_of_mark_ = kByteOrderMark.size();
    if (within_array_ ? c != ',' && c != ']' : c != '[' || within_row_) return false;
    if (within_row_) EndRow(out);
    within_array_ = c != ']';
    return true;
  }

  bool MayFollow(char c) const {
    if (last_ == '{' || (last_ == ',' && open_.back() == '{')) return c == '"' || c == '}';
    return last_ == '[' || last_ == ',' || last_ == ':' || c == ',' || c == ':' || c == '}' || c == ']';
  }

  void EndRow(std::string& out) {
    out += '\n';
    --lines_owed_;
    open_.clear();
    within_row_ = within_string_ = escaped_ = false;
  }

  std::string open_;  // The row's brackets.
  char last_ = 0;     // Of the row, outside strings and but for spaces.
  int64_t lines_owed_ = 0;
  size_t bytes_of_mark_ = 0;
  bool within_array_ = false;
  bool within_row_ = false;
  bool within_string_ = false;
  bool escaped_ = false;
  bool after_line_end_ = false;
};

}  // namespace

std::unique_ptr<Unwrapper::Layer> MakeJsonLinesLayer() { return std::make_unique<JsonLinesLayer>(); }

}  // namespace penstock::ingress
