#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace penstock::server {

// Finds where statements end in text that comes a line at a time: at a semicolon outside quotes,
// comments and statement sets. Whether they make sense is for the parser to say.
class StatementSplitter {
 public:
  void AddLine(std::string_view line) { text_.append(line).append("\n"); }

  // The next whole statement, with its semicolon.
  std::optional<std::string> Next() {
    while (scanned_ < text_.size()) {
      if (!closer_.empty()) {
        const size_t end = text_.find(closer_, scanned_);
        scanned_ = end == std::string::npos ? text_.size() : end + closer_.size();
        if (end != std::string::npos) closer_ = {};
      } else if (text_[scanned_] == ';') {
        if (!InSetAfterSemicolon()) return Take(scanned_ + 1);
        ++scanned_;
      } else {
        Advance();
      }
    }
    if (!pending()) Take(text_.size());
    return std::nullopt;
  }

  // Whether a statement or a comment has begun and not ended. Call it once Next has given nothing.
  bool pending() const { return begun_ || !closer_.empty(); }
  std::string TakeRest() { return Take(text_.size()); }

 private:
  // Enough for the longest opening of a set, with an END right after it.
  static constexpr size_t kMostLeadBytes = 64;

  bool InSetAfterSemicolon() {
    const std::string lead = std::exchange(lead_, {}) + " ";
    std::string_view rest = lead;
    const auto skip = [&](std::string_view words) {
      rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(' ')));
      if (!rest.starts_with(words)) return false;
      rest.remove_prefix(words.size());
      return true;
    };
    if (!in_set_) {
      for (const char* words : {"BEGIN ", "EXPLAIN ", "PLAN FOR ", "EXECUTE "}) skip(words);
      in_set_ = skip("STATEMENT SET ");
      skip("BEGIN ");
    }
    return in_set_ && !skip("END ");
  }

  void NoteInLead(char c) {
    const auto byte = static_cast<unsigned char>(c);
    if (lead_.size() == kMostLeadBytes || (byte <= ' ' && lead_.ends_with(' '))) return;
    lead_ += byte <= ' ' ? ' ' : static_cast<char>(std::toupper(byte));
  }

  void Advance() {
    constexpr std::string_view kQuotes = "'\"`";
    const std::string_view rest = std::string_view(text_).substr(scanned_);
    if (rest.starts_with("--") || rest.starts_with("/*")) {
      closer_ = rest.front() == '-' ? "\n" : "*/";
      scanned_ += 2;
      NoteInLead(' ');
      return;
    }
    // A doubled quote closes one string and opens another, which comes to the same.
    if (const size_t quote = kQuotes.find(rest.front()); quote != std::string_view::npos)
      closer_ = kQuotes.substr(quote, 1);
    begun_ |= static_cast<unsigned char>(rest.front()) > ' ';
    NoteInLead(rest.front());
    ++scanned_;
  }

  std::string Take(size_t bytes) {
    std::string taken = text_.substr(0, bytes);
    text_.erase(0, bytes);
    scanned_ = 0;
    closer_ = {};
    begun_ = false;
    lead_.clear();
    in_set_ = false;
    return taken;
  }

  std::string text_;
  size_t scanned_ = 0;
  std::string_view closer_;  // What ends the string, name or comment that is open.
  bool begun_ = false;
  std::string lead_;  // The first words since the last semicolon, in upper case with single spaces.
  bool in_set_ = false;
};

}  // namespace penstock::server
